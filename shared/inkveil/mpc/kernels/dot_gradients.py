"""The two transposes of `dot`, for a matrix whose element (i, t) is x[starts[i] + terms[t]]."""

import numpy as np

from inkveil.mpc.kernels.compiling import IN, IN_ROWS, INDICES, OUT, OUT_ROWS, Words, kernel, words
from inkveil.mpc.kernels.dot import BLOCK, to_panels
from inkveil.mpc.kernels.vectors import COLUMNS, ROWS, four, tile
from inkveil.mpc.ring import Ring

# Rows of one panel that fit the first-level cache.
_DEPTH = 128


@kernel(IN, INDICES, INDICES, IN_ROWS, OUT_ROWS)
def _correlate(x: Words, starts: Ring, terms: Ring, errors: Words, out: Words) -> None:
    panel = np.zeros((_DEPTH, COLUMNS), np.uint64)
    sums = np.empty((ROWS, COLUMNS), np.uint64)
    for first in range(0, len(starts), _DEPTH):
        block = starts[first : first + _DEPTH]
        for column in range(0, out.shape[1], COLUMNS):
            width = min(COLUMNS, out.shape[1] - column)
            for row in range(len(block)):
                for lane in range(width):
                    panel[row, lane] = errors[np.uint64(first + row), np.uint64(column + lane)]
            for top in range(0, len(terms), ROWS):
                height = min(ROWS, len(terms) - top)
                tile(x, four(terms, top), block, 1, panel, sums, (0, COLUMNS, height, width))
                for row in range(height):
                    target = out[top + row, column:]
                    for lane in range(width):
                        target[lane] += sums[row, lane]


@kernel(IN_ROWS, INDICES, INDICES, IN_ROWS, OUT)
def _spread(errors: Words, starts: Ring, terms: Ring, panels: Words, out: Words) -> None:
    filters = errors.shape[1]
    origin, rows = np.zeros(1, np.int64), np.arange(len(starts)) * filters
    sums = np.empty((ROWS, COLUMNS), np.uint64)
    for block in range(0, len(starts), BLOCK):
        for index in range(len(panels)):
            panel, places = panels[index], terms[index * COLUMNS : (index + 1) * COLUMNS]
            adjoin = places[-1] - places[0] == len(places) - 1
            for top in range(block, min(block + BLOCK, len(starts)), ROWS):
                height = min(ROWS, len(starts) - top)
                tile(errors, four(rows, top), origin, filters, panel, sums, (0, COLUMNS, height, len(places)))
                for row in range(height):
                    if adjoin:
                        target = out[starts[top + row] + places[0] :]
                        for lane in range(len(places)):
                            target[lane] += sums[row, lane]
                    else:
                        for lane in range(len(places)):
                            out[starts[top + row] + places[lane]] += sums[row, lane]


def _rows(errors: Ring, starts: Ring, terms: Ring, size: int) -> Words:
    """The errors as a matrix. The kernels check no bounds, so this does."""
    if min(starts.min(), terms.min()) < 0 or starts.max() + terms.max() >= size:
        raise ValueError("the windows do not fit the tensor")
    return words(errors).reshape(len(starts), errors.shape[-1])


def correlate(x: Ring, starts: Ring, terms: Ring, errors: Ring) -> Ring:
    """The matrix's transpose times the (rows, filters) errors, giving (terms, filters)."""
    out = np.zeros((len(terms), errors.shape[-1]), np.int64)
    _correlate(words(x), starts, terms, _rows(errors, starts, terms, x.size), out.view(np.uint64))
    return out


def spread(errors: Ring, starts: Ring, terms: Ring, weights: Ring, size: int) -> Ring:
    """The errors times the transposed (terms, filters) weights, added up at the `size` places of x.

    The `terms` must rise.
    """
    if weights.shape != (len(terms), errors.shape[-1]):
        raise ValueError("the weights do not fit the windows and the errors")
    panels, out = to_panels(weights.T[None])[0], np.zeros(size, np.int64)
    flat_panels = words(panels).reshape(len(panels), -1)
    _spread(_rows(errors, starts, terms, size), starts, terms, flat_panels, out.view(np.uint64))
    return out
