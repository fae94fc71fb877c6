"""The last step of a truncation or a rectification, in one pass over memory.

With c = x + r open, let C and R be the `width` bits of c and r above `shift`. Where x has a zero top bit, it is
truncated to t = C − R + 2^width · top(R) · ¬top(C).
"""

import numpy as np

from inkveil.mpc.kernels.bits import from_plane
from inkveil.mpc.kernels.compiling import IN, IN_ROWS, OUT, OUT_ROWS, WORD, Words, inlined, kernel, words
from inkveil.mpc.ring import Ring

Word = np.uint64
WAYS = 4
"""In which two signs can be flipped."""


@inlined
def _field(word: Word, shift: Word, width: Word) -> tuple[Word, Word]:
    """The `width` bits above `shift`, and the top one of them."""
    field = word >> shift & ~Word(0) >> Word(64) - width
    return field, field >> width - Word(1)


@inlined
def _public(opened: Word, shift: Word, width: Word) -> tuple[Word, Word]:
    """C, and the factor of top(R)."""
    field, top = _field(opened, shift, width)
    return field, Word(1) - top << width - Word(1) << Word(1)


@kernel(IN, WORD, WORD, OUT, OUT)
def _truncation_material(mask: Words, shift: Word, width: Word, high: Words, top: Words) -> None:
    for i in range(len(mask)):
        high[i], top[i] = _field(mask[i], shift, width)


def truncation_material(mask: Ring, shift: int, width: int) -> tuple[Ring, Ring]:
    """R and top(R)."""
    high, top = np.empty(mask.size, np.int64), np.empty(mask.size, np.int64)
    _truncation_material(words(mask), shift, width, high.view(Word), top.view(Word))
    return high, top


@kernel(IN, WORD, WORD, WORD, IN, IN, OUT)
def _truncated(
    opened: Words, shift: Word, width: Word, leader: Word, high: Words, top: Words, out: Words
) -> None:
    offset = Word(1) << width - Word(2)
    for i in range(len(out)):
        public, wrap = _public(opened[i], shift, width)
        out[i] = (public - offset & -leader) - high[i] + wrap * top[i]


def truncated(opened: Ring, shift: int, width: int, leader: bool, high: Ring, top: Ring) -> Ring:
    """A share of t − 2^(width − 2), from shares of the `truncation_material`."""
    out = np.empty(opened.shape, np.int64)
    _truncated(words(opened), shift, width, leader, words(high), words(top), words(out))
    return out


@kernel(IN, WORD, WORD, IN, OUT_ROWS, OUT_ROWS)
def _rectifying_material(
    mask: Words, shift: Word, width: Word, flips: Words, wide: Words, narrow: Words
) -> None:
    columns = len(flips)
    for row in range(64):
        start = row * columns
        source, top, flip_top = mask[start : start + columns], narrow[0, start:], narrow[1, start:]
        flip, high, flip_high = wide[0, start:], wide[1, start:], wide[2, start:]
        for i in range(len(source)):
            bit, (field, _) = flips[i] >> Word(row) & Word(1), _field(source[i], shift, width)
            flip[i], high[i], flip_high[i] = bit, field, field & -bit
        for i in range(len(source)):
            top[i], flip_top[i] = high[i] >> width - Word(1), flip_high[i] >> width - Word(1)


def rectifying_material(mask: Ring, shift: int, width: int, flips: Ring) -> tuple[Ring, Ring]:
    """(u, R, u·R) and (top(R), u·top(R)), from the plane of u."""
    wide, narrow = np.empty((3, mask.size), np.int64), np.empty((2, mask.size), np.int64)
    _rectifying_material(words(mask), shift, width, words(flips), wide.view(Word), narrow.view(Word))
    return wide, narrow


@kernel(IN, WORD, WORD, WORD, IN, IN_ROWS, IN_ROWS, OUT)
def _rectified(
    opened: Words,
    shift: Word,
    width: Word,
    leader: Word,
    flipped: Words,
    wide: Words,
    narrow: Words,
    out: Words,
) -> None:
    columns = len(flipped)
    for row in range(64):
        start = row * columns
        source, target = opened[start : start + columns], out[start:]
        flip, high, flip_high = wide[0, start:], wide[1, start:], wide[2, start:]
        top, flip_top = narrow[0, start:], narrow[1, start:]
        for i in range(len(source)):
            public, wrap = _public(source[i], shift, width)
            d = flipped[i] >> Word(row) & Word(1)
            kept = (leader - flip[i] if d else flip[i]) * public
            kept_high = high[i] - flip_high[i] if d else flip_high[i]
            target[i] = kept - kept_high + wrap * (top[i] - flip_top[i] if d else flip_top[i])


