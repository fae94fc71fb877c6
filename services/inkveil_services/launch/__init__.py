"""Making a cluster's keys, and running its services as processes."""
