"""Sending only the low bits of each word.

Values are laid out as 64 rows of `lanes(count)` columns, and each column is packed into `width` words,
so that the loops vectorise. With a width of 1 this is the layout of a bit plane. Where that would save
nothing, each value keeps a word of its own.
"""

import numpy as np

from inkveil.mpc.kernels.compiling import IN, INT, OUT, WORD, Words, inlined, kernel, low_bits, words
from inkveil.mpc.ring import Ring

_NO_WORDS = np.empty(0, np.uint64)


def lanes(count: int) -> int:
    return (count + 63) // 64


def packed_size(count: int, width: int) -> int:
    return count if width == 64 else min(count, lanes(count) * width)


@inlined
def _rows(packed: Words, row: int, width: int) -> tuple[Words, Words, np.uint64]:
    """The words in which a row of values begins and ends, and the bit at which it begins."""
    columns, first = len(packed) // width, row * width
    return (
        packed[first // 64 * columns :],
        packed[(first + width - 1) // 64 * columns :],
        np.uint64(first % 64),
    )


@inlined
def _field(low: np.uint64, high: np.uint64, offset: np.uint64) -> np.uint64:
    return low >> offset | high << np.uint64(1) << np.uint64(63) - offset


@kernel(IN, IN, WORD, INT, WORD, OUT)
def _pack(values: Words, other: Words, flip: np.uint64, width: int, mask: np.uint64, packed: Words) -> None:
    if len(packed) == len(values):
        for i in range(len(values)):
            packed[i] = values[i] + ((other[i] ^ flip) - flip if len(other) else flip) & mask
        return
    columns = len(packed) // width
    # Rows past the last value write nothing, and what memory held before must not be sent.
    packed[len(values) // columns * width // 64 * columns :] = 0
    sums = np.empty(columns, np.uint64)
    for row in range(64):
        source = values[row * columns : (row + 1) * columns]
        if len(other):
            low, high, offset = _rows(other, row, width)
            for i in range(len(source)):
                sums[i] = source[i] + (_field(low[i], high[i], offset) ^ flip) - flip & mask
        else:
            for i in range(len(source)):
                sums[i] = source[i] & mask
        begun, ended, offset = _rows(packed, row, width)
        earlier = ~np.uint64(0) if offset else np.uint64(0)
        for i in range(len(source)):
            begun[i] = begun[i] & earlier | sums[i] << offset
        if row * width % 64 + width > 64:
            for i in range(len(source)):
                ended[i] = sums[i] >> np.uint64(64) - offset


@kernel(IN, IN, INT, WORD, OUT)
def _unpack(packed: Words, other: Words, width: int, mask: np.uint64, values: Words) -> None:
    if len(packed) == len(values):
        for i in range(len(values)):
            values[i] = packed[i] + other[i] & mask if len(other) else packed[i] & mask
        return
    columns = len(packed) // width
    for row in range(64):
        target = values[row * columns : (row + 1) * columns]
        low, high, offset = _rows(packed, row, width)
        if len(other):
            other_low, other_high, _ = _rows(other, row, width)
            for i in range(len(target)):
                target[i] = (
                    _field(low[i], high[i], offset) + _field(other_low[i], other_high[i], offset) & mask
                )
        else:
            for i in range(len(target)):
                target[i] = _field(low[i], high[i], offset) & mask


def _operand(packed: Ring | None, size: int) -> Words:
    if packed is None:
        return _NO_WORDS
    if packed.size != size:
        raise ValueError("the packed values have the wrong length")
    return words(packed)


def pack(values: Ring, width: int, other: Ring | None = None, subtract: bool = False) -> Ring:
    """The low `width` bits of each value, plus or minus the packed `other` ones, in `packed_size` words."""
    if width == 64 and other is None:
        return values.ravel()
    packed = np.empty(size := packed_size(values.size, width), np.int64)
    flip = low_bits(64 * subtract)
    _pack(words(values), _operand(other, size), flip, width, low_bits(width), packed.view(np.uint64))
    return packed


def unpack(packed: Ring, count: int, width: int, other: Ring | None = None) -> Ring:
    """The `count` packed values, plus the packed `other` ones, modulo 2^width."""
    size = packed_size(count, width)
    operands = _operand(packed, size), _operand(other, size)
    if width == 64 and other is None:
        return packed
    values = np.empty(count, np.int64)
    _unpack(*operands, width, low_bits(width), values.view(np.uint64))
    return values
