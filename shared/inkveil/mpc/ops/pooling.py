"""Pooling along one axis, counted from the end. Pooling over several is one axis after another."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inkveil.mpc.ops.windows import Window
from inkveil.mpc.protocol import Protocol
from inkveil.mpc.ring import Ring
from inkveil.mpc.secret import Secret, concatenate
from inkveil.mpc.steps import Step


def window_sums(x: NDArray[Any], axis: int, window: Window) -> NDArray[Any]:
    """Padding counts as zero."""
    length = x.shape[axis]
    if window == Window(length, 1):
        return np.asarray(x.sum(axis, keepdims=True))
    widths = [(0, 0)] * x.ndim
    widths[axis] = (window.before, max(0, window.reach - window.before - length))
    return np.asarray(np.pad(x, widths).take(window.indices() + window.before, axis).sum(axis))


def window_members(x: NDArray[Any], axis: int, window: Window) -> NDArray[Any]:
    """Each window's elements along a new first axis, with a repeated element in place of padding."""
    axis, size = axis % x.ndim, window.size
    if window == Window(size, window.positions, size) and window.reach <= x.shape[axis]:
        covered = x[(slice(None),) * axis + (slice(window.reach),)]
        members, axis = covered.reshape(*x.shape[:axis], -1, size, *x.shape[axis + 1 :]), axis + 1
    else:
        members = x.take(_members(window, x.shape[axis]), axis)
    return members.transpose(axis, *range(axis), *range(axis + 1, members.ndim))


@lru_cache(64)
def _members(window: Window, length: int) -> Ring:
    indices = window.indices()
    inside = (indices >= 0) & (indices < length)
    any_inside = np.take_along_axis(indices, inside.argmax(1)[:, None], 1)
    return np.where(inside, indices, any_inside).T.copy()


def _knock_out(
    field: Secret, larger: Callable[[Secret, Secret], Step[Secret]], left: int = 1
) -> Step[Secret]:
    while field.shape[0] > left:
        pairs = field.shape[0] // 2
        winners, bye = (yield from larger(field[:pairs], field[pairs : 2 * pairs])), field[2 * pairs :]
        field = concatenate([winners, bye], 0) if bye.shape[0] else winners
    return field


def largest(p: Protocol, field: Secret, shift: int, bits: int) -> Step[Secret]:
    """Along the first axis, by max(a, b) = b + max(0, a − b), where |a − b| < 2^bits.

    It ignores the low `shift` bits, so that a product can be pooled before it is truncated. Each level
    may then be 2^shift off.
    """

    def larger(first: Secret, second: Secret) -> Step[Secret]:
        return second + (yield from p.rectify(first - second, shift, bits)) * (1 << shift)

    return (yield from _knock_out(field, larger))[0]


def largest_product(
    p: Protocol, field: Secret, shift: int, bits: int, signs: list[Secret] | None = None
) -> Step[Secret]:
    """As `largest`, for less, on the terms of `Protocol.larger`. For a backward pass it appends to `signs`."""

    def larger(first: Secret, second: Secret) -> Step[Secret]:
        if signs is None:
            return (yield from p.larger(first, second, shift, bits))
        winners, found = yield from p.larger_signed(first, second, shift, bits)
        signs.append(found)
        return winners

    return (yield from _knock_out(field, larger))[0]


def largest_rectified(p: Protocol, field: Secret, shift: int, bits: int) -> Step[Secret]:
    """`rectify` of the `largest_product` of two or more, on the terms of `Protocol.rectify_larger`."""
    finalists = yield from _knock_out(field, partial(p.larger, shift=shift, bits=bits), left=2)
    return (yield from p.rectify_larger(finalists[0], finalists[1], shift, bits))
