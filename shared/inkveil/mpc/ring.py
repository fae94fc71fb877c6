"""Fixed-point numbers modulo 2^64, in CrypTen's format: `int64`, with 16 fractional bits."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ring = NDArray[np.int64]
Floats = NDArray[np.float64]
Shape = tuple[int, ...]

FRACTION = 16
ONE = 1 << FRACTION


def encode(values: ArrayLike, fraction: int = FRACTION) -> Ring:
    scaled = np.rint(np.asarray(values, np.float64) * 2.0**fraction)
    if not (np.abs(scaled) < 2.0**63).all():
        raise OverflowError(f"a value does not fit 64 bits with {fraction} of them fractional")
    return np.asarray(scaled, np.int64)


def decode(values: Ring, fraction: int = FRACTION) -> Floats:
    return values / 2.0**fraction


def join(shares: Sequence[Ring]) -> Ring:
    total: Ring = reduce(np.add, shares)
    return total


def nothing(*shape: int) -> Ring:
    """Zeros that take no memory: a dealer's part of a secret that the servers hold whole."""
    return np.ndarray(shape, np.int64, bytes(8), strides=(0,) * len(shape))
