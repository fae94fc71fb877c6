"""The largest values along the last axis, and their places."""

import numpy as np

from inkveil.mpc.protocol import Protocol
from inkveil.mpc.ring import ONE, Ring
from inkveil.mpc.secret import Secret, concatenate
from inkveil.mpc.steps import Step

ALL_PAIRS = 64
"""Up to this many values, comparing every pair at once is worth the rounds that it saves."""


def heat_size(count: int, k: int) -> int:
    """How many of `count` values meet in one heat, of which the best `k` go on."""
    return count if count <= max(ALL_PAIRS, 4 * k) else 4 * k


def top_k(p: Protocol, x: Secret, k: int, bits: int) -> Step[Secret]:
    """(…, n) to (…, 2, k): the largest values in falling order, and their indices in fixed point.

    Of equal values the first wins. Needs |x| < 2^bits, with bits ≤ 60.
    """
    *outer, count = x.shape
    indices = p.constant(np.broadcast_to(np.arange(count) * ONE, (*outer, 1, count)))
    entries = concatenate([x[..., None, :], indices], -2)
    while (size := heat_size(count, k)) < count:
        losers = p.constant(np.full((*outer, 2, -count % size), 1 - (1 << bits), np.int64))
        heats = concatenate([entries, losers], -1).reshape(*outer, 2, -1, size).swapaxes(-2, -3)
        entries = (yield from _best(p, heats, k, bits)).swapaxes(-2, -3).reshape(*outer, 2, -1)
        count = entries.shape[-1]
    return (yield from _best(p, entries, k, bits))


def _best(p: Protocol, entries: Secret, k: int, bits: int) -> Step[Secret]:
    """Rank the values by counting their defeats, then pick the ranks below k."""
    values = entries[..., 0, :]
    count = values.shape[-1]
    if count == 1:
        return entries
    earlier, later = np.triu_indices(count, 1)
    earlier_wins = yield from p.nonnegative(values[..., earlier] - values[..., later], bits + 1)

    def defeats(wins: Ring) -> Ring:
        table = np.zeros((*wins.shape[:-1], count, count), np.int64)
        table[..., earlier, later] = wins
        balance: Ring = table.sum(-2) - table.sum(-1)
        return balance

    ranks = p.add_public(earlier_wins.linear(defeats), np.arange(count)[::-1])
    at_most = yield from p.nonnegative(
        p.add_public(-ranks[..., None], np.arange(k)), (count - 1).bit_length()
    )
    exactly = at_most.linear(lambda part: np.diff(part, prepend=0))
    return (yield from p.multiply(entries, exactly, np.matmul))
