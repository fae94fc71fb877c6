"""Selecting by a bit d ⊕ u, of which the servers know d and the dealer u, in one pass over memory."""

import numpy as np

from inkveil.mpc.kernels.compiling import IN, OUT, WORD, Words, kernel, words
from inkveil.mpc.ring import Ring

Word = np.uint64


def _check_sizes(first: Ring, *others: Ring) -> None:
    """The kernels check no bounds."""
    if any(other.size != first.size for other in others):
        raise ValueError("the operands of a selection differ in size")


@kernel(IN, WORD, IN, IN, OUT, OUT, OUT)
def _larger_material(
    mask: Words, shift: Word, plane: Words, second: Words, flips: Words, signed: Words, summand: Words
) -> None:
    columns = len(plane)
    for row in range(64):
        start = row * columns
        source, base = mask[start : start + columns], second[start:]
        row_flips, row_signed, row_summand = flips[start:], signed[start:], summand[start:]
        for i in range(len(source)):
            flip, high = plane[i] >> Word(row) & Word(1), source[i] >> shift
            row_flips[i], row_signed[i] = flip, -high if flip else high
            row_summand[i] = base[i] + ((high & -flip) << shift)


def larger_material(mask: Ring, shift: int, flips: Ring, second: Ring) -> tuple[Ring, Ring, Ring]:
    """u and (1 − 2u)·R, to be dealt, and the dealer's summand of `larger_share`. R is the mask above `shift`."""
    _check_sizes(mask, second)
    made = np.empty(mask.size, np.int64), np.empty(mask.size, np.int64), np.empty(mask.shape, np.int64)
    _larger_material(words(mask), shift, words(flips), words(second), *map(words, made))
    return made


@kernel(IN, WORD, WORD, IN, IN, IN, IN, OUT)
def _larger_share(
    opened: Words,
    shift: Word,
    leader: Word,
    plane: Words,
    flips: Words,
    signed: Words,
    second: Words,
    out: Words,
) -> None:
    columns = len(plane)
    for row in range(64):
        start = row * columns
        source, base, target = opened[start : start + columns], second[start:], out[start:]
        row_flips, row_signed = flips[start:], signed[start:]
        for i in range(len(source)):
            d = plane[i] >> Word(row) & Word(1)
            kept = (leader - row_flips[i] if d else row_flips[i]) * (source[i] >> shift)
            target[i] = base[i] + (kept - (row_signed[i] & -d) << shift)


def larger_share(opened: Ring, shift: int, leader: bool, flipped: Ring, *shares: Ring) -> Ring:
    """A share of y + 2^shift · (d ⊕ u)(C − R), from the plane of d and shares of u, (1 − 2u)·R and y.

    (d ⊕ u)·R = d·(1 − 2u)·R + u·R, and the last term is the dealer's to subtract.
    """
    _check_sizes(opened, *shares)
    out = np.empty(opened.shape, np.int64)
    _larger_share(words(opened), shift, leader, words(flipped), *map(words, shares), words(out))
    return out


@kernel(IN, IN, IN, IN, IN, OUT)
def _kept(flipped: Words, flips: Words, opened: Words, dealt: Words, share: Words, out: Words) -> None:
    for i in range(len(out)):
        product = flips[i] * opened[i] - dealt[i]
        out[i] = share[i] - product if flipped[i] else product


def kept(flipped: Ring, *operands: Ring) -> Ring:
    """A share of (d ⊕ u)·x. The operands are three whose a·b − c is a share of u·x, and a share of x."""
    _check_sizes(flipped, *operands)
    out = np.empty(flipped.shape, np.int64)
    _kept(words(flipped), *map(words, operands), words(out))
    return out
