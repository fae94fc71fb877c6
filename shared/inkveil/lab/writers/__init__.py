"""Trains and calibrates the writer encoder."""
