"""A compute server: holds one share of each model, and runs the protocol with its peers."""
