"""Numba kernels. They are compiled, or read from the cache, on import, and release the GIL."""
