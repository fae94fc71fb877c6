"""Ink samples, their features and the files they come in."""
