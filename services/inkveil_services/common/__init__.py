"""Plumbing that several services need."""
