"""Cuts a line of writing into character-sized pieces, and leaves a single character whole."""

from bisect import bisect
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from inkveil.biometrics.pieces import Pieces
from inkveil.ink.traces import Reals

MAX_STROKES = 12
"""Of one piece. Beyond that, its smallest strokes are left out."""

# Lengths are in units of the writing's height.
_TOUCHING = 0.08
_SMALL = 0.3
_DOWNSTROKE = 0.2
# How many characters back a late dot or bar may belong.
_LOOK_BACK = 16
# An m has three downstrokes, and up to two more with flourishes.
_MOST_DOWNSTROKES = 5
_DOWNSTROKES_A_LETTER = 1.7


class _Run(NamedTuple):
    """Points of one stroke, from `start` up to but without `stop`, and their bounding box."""

    start: int
    stop: int
    left: float
    right: float
    top: float
    bottom: float

    @property
    def size(self) -> float:
        return max(self.right - self.left, self.bottom - self.top)


@dataclass(eq=False)
class _Group:
    runs: list[_Run]
    box: _Run

    def add(self, run: _Run) -> None:
        self.runs.append(run)
        self.box = self.box._replace(
            left=min(self.box.left, run.left),
            right=max(self.box.right, run.right),
            top=min(self.box.top, run.top),
            bottom=max(self.box.bottom, run.bottom),
        )


def cut(ink: Pieces) -> Pieces | None:
    """The characters in one sample's ink, or None if it has only dots."""
    x, y = ink.traces.points.real, ink.traces.points.imag
    firsts, lasts = ink.strokes()
    sides = [
        extreme.reduceat(axis, firsts).tolist() for axis in (x, y) for extreme in (np.minimum, np.maximum)
    ]
    strokes = [_Run(*row) for row in zip(firsts.tolist(), (lasts + 1).tolist(), *sides, strict=True)]
    if _only_dots(strokes, x, y):
        return None
    characters = [
        sorted(sorted(runs, key=lambda run: run.size)[-MAX_STROKES:]) for runs in _split(strokes, x, y)
    ]
    starts, stops = np.array([(run.start, run.stop) for runs in characters for run in runs]).T
    sizes = np.array([sum(run.stop - run.start for run in runs) for runs in characters])
    return ink.excerpts(starts, stops - starts, sizes)


def _only_dots(strokes: list[_Run], x: Reals, y: Reals) -> bool:
    """Coordinates have no unit, so a dot is a pen that stays put or flickers between neighbouring values."""
    if max(stroke.size for stroke in strokes) < 1e-9:
        return True
    flickers = all(((axis == axis.min()) | (axis == axis.max())).all() for axis in (x, y))
    return len(strokes) == 1 and flickers and len(np.unique(x + 1j * y)) < len(x)


def _split(strokes: list[_Run], x: Reals, y: Reals) -> list[list[_Run]]:
    width, depth = np.ptp(x), np.ptp(y)
    height = _height(strokes)
    groups = _gather(strokes, height)
    if len(groups) < 5 and width < 1.5 * depth:
        return [strokes]
    ligatures = [[_ligatures(run, y, height) for run in group.runs] for group in groups]
    downstrokes = sum(len(places) for group in ligatures for places in group)
    if not _is_line(len(groups), downstrokes, width / max(depth, height)):
        return [strokes]
    return [
        letter
        for group, places in zip(groups, ligatures, strict=True)
        for letter in _letters(group, places, x, y)
        if max(run.size for run in letter) > 1e-9
    ] or [strokes]


def _is_line(groups: int, downstrokes: int, aspect: float) -> bool:
    """Whether the ink is more than any one character, even a W in four strokes or a wide m."""
    # The wobbles of a dash are downstrokes too, but much further apart than they are tall.
    joined_up = downstrokes > _MOST_DOWNSTROKES and 2 < aspect < 3 * downstrokes
    return groups >= 5 or (groups == 4 and aspect > 2.5) or joined_up


