"""What passes between services: the cluster file, sealed envelopes, and framed TLS links."""
