"""Plaintext training. The only part of the package that needs torch."""
