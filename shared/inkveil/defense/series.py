"""What the classifier sees of a character: x, y and pen lifts at evenly spaced places along the pen's path."""

from collections.abc import Sequence

import numpy as np

from inkveil.defense.transforms import Series
from inkveil.errors import BadInput
from inkveil.ink.sample import Sample, Stroke
from inkveil.ink.traces import Traces

STEPS = 50
XY = 2
"""The channels that are coordinates. The paper's CNN takes only these, and an attacker moves only these."""
REACH = 0.2
"""How far along the path, each way, its straightness is judged."""
LEAST_PACE = 0.05
TINY = 1e-6
LIFTED = 0.5
"""A step begins a stroke if more than this share of the move to it was in the air."""


def ink_series(name: str, samples: Sequence[Sample], steps: int = STEPS) -> Series:
    """As `trace_series`. `name` is the model's, for the error."""
    traces = []
    for index, sample in enumerate(samples):
        if sample.strokes is None:
            raise BadInput("wrong_kind", f"samples[{index}] has no strokes, but {name} takes strokes")
        traces.append(Traces.of(sample.strokes))
    if not traces:
        raise BadInput("no_samples", "there are no samples")
    return trace_series(Traces.join(traces), steps)


def trace_series(traces: Traces, steps: int = STEPS) -> Series:
    """(characters, 3, steps): x and y, centred, with the longer side from -1 to 1; and the share of the move
    to each step that the pen spent in the air. Jumps between strokes are path too.

    Plain arc length would let a small zigzag draw the steps to itself and away from the rest of the
    character. So each stretch counts only as far as it gets the pen somewhere.
    """
    points, starts = traces.fitted().points, traces.starts
    moves = np.empty(len(points))
    moves[1:] = np.abs(points[1:] - points[:-1])
    moves[starts] = 1  # a gap, so that one interpolation serves every character
    along = moves.cumsum()
    first = along[starts, None]
    length = along[starts + traces.sizes - 1, None] - first

    even = np.arange(steps) / (steps - 1)
    middles = length * (even[1:] + even[:-1]) / 2
    behind, ahead = np.maximum(middles - REACH, 0), np.minimum(middles + REACH, length)
    chords = np.abs(np.interp(first + ahead, along, points) - np.interp(first + behind, along, points))
    gone = np.zeros((len(starts), steps))
    (chords / (ahead - behind + TINY) + LEAST_PACE).cumsum(1, out=gone[:, 1:])
    apart = 2 * np.arange(len(starts))[:, None]
    stops = np.interp(apart + even, (apart + gone / gone[:, -1:]).ravel(), (first + length * even).ravel())
    path = np.interp(stops, along, points)
    in_air, lifted = np.interp(stops, along, (moves * traces.lands).cumsum()), np.zeros(stops.shape)
    lifted[:, 1:] = (in_air[:, 1:] - in_air[:, :-1]) / (stops[:, 1:] - stops[:, :-1] + TINY)
    return np.stack([path.real, path.imag, lifted], axis=1, dtype=np.float32)


def strokes_of(series: Series) -> list[Stroke]:
    """One character's series as ink again. A step in the middle of a jump becomes a dot."""
    strokes = np.split(series[:XY], np.flatnonzero(series[XY, 1:] > LIFTED) + 1, axis=1)
    return [Stroke(x=x.tolist(), y=y.tolist()) for x, y in strokes]
