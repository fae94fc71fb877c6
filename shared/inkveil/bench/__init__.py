"""Benchmarks against CrypTen. They need torch, which serving does not."""