def _height(strokes: list[_Run]) -> float:
    """The median height of the strokes, weighted by height so that dots and bars have no say."""
    heights = sorted(stroke.bottom - stroke.top for stroke in strokes)
    totals = np.cumsum(heights)
    return max(heights[int(np.searchsorted(totals, totals[-1] / 2))], max(run.size for run in strokes) / 100)


def _gather(strokes: list[_Run], height: float) -> list[_Group]:
    """Group the strokes that touch or lie above one another. Dots join the nearest group."""
    groups: list[_Group] = []
    dots = [stroke for stroke in strokes if stroke.size < _SMALL * height]
    for stroke in (stroke for stroke in strokes if stroke.size >= _SMALL * height):
        touched = [group for group in groups[-_LOOK_BACK:] if _touch(stroke, group.box, height)]
        flat = stroke.bottom - stroke.top < (stroke.right - stroke.left) / 2
        if flat and touched == groups[-2:] and [len(group.runs) for group in touched] == [1, 1]:
            # The bar of an H.
            touched[0].add(groups.pop().runs[0])
            touched[0].add(stroke)
        elif touched:
            min(touched, key=lambda group: _gaps(stroke, group.box)[0]).add(stroke)
        else:
            groups.append(_Group([stroke], stroke))
    # A dot may come before its letter, so it is placed once the groups on both sides are known.
    beginnings = [group.runs[0].start for group in groups]
    for dot in dots:
        after = bisect(beginnings, dot.start)
        near = groups[max(0, after - _LOOK_BACK) : after + 1]
        min(near, key=lambda group: _drift(dot, group.box)).runs.append(dot)
    for group in groups:
        group.runs.sort()
    return groups


def _gaps(one: _Run, other: _Run) -> tuple[float, float]:
    """How far apart two boxes are, across and down; negative where they overlap."""
    across = max(one.left, other.left) - min(one.right, other.right)
    return across, max(one.top, other.top) - min(one.bottom, other.bottom)


def _touch(one: _Run, other: _Run, height: float) -> bool:
    across, down = _gaps(one, other)
    return across < _TOUCHING * height and down < _SMALL * height


def _drift(dot: _Run, box: _Run) -> float:
    """A dot floats above its letter much more readily than beside it."""
    across, down = _gaps(dot, box)
    return 4 * max(across, 0) + max(down, 0)


def _ligatures(run: _Run, y: Reals, height: float) -> list[int]:
    """For each downstroke, the point halfway up the upstroke after it, or else the end of the run."""
    rise, depths = _DOWNSTROKE * height, y[run.start : run.stop].tolist()
    turns: list[int] = []  # tops and bottoms in turn, beginning with a top
    extreme = 0
    for index, depth in enumerate(depths):
        onward = (depth - depths[extreme]) * (1 if len(turns) % 2 else -1)
        if onward > 0:
            extreme = index
        elif onward < -rise:
            turns.append(extreme)
            extreme = index
    turns.append(extreme)
    places = [
        next(run.start + at for at in range(low, high + 1) if depths[at] <= (depths[low] + depths[high]) / 2)
        for low, high in zip(turns[1::2], turns[2:-1:2], strict=False)
    ]
    return places + [run.stop] * (len(turns) > 1)


def _letters(group: _Group, ligatures: list[list[int]], x: Reals, y: Reals) -> list[list[_Run]]:
    """A group as it is, or, if it is joined-up writing, cut at evenly spaced ligatures."""
    places, box = [place for run in ligatures for place in run], group.box
    if len(places) <= _MOST_DOWNSTROKES or box.right - box.left < box.bottom - box.top:
        return [group.runs]
    count = round(len(places) / _DOWNSTROKES_A_LETTER)
    cuts = [places[len(places) * letter // count - 1] for letter in range(1, count)]
    letters: list[list[_Run]] = [[] for _ in range(count)]
    for run in group.runs:
        first, last = bisect(cuts, run.start), bisect(cuts, run.stop - 1)
        for letter, (start, stop) in enumerate(pairwise([run.start, *cuts[first:last], run.stop]), first):
            xs, ys = x[start:stop], y[start:stop]
            letters[letter].append(_Run(start, stop, xs.min(), xs.max(), ys.min(), ys.max()))
    return letters
