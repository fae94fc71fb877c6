"""Turns samples into pieces, and finds out which channels they really have."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Literal, NamedTuple

import numpy as np

from inkveil.biometrics.cutting import cut
from inkveil.biometrics.pieces import Pieces
from inkveil.errors import BadInput
from inkveil.ink.sample import Sample
from inkveil.ink.traces import Reals, Traces

Channels = Literal["xy", "xyt", "xyp", "xytp"]
CHANNEL_SETS: tuple[Channels, ...] = ("xy", "xyt", "xyp", "xytp")
"""In a place, one bit is time and the next pressure. Galleries store these places, so the order is fixed."""

_LONGEST_DELAY_MS = 2000
# Nobody writes a character faster, so a clock that says so is stuck or counts in another unit.
_SHORTEST_CHARACTER_MS = 15
# With fewer, a real clock could give every lift the same time by chance.
_LIFTS_TO_JUDGE = 4


class Reading(NamedTuple):
    pieces: Pieces
    channels: Channels


def common(*sets: Channels) -> Channels:
    """The channels that all these sets have."""
    return _named(all("t" in channels for channels in sets), all("p" in channels for channels in sets))


def read_all(samples: Sequence[Sample]) -> Reading | None:
    """The distinct pieces of all the samples, or None if there are none."""
    readings = [reading for sample in samples if (reading := read(sample))]
    if not readings:
        return None
    pieces = Pieces.join([reading.pieces for reading in readings])
    # Compared after fitting, so that a copy adds nothing even if it is moved or enlarged.
    shapes = np.split(pieces.traces.fitted().points.round(6) + 0, pieces.traces.starts[1:])
    distinct = {shape.tobytes(): index for index, shape in enumerate(shapes)}
    channels = common(*(reading.channels for reading in readings))
    return Reading(pieces.take(np.array(list(distinct.values()))), channels)


def has_made_up_clock(samples: Sequence[Sample]) -> bool:
    """Whether every pen lift takes the same time, as when timestamps are counted from the points' order.

    Such a clock makes the writers of one device look alike.
    """
    pairs = (pair for sample in samples for pair in pairwise(sample.strokes or ()))
    lifts = [max(0.0, after.t[0] - before.t[-1]) for before, after in pairs if before.t and after.t]
    return len(lifts) >= _LIFTS_TO_JUDGE and max(lifts) - min(lifts) <= 1


def read(sample: Sample) -> Reading | None:
    """None if the sample has only dots."""
    if not sample.strokes:
        raise BadInput("not_handwriting", "the writer encoder needs samples with strokes")
    traces = Traces.of(sample.strokes)
    count = len(traces.points)
    times = _column([stroke.t for stroke in sample.strokes], count)
    # Halved first, because the difference of two halves is always finite.
    delays = 2 * np.diff(times / 2, prepend=times[0] / 2).clip(0, _LONGEST_DELAY_MS / 2)
    pressures = _column([stroke.p for stroke in sample.strokes], count).clip(0)
    pressures /= pressures.max() or 1
    pieces = cut(Pieces(traces, delays, pressures, np.zeros(count, bool)))
    if pieces is None:
        return None
    ticks = delays[~traces.lands]
    # A clock that ticks once a stroke says nothing of how the pen moved.
    ticking = np.count_nonzero(ticks) >= len(ticks) / 20
    timed = ticking and ticks.sum() >= _SHORTEST_CHARACTER_MS * len(pieces)
    # A mouse reports one value while its button is down and 0 as it lets go.
    pressed = ((pressures > 0) & (pressures < 1)).any()
    return Reading(pieces, _named(bool(timed), bool(pressed)))


def _column(strokes: Sequence[list[float] | None], count: int) -> Reals:
    """One channel's values, or zeros unless every stroke has it."""
    values = np.fromiter(chain.from_iterable(stroke or () for stroke in strokes), float)
    return values if len(values) == count else np.zeros(count)


def _named(timed: bool, pressed: bool) -> Channels:
    return CHANNEL_SETS[timed + 2 * pressed]
