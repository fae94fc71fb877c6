"""The dealer: makes correlated randomness, and stores nothing."""
