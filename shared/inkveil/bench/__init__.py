"""Benchmarks against CrypTen and SecretFlow SPU, neither of which serving needs."""
