"""The services. Each imports the library and `common`, and never another service."""
