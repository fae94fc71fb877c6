"""How kernels are declared.

Kernels work on `uint64`, because Numba lets LLVM assume that signed arithmetic never wraps. They have
fixed signatures, so that no request ever waits for the compiler. Numba's cache watches only a kernel's own file.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import njit, types
from numpy.typing import NDArray

from inkveil.mpc.ring import Ring

Words = NDArray[np.uint64]

INT = types.int64
WORD = types.uint64
INDICES = types.Array(INT, 1, "C", readonly=True)
TABLE = types.Array(INT, 2, "C", readonly=True)
IN = types.Array(WORD, 1, "C", readonly=True)
IN_ROWS = types.Array(WORD, 2, "C", readonly=True)
OUT = types.Array(WORD, 1, "C")
OUT_ROWS = types.Array(WORD, 2, "C")


def kernel(*arguments: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    decorator: Callable[[Callable[..., None]], Callable[..., None]]
    decorator = njit(types.void(*arguments), cache=True, nogil=True, error_model="numpy")
    return decorator


def inlined[F: Callable[..., Any]](helper: F) -> F:
    """A part of kernels."""
    compiled: F = njit(helper, forceinline=True, error_model="numpy")
    return compiled


def words(values: Ring) -> Words:
    """A flat view, or a copy if `values` is not contiguous."""
    return values.ravel().view(np.uint64)


@cache
def low_bits(count: int) -> np.uint64:
    return np.uint64((1 << count) - 1)
