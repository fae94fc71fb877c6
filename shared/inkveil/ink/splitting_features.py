"""What the splitter sees of a line: its strokes, and the pairs of them that might share a character."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from inkveil.ink.traces import Indices, Reals, Traces, first_indices

Floats = NDArray[np.float32]
Paths = NDArray[np.complex64]

_POINTS = 12
# How many places apart along the line the strokes of a pair may be.
_NEIGHBOURS = 5
# Strokes this close in order, along the line, show where the line's top and bottom are.
_NEARBY = np.arange(-3, 4)
_SLANTS = np.array([-0.3, 0.3, 0.6], np.float32)
# Lengths are in units of the writing's height.
_REACH = 0.6
_DOT = 0.2
_FAR = 4.0


@dataclass(frozen=True)
class Layout:
    """The strokes of one or more lines, each line's from left to right."""

    order: Indices
    """Each stroke's place in writing order."""
    lines: Indices
    """The line that each stroke is in."""
    heights: Reals
    strokes: Floats
    """A row of features for each stroke."""
    first: Indices
    """The left stroke of each pair."""
    second: Indices
    gaps: Reals
    """The blank between each pair's boxes, in heights of the writing."""
    pairs: Floats
    """A row of features for each pair."""

    @classmethod
    def of(cls, strokes: Traces, counts: Indices) -> Self:
        """`strokes` has one stroke as each of its characters, and `counts` says how many each line has."""
        ink = _Ink.of(strokes, counts)
        clear = _clearances(ink)
        first, second, gaps = _pairs(ink)
        pairs = [_placing(ink, first, second, clear), _contact(ink, first, second)]
        sequence = (ink.order[second] - ink.order[first]).clip(-4, 4)
        pairs.append(sequence[:, None] == np.array([-4, -3, -2, -1, 1, 2, 3, 4]))
        rows = np.hstack(pairs, dtype=np.float32)
        return cls(ink.order, ink.lines, 2 * ink.half.imag, _shapes(ink, clear), first, second, gaps, rows)


@dataclass(frozen=True)
class _Ink:
    """Strokes from left to right, measured in heights of their line's writing."""

    order: Indices
    lines: Indices
    counts: Indices
    centre: NDArray[np.complex128]
    half: NDArray[np.complex128]
    paths: Paths
    """Evenly spaced points, from each stroke's own centre so that single precision is enough."""

    @classmethod
    def of(cls, strokes: Traces, counts: Indices) -> Self:
        lines, starts = np.arange(len(counts)).repeat(counts), first_indices(counts)
        centre, half = strokes.bounds()
        # Weighted by itself, the mean height ignores dots. Widths count only where all the ink is flat.
        height = 2 * np.maximum(_self_weighted(half.imag, starts), _self_weighted(half.real, starts) / 8)
        unit = np.maximum(height, 1e-12)[lines]
        points = (strokes.points - centre.repeat(strokes.sizes)) * (1 / unit).repeat(strokes.sizes)
        travelled = np.concatenate([[0], (np.abs(np.diff(points)) + strokes.lands[1:]).cumsum()])
        begin, end = travelled[strokes.starts], travelled[strokes.starts + strokes.sizes - 1]
        stops = begin[:, None] + (end - begin)[:, None] * np.linspace(0, 1, _POINTS)
        paths = np.interp(stops, travelled, points).astype(np.complex64)
        order = np.lexsort((centre.real, lines))
        return cls(order, lines, counts, (centre / unit)[order], (half / unit)[order], paths[order])


def _self_weighted(values: Reals, starts: Indices) -> Reals:
    mean: Reals = np.add.reduceat(values**2, starts) / np.maximum(np.add.reduceat(values, starts), 1e-300)
    return mean


def _squash(lengths: Reals | Floats) -> Floats:
    """Bounded, and finest near zero, where touching and not touching differ."""
    return np.asarray(np.arcsinh(6 * lengths.clip(-_FAR, _FAR)) / 2, np.float32)


def _clearances(ink: _Ink) -> Reals:
    """The blank between each stroke, with all before it, and all after it. Zero at the end of a line."""
    left, right = ink.centre.real - ink.half.real, ink.centre.real + ink.half.real
    shift = ink.lines * (right.max() - left.min())  # so that one running extreme serves all the lines
    clear = np.zeros(len(left))
    clear[:-1] = (
        np.minimum.accumulate((left + shift)[::-1])[-2::-1] - np.maximum.accumulate(right + shift)[:-1]
    )
    clear[ink.counts.cumsum() - 1] = 0
    return clear


