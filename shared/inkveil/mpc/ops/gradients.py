"""A convolution and the max-pool after it, in both directions.

The convolution gives its sums with the members of each pool along the first axis. So the pool works
on contiguous halves, nothing is ever transposed, and sums that no pool covers are never made.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from inkveil.mpc.kernels.dot import dot, matmul
from inkveil.mpc.kernels.dot_gradients import correlate, spread
from inkveil.mpc.kernels.vectors import COLUMNS
from inkveil.mpc.ops.convolution import Patches, patches
from inkveil.mpc.ops.windows import Window
from inkveil.mpc.protocol import Protocol
from inkveil.mpc.ring import Ring, Shape
from inkveil.mpc.secret import Secret
from inkveil.mpc.steps import Step


class Products(NamedTuple):
    """The three bilinear maps between inputs, weights and sums."""

    layout: Patches
    terms: Ring
    sums_shape: Shape
    """(members of a pool, rows, pools along each axis, filters)."""

    @property
    def _is_linear(self) -> bool:
        """Whether it has no windows, and is wide enough for `dot` to be the faster kernel."""
        return len(self.sums_shape) == 3 and self.sums_shape[-1] >= 2 * COLUMNS

    def sums(self, x: Ring, panels: Ring) -> Ring:
        layout, shape = self.layout, self.sums_shape
        return dot(layout.pad(x), layout.starts, layout.offsets, panels, shape[-1]).reshape(shape)

    def weight_gradient(self, x: Ring, errors: Ring) -> Ring:
        if self._is_linear:
            return matmul(x.T, errors[0])
        return correlate(self.layout.pad(x), self.layout.starts, self.terms, errors)

    def input_gradient(self, errors: Ring, weights: Ring) -> Ring:
        if self._is_linear:
            return matmul(errors[0], weights.T)
        layout = self.layout
        padded = spread(errors, layout.starts, self.terms, weights, prod(layout.padded))
        interior: Ring = padded.reshape(layout.padded)[layout.interior]
        return interior


@lru_cache(32)
def products(shape: Shape, windows: tuple[Window, ...], pool: Shape, filters: int) -> Products:
    """For an input of (rows, axes, channels)."""
    layout = patches(shape, windows, groups=1)
    pools = [window.positions // size for window, size in zip(windows, pool, strict=True)]
    covered = layout.starts.reshape(shape[0], *(window.positions for window in windows))[
        :, *(slice(count * size) for count, size in zip(pools, pool, strict=True))
    ]
    split = covered.reshape(shape[0], *(n for pair in zip(pools, pool, strict=True) for n in pair))
    starts = np.moveaxis(split, range(2, split.ndim, 2), range(len(pool))).ravel()
    run = shape[-1] * prod(window.size for window in windows) // len(layout.offsets)
    terms = np.add.outer(layout.offsets, np.arange(run)).ravel()
    return Products(layout._replace(starts=starts), terms, (prod(pool), shape[0], *pools, filters))


def unpool(p: Protocol, errors: Secret, levels: Sequence[Secret]) -> Step[Secret]:
    """Hand prepared errors back through `pooling.largest_product`, each to the member that won.

    The loser's part is the rest, so only half of each level is selected and prepared.
    """
    field = errors[None]
    for signs in reversed(levels):
        winners, bye = field[: signs.shape[0]], field[signs.shape[0] :]
        first = yield from p.prepare((yield from p.keep(signs, winners)))
        field = first.linear(_members, winners, bye)
    return field


def _members(first: Ring, winners: Ring, bye: Ring) -> Ring:
    pairs = len(first)
    members = np.empty((2 * pairs + len(bye), *first.shape[1:]), np.int64)
    members[:pairs], members[2 * pairs :] = first, bye
    np.subtract(winners, first, out=members[pairs : 2 * pairs])
    return members
