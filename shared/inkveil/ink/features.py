"""What a recogniser sees of a character: the pen's path, cut into steps of equal length."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from inkveil.ink.sample import Stroke
from inkveil.ink.traces import Indices, Points, Reals, Traces, first_indices

FEATURES = "trace-1"
CHANNELS = (
    *("x", "y", "heading x", "heading y", "turn cosine", "turn sine", "lifted"),
    *(
        f"ink {row} {column}"
        for row in ("upper", "middle", "lower")
        for column in ("left", "centre", "right")
    ),
)
STEPS = 32
SHAPE = (len(CHANNELS), STEPS)
RANGE = 1.0

_FINE_STEPS = 3 * STEPS
_CELL = 0.5


def ink_features(strokes: Sequence[Stroke]) -> NDArray[np.float32]:
    """An array of `SHAPE` within ±`RANGE`, whatever the ink's position, size and sampling rate."""
    features: NDArray[np.float32] = trace_features(Traces.of(strokes))[0]
    return features


def trace_features(traces: Traces) -> NDArray[np.float32]:
    """The features of each character, stacked."""
    count = len(traces.sizes)
    path, lifted, _ = _resample(traces.fitted().points, traces.lands, traces.sizes, _FINE_STEPS)
    # Jitter adds length, most of all where the pen rests. Smoothing and measuring again takes it out.
    path[:, 1:-1] = (path[:, :-2] + 2 * path[:, 1:-1] + path[:, 2:]) / 4
    path, lifted, step = _resample(path.ravel(), lifted.ravel(), np.full(count, _FINE_STEPS + 1), STEPS)

    middle = (path[:, 1:] + path[:, :-1]) / 2
    # Not scaled to unit length: at a cusp the heading shrinks through zero instead of flipping.
    heading = (path[:, 1:] - path[:, :-1]) / step
    padded = np.concatenate([heading[:, :1], heading, heading[:, -1:]], axis=1)
    turn = padded[:, 2:] * padded[:, :-2].conj()
    channels = [middle.real, middle.imag, heading.real, heading.imag, turn.real, turn.imag, lifted[:, 1:]]
    along = np.stack(channels, axis=1, dtype=np.float32).clip(-RANGE, RANGE)
    return np.concatenate([along, _surroundings(middle, (1 - lifted[:, 1:]) * step)], axis=1)


def _surroundings(places: Points, ink: Reals) -> NDArray[np.float32]:
    """How much ink lies in each of 3 × 3 soft cells around each step, whenever it was written.

    This shows crossings and closed loops, and does not depend on the order of the strokes.
    """
    xy = np.stack([places.imag, places.real], dtype=np.float32) / _CELL
    apart = xy[:, :, None, :] - xy[:, :, :, None]
    weights = apart - np.array([-1, 0, 1], np.float32).reshape(3, 1, 1, 1, 1)
    np.abs(weights, out=weights)
    np.subtract(1, weights, out=weights)
    weights.clip(0, 1, out=weights)
    rows, columns = weights[:, 0], weights[:, 1] * (1.5 * ink[:, None, :]).astype(np.float32)
    cells = np.einsum("rnij,cnij->nrci", rows, columns)
    saturated: NDArray[np.float32] = np.tanh(cells).reshape(len(places), 9, STEPS)
    return saturated


def _resample(
    points: Points, lifted: NDArray[np.bool_] | Reals, sizes: Indices, steps: int
) -> tuple[Points, Reals, Reals]:
    """Cut each character's path, its jumps between strokes included, into steps of equal length.

    `lifted` is the share of the move to each point that the pen spent in the air. Returns a row a
    character of the `steps + 1` new points, the same share for them, and the length of a step.
    """
    first = first_indices(sizes)
    moves = np.empty(len(points))
    moves[1:] = np.abs(points[1:] - points[:-1])
    moves[first] = 1  # keeps the characters apart on the one axis that they share
    travelled = moves.cumsum()
    start = travelled[first, None]
    step = (travelled[first + sizes - 1, None] - start) / steps
    stops = start + step * np.arange(steps + 1)
    step[step == 0] = 1  # a dot
    in_air = np.interp(stops, travelled, (moves * lifted).cumsum())
    shares = np.zeros(stops.shape)
    shares[:, 1:] = (in_air[:, 1:] - in_air[:, :-1]) / step
    return np.interp(stops, travelled, points), shares, step
