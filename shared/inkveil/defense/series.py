"""What the classifier sees of a character: x and y at evenly spaced places along the pen's path."""

from collections.abc import Sequence

import numpy as np

from inkveil.defense.transforms import Series
from inkveil.errors import BadInput
from inkveil.ink.sample import Sample
from inkveil.ink.traces import Traces

STEPS = 50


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
    """(characters, 2, steps), centred, with the longer side from -1 to 1. Jumps between strokes are path too."""
    points, starts = traces.fitted().points, traces.starts
    moves = np.empty(len(points))
    moves[1:] = np.abs(points[1:] - points[:-1])
    moves[starts] = 1  # a gap, so that one interpolation serves every character
    along = moves.cumsum()
    first, last = along[starts, None], along[starts + traces.sizes - 1, None]
    path = np.interp(first + (last - first) * (np.arange(steps) / (steps - 1)), along, points)
    return np.stack([path.real, path.imag], axis=1, dtype=np.float32)
