"""Ways to build and alter samples."""

from collections.abc import Callable, Sequence

import numpy as np

from inkveil.ink.sample import Sample, Stroke


def polyline(*strokes: Sequence[tuple[float, float]]) -> Sample:
    return Sample(strokes=[Stroke(x=[x for x, _ in points], y=[y for _, y in points]) for points in strokes])


def altered(samples: list[Sample], **changes: Callable | None) -> list[Sample]:
    """Apply a function to a channel of every stroke, or drop the channel for None."""

    def alter(stroke: Stroke) -> Stroke:
        new = {name: how and how(np.array(getattr(stroke, name))).tolist() for name, how in changes.items()}
        return Stroke(**stroke.model_dump() | new)

    return [Sample(strokes=[alter(stroke) for stroke in sample.strokes]) for sample in samples]


def side_by_side(samples: list[Sample], gap: float = 20) -> Sample:
    strokes, left, clock = [], 0.0, 0.0
    for sample in samples:
        xs = [x for stroke in sample.strokes for x in stroke.x]
        (moved,) = altered(
            [sample], x=(left - min(xs) + np.zeros(1)).__add__, t=(clock + np.zeros(1)).__add__
        )
        strokes += moved.strokes
        left, clock = left + np.ptp(xs) + gap, strokes[-1].t[-1] + 400
    return Sample(strokes=strokes)