def _pairs(ink: _Ink) -> tuple[Indices, Indices, Reals]:
    """Each stroke with the next, and with those after that which are within reach."""
    first, step = np.divmod(np.arange(len(ink.lines) * _NEIGHBOURS), _NEIGHBOURS)
    second = first + step + 1
    in_line = second < ink.counts.cumsum()[ink.lines[first]]
    first, second = first[in_line], second[in_line]
    gap = (ink.centre[second] - ink.centre[first] - ink.half[first] - ink.half[second]).real
    kept = (second == first + 1) | (gap < _REACH)
    return first[kept], second[kept], gap[kept]


def _shapes(ink: _Ink, clear: Reals) -> Floats:
    """Each stroke's path and size, its place on the line, and the gaps beside it and in the whole line."""
    starts, places = first_indices(ink.counts), np.arange(len(ink.lines))
    begin, end = starts[ink.lines], (starts + ink.counts - 1)[ink.lines]
    nearby = (places + _NEARBY[:, None]).clip(begin, end)
    top, bottom = ink.centre.imag - ink.half.imag, ink.centre.imag + ink.half.imag
    gaps = clear.clip(0, 1.5)
    blanks = np.add.reduceat((gaps > 0).astype(float), starts)
    lengths = [
        *(2 * ink.half.real, 2 * ink.half.imag, np.abs(np.diff(ink.paths)).sum(axis=1) / 4),
        *(top - top[nearby].min(axis=0), bottom[nearby].max(axis=0) - bottom),
        *(clear, clear[places - 1], _self_weighted(gaps, starts)[ink.lines]),
        (np.add.reduceat(gaps, starts) / np.maximum(blanks, 1))[ink.lines],
    ]
    others = [places == begin, places == end, 2 / ink.counts[ink.lines], 1 / (1 + blanks[ink.lines])]
    # A dot is not blown up to full size: its shape is noise.
    radius = np.maximum(np.maximum(ink.half.real, ink.half.imag), _DOT).astype(np.float32)
    outline = (ink.paths / radius[:, None]).view(np.float32)
    return np.hstack(
        [outline, _squash(np.stack(lengths, axis=1)), np.stack(others, axis=1)], dtype=np.float32
    )


def _placing(ink: _Ink, first: Indices, second: Indices, clear: Reals) -> Floats:
    """How the two strokes' boxes lie, upright and along several slants."""
    apart = ink.centre[second] - ink.centre[first]
    both, excess = ink.half[second] + ink.half[first], ink.half[second] - ink.half[first]
    between = np.minimum(first + np.arange(_NEIGHBOURS)[:, None], second - 1)
    boxes = np.stack([apart, apart - both, apart + both, apart - excess, apart + excess], axis=1)
    across = ink.paths.real.T[:, :, None] + ink.paths.imag.T[:, :, None] * _SLANTS
    slanted = apart.real[:, None] + apart.imag[:, None] * _SLANTS
    slanted += across.min(axis=0)[second] - across.max(axis=0)[first]
    lengths = np.column_stack([boxes.view(np.float64), slanted, clear[between].max(axis=0)])
    return np.column_stack([_squash(lengths), (second - first - 1).astype(np.float32) / 2])


def _contact(ink: _Ink, first: Indices, second: Indices) -> Floats:
    """How near the strokes come, and the way from each end of either to the nearest ink of the other."""
    one = ink.paths[first]
    other = ink.paths[second] + (ink.centre[second] - ink.centre[first]).astype(np.complex64)[:, None]
    nearest = np.abs(one[:, :, None] - other[:, None, :]).min(axis=(1, 2))
    ways = np.hstack([_way(one[:, [0, -1]], other), _way(other[:, [0, -1]], one)])
    jumps = np.stack([other[:, 0] - one[:, -1], one[:, 0] - other[:, -1]], axis=1)
    vectors = np.ascontiguousarray(np.hstack([ways, jumps]))
    return _squash(np.column_stack([nearest, np.abs(ways), vectors.view(np.float32)]))


def _way(ends: Paths, paths: Paths) -> Paths:
    steps, offsets = np.diff(paths)[:, None, :], paths[:, None, :-1] - ends[:, :, None]
    along = (-(offsets * steps.conj()).real / (np.abs(steps) ** 2 + 1e-12)).clip(0, 1)
    ways = offsets + along * steps
    shortest: Paths = np.take_along_axis(ways, np.abs(ways).argmin(axis=2)[:, :, None], axis=2)[:, :, 0]
    return shortest
