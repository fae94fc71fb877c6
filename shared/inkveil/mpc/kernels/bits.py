"""Bit-sliced logic: a word holds one bit of 64 values, and a *plane* holds that bit of all of them."""

import numpy as np

from inkveil.mpc.kernels.compiling import IN, INT, OUT, OUT_ROWS, Words, kernel, words
from inkveil.mpc.kernels.packing import lanes
from inkveil.mpc.ring import Ring

_TILE = 64


@kernel(IN, INT, OUT_ROWS)
def _transpose(values: Words, low: int, planes: Words) -> None:
    """A 64 × 64 bit transposition by swapping ever smaller blocks, over many columns at once."""
    count, columns = planes.shape
    tile = np.empty((64, _TILE), np.uint64)
    for left in range(0, columns, _TILE):
        width = min(_TILE, columns - left)
        for row in range(64):
            source, target = values[row * columns + left : row * columns + left + width], tile[row]
            for column in range(len(source)):
                target[column] = source[column] >> np.uint64(low)
            for column in range(len(source), width):
                target[column] = 0
        span, mask = 32, np.uint64(0xFFFFFFFF)
        while span:
            # Rows past the last wanted block of 2 × span never reach a wanted plane.
            for row in range((count + 2 * span - 1) // (2 * span) * 2 * span):
                if not row & span:
                    upper, lower = tile[row], tile[row + span]
                    for column in range(width):
                        swapped = (upper[column] >> np.uint64(span) ^ lower[column]) & mask
                        upper[column] ^= swapped << np.uint64(span)
                        lower[column] ^= swapped
            span //= 2
            mask ^= mask << np.uint64(span)
        for row in range(count):
            source, target = tile[row], planes[row, left:]
            for column in range(width):
                target[column] = source[column]


def to_planes(values: Ring, low: int, count: int) -> Ring:
    """Bits `low` to `low + count - 1` of the values, as `count` planes."""
    planes = np.empty((count, lanes(values.size)), np.int64)
    _transpose(words(values), low, planes.view(np.uint64))
    return planes


@kernel(IN, OUT)
def _spread_bits(plane: Words, bits: Words) -> None:
    for row in range(64):
        target = bits[row * len(plane) : (row + 1) * len(plane)]
        for column in range(len(target)):
            target[column] = plane[column] >> np.uint64(row) & np.uint64(1)


def from_plane(plane: Ring, count: int) -> Ring:
    if plane.size != lanes(count):
        raise ValueError("the plane does not fit the values")
    bits = np.empty(count, np.int64)
    _spread_bits(words(plane), bits.view(np.uint64))
    return bits
