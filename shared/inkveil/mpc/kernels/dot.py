"""Matrix products modulo 2^64, with the rows of the left matrix read in place from a larger array."""

import numpy as np

from inkveil.mpc.kernels.compiling import IN, IN_ROWS, INDICES, INT, OUT_ROWS, Words, inlined, kernel, words
from inkveil.mpc.kernels.vectors import COLUMNS, ROWS, STRIP, four, paired_tile, tile
from inkveil.mpc.ring import Ring

# Rows that stay in cache while every panel passes over them.
BLOCK = 64
# Below these, taking the excess off a `paired_tile` costs what it saves.
_FEWEST_ROWS, _FEWEST_FILTERS, _SHORTEST_RUN = 10, 2 * COLUMNS, 16


@inlined
def _pair_products(x: Words, start: int, offsets: Ring, run: int) -> np.uint64:
    total = np.uint64(0)
    for offset in offsets:
        terms = x[start + offset :]
        for pair in range(run // 2):
            total += terms[2 * pair] * terms[2 * pair + 1]
    return total


@kernel(IN, INDICES, INDICES, INT, IN_ROWS, INT, OUT_ROWS)
def _dot(x: Words, starts: Ring, offsets: Ring, run: int, panels: Words, groups: int, out: Words) -> None:
    # Nothing below checks bounds, and the geometry comes from a model's owner.
    if min(starts.min(), offsets.min()) < 0 or starts.max() + offsets.max() + groups * run > len(x):
        raise ValueError("the windows do not fit the tensor")
    stride, filters, group_panels = out.shape[1], out.shape[1] // groups, len(panels) // groups
    sums, column_excess = np.empty((ROWS, COLUMNS), np.uint64), np.empty((ROWS, COLUMNS), np.uint64)
    row_excess, zeros, origins = np.empty(BLOCK, np.uint64), np.zeros(run, np.uint64), np.zeros_like(offsets)
    for first in range(0, len(starts), BLOCK):
        block = starts[first : first + BLOCK]
        pairs_pay = len(block) >= _FEWEST_ROWS and filters >= _FEWEST_FILTERS and run >= _SHORTEST_RUN
        for index in range(len(panels)):
            group, column = index // group_panels, index % group_panels * COLUMNS
            panel, left, width = panels[index], group * filters + column, min(COLUMNS, filters - column)
            is_paired = pairs_pay and width == COLUMNS
            if is_paired:
                paired_tile(zeros, (0, 0, 0, 0), origins, run, panel, column_excess, (0, COLUMNS, 1, COLUMNS))
                for row in range(0 if column else len(block)):
                    row_excess[row] = _pair_products(x, block[row] + group * run, offsets, run)
            for top in range(0, len(block), ROWS):
                rows, height = four(block, top, group * run), min(ROWS, len(block) - top)
                if is_paired:
                    paired_tile(x, rows, offsets, run, panel, sums, (0, COLUMNS, height, width))
                    for row in range(height):
                        target, excess = out[first + top + row, left:], row_excess[top + row]
                        for lane in range(COLUMNS):
                            target[lane] = sums[row, lane] - column_excess[0, lane] - excess
                elif height == ROWS and width % STRIP == 0:
                    tile(
                        x,
                        rows,
                        offsets,
                        run,
                        panel,
                        out,
                        ((first + top) * stride + left, stride, ROWS, width),
                    )
                else:
                    tile(x, rows, offsets, run, panel, sums, (0, COLUMNS, height, width))
                    for row in range(height):
                        target = out[first + top + row, left:]
                        for lane in range(width):
                            target[lane] = sums[row, lane]


def panel_size(groups: int, terms: int, filters: int) -> int:
    return groups * terms * -(-filters // COLUMNS) * COLUMNS


def to_panels(weights: Ring) -> Ring:
    """Lay out (groups, terms, filters) as (groups, panels, terms, COLUMNS), the order that `dot` reads."""
    groups, terms, filters = weights.shape
    whole, rest = divmod(filters, COLUMNS)
    panels = np.empty((groups, whole + bool(rest), terms, COLUMNS), np.int64)
    panels[:, :whole] = weights[..., : filters - rest].reshape(groups, terms, whole, COLUMNS).swapaxes(1, 2)
    if rest:
        panels[:, -1, :, :rest], panels[:, -1, :, rest:] = weights[..., -rest:], 0
    return panels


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


def matmul(x: Ring, weights: Ring) -> Ring:
    rows, terms = x.shape
    return dot(x, np.arange(rows) * terms, np.zeros(1, np.int64), to_panels(weights[None]), weights.shape[1])