def rectified(opened: Ring, shift: int, width: int, leader: bool, flipped: Ring, *dealt: Ring) -> Ring:
    """A share of (d ⊕ u) · t, from the plane of d and shares of the `rectifying_material`."""
    out = np.empty(opened.shape, np.int64)
    wide, narrow = dealt[0].view(Word).reshape(3, out.size), dealt[1].view(Word).reshape(2, out.size)
    _rectified(words(opened), shift, width, leader, words(flipped), wide, narrow, words(out))
    return out


@kernel(IN_ROWS, WORD, OUT_ROWS)
def _with_differences(pairs: Words, shift: Word, out: Words) -> None:
    for i in range(pairs.shape[1]):
        first, second = pairs[0, i] >> shift, pairs[1, i] >> shift
        out[0, i], out[1, i], out[2, i] = first - second, first, second


def with_differences(pairs: Ring, shift: int) -> Ring:
    """From the two rows a and b, without their low `shift` bits, to the rows a − b, a and b."""
    out = np.empty((3, pairs.size // 2), np.int64)
    _with_differences(words(pairs).reshape(2, -1), shift, out.view(Word))
    return out


def _signs(plane: Ring, count: int) -> Words:
    return from_plane(plane, 3 * count).view(Word).reshape(3, count)


@kernel(IN_ROWS, WORD, WORD, IN_ROWS, OUT_ROWS, OUT_ROWS)
def _pair_material(masks: Words, shift: Word, width: Word, flips: Words, wide: Words, narrow: Words) -> None:
    for member in range(2):
        for way in range(WAYS):
            row = member * WAYS + way
            for i in range(masks.shape[1]):
                high, top = _field(masks[member, i], shift, width)
                hot = Word(flips[0, i] << Word(1) | flips[1 + member, i] == Word(way))
                wide[row, i], wide[2 * WAYS + row, i], narrow[row, i] = hot, high & -hot, top & hot


def pair_material(masks: Ring, shift: int, width: int, flips: Ring) -> tuple[Ring, Ring]:
    """For a and b and each of the WAYS, (1, R) and top(R) if the plane of `with_differences` was flipped so; else 0."""
    count = masks.size // 2
    wide, narrow = np.empty((4 * WAYS, count), np.int64), np.empty((2 * WAYS, count), np.int64)
    _pair_material(
        words(masks).reshape(2, -1), shift, width, _signs(flips, count), wide.view(Word), narrow.view(Word)
    )
    return wide, narrow


@kernel(IN_ROWS, WORD, WORD, IN_ROWS, IN_ROWS, IN_ROWS, OUT)
def _rectified_pair(
    opened: Words, shift: Word, width: Word, flipped: Words, wide: Words, narrow: Words, out: Words
) -> None:
    out[:] = 0
    for member, keeping in enumerate((Word(0b11), Word(0b01))):
        for i in range(len(out)):
            row = member * WAYS + np.int64((flipped[0, i] << Word(1) | flipped[1 + member, i]) ^ keeping)
            public, wrap = _public(opened[member, i], shift, width)
            out[i] += wide[row, i] * public - wide[2 * WAYS + row, i] + wrap * narrow[row, i]


def rectified_pair(opened: Ring, shift: int, width: int, flipped: Ring, *dealt: Ring) -> Ring:
    """A share of a's t where a − b and a are not negative, and of b's where a − b is and b is not."""
    out = np.empty(opened.shape[1:], np.int64)
    wide, narrow = (
        dealt[0].view(Word).reshape(4 * WAYS, out.size),
        dealt[1].view(Word).reshape(2 * WAYS, out.size),
    )
    _rectified_pair(
        words(opened).reshape(2, -1), shift, width, _signs(flipped, out.size), wide, narrow, words(out)
    )
    return out
