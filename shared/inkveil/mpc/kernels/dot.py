"""Matrix products modulo 2^64, with the rows of the left matrix read in place from a larger array."""

import numpy as np

from inkveil.mpc.kernels.compiling import IN, IN_ROWS, INDICES, INT, OUT_ROWS, Words, kernel, words
from inkveil.mpc.kernels.vectors import COLUMNS, ROWS, STRIP, four, tile
from inkveil.mpc.ring import Ring

# Rows that stay in cache while every panel passes over them.
BLOCK = 64


@kernel(IN, INDICES, INDICES, INT, IN_ROWS, INT, OUT_ROWS)
def _dot(x: Words, starts: Ring, offsets: Ring, run: int, panels: Words, groups: int, out: Words) -> None:
    # Nothing below checks bounds, and the geometry comes from a model's owner.
    if min(starts.min(), offsets.min()) < 0 or starts.max() + offsets.max() + groups * run > len(x):
        raise ValueError("the windows do not fit the tensor")
    stride, filters, group_panels = out.shape[1], out.shape[1] // groups, len(panels) // groups
    sums = np.empty((ROWS, COLUMNS), np.uint64)
    for block in range(0, len(starts), BLOCK):
        for index in range(len(panels)):
            group, column = index // group_panels, index % group_panels * COLUMNS
            panel, left, width = panels[index], group * filters + column, min(COLUMNS, filters - column)
            for top in range(block, min(block + BLOCK, len(starts)), ROWS):
                rows, height = four(starts, top, group * run), min(ROWS, len(starts) - top)
                if height == ROWS and width % STRIP == 0:
                    tile(x, rows, offsets, run, panel, out, (top * stride + left, stride, height, width))
                    continue
                tile(x, rows, offsets, run, panel, sums, (0, COLUMNS, height, width))
                for row in range(height):
                    target = out[top + row, left:]
                    for lane in range(width):
                        target[lane] = sums[row, lane]


def panel_size(groups: int, terms: int, filters: int) -> int:
    return groups * terms * -(-filters // COLUMNS) * COLUMNS


def to_panels(weights: Ring) -> Ring:
    """Lay out (groups, terms, filters) as (groups, panels, terms, COLUMNS), the order that `dot` reads."""
    groups, terms, filters = weights.shape
    padded = np.zeros((groups, terms, -(-filters // COLUMNS) * COLUMNS), np.int64)
    padded[..., :filters] = weights
    return np.ascontiguousarray(padded.reshape(groups, terms, -1, COLUMNS).swapaxes(1, 2))


def dot(x: Ring, starts: Ring, offsets: Ring, panels: Ring, filters: int) -> Ring:
    """Multiply each group's rows by that group's weights, giving (rows, filters).

    Row i of group g is the runs of `x` that begin at `starts[i] + offset + g × run`, one for each of
    the `offsets`, where run = terms / len(offsets).
    """
    groups, group_panels, terms, _ = panels.shape
    run = terms // len(offsets)
    if filters > groups * group_panels * COLUMNS or filters % groups or terms % len(offsets):
        raise ValueError("the weights do not divide into these groups and runs")
    out = np.empty((len(starts), filters), np.int64)
    flat_panels = words(panels).reshape(groups * group_panels, -1)
    _dot(words(x), starts, offsets, run, flat_panels, groups, out.view(np.uint64))
    return out
