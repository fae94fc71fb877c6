"""Which channels give a writer away from a single time step (Gold's thesis, section 4.3).

One step holds no writing, so what names the writer from it is the sitting: the desk, the grip, the pen.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from inkveil.biometrics import motion
from inkveil.biometrics.random_split import random_split
from inkveil.errors import BadInput
from inkveil.ink.sample import Sample
from inkveil.ink.sensors import ACCELERATION, by_sensor, channel, unnamed
from inkveil.ink.traces import Indices
from inkveil.mpc.ring import Floats

NEIGHBOURS = 5
LEAK, SMALLER_LEAK = 0.5, 0.2
"""Of the way from chance to certainty."""
MOST_SAMPLES = 20_000
_AT_ONCE = 64

Kind = Literal["channel", "sensor", "features"]


class Finding(BaseModel):
    name: str
    kind: Kind
    first_step: float
    """Accuracy, as a mean over writers, so that guessing the most diligent one gains nothing."""
    random_step: float
    verdict: Literal["leak", "smaller leak", "little"]
    """Of the higher of the two."""
    left_out: bool
    """Whether a motion gallery drops it."""


class Leaks(BaseModel):
    writers: int
    tested: int
    chance: float
    findings: list[Finding]


def find_leaks(
    samples: Sequence[Sample], channels: Sequence[str] | str | None = None, seed: int = 0
) -> Leaks:
    """Each sample gives one step to a trial, so no sample is on both sides of the split.

    `channels` is as for a gallery, and names the columns of samples that do not name their own.
    """
    rng = np.random.default_rng(seed)
    samples = [samples[row] for row in rng.permutation(len(samples))[:MOST_SAMPLES]]
    names = _names(samples, channels)
    writers = np.unique([str(sample.writer) for sample in samples], return_inverse=True)[1]
    train, test = random_split(len(samples), seed)
    test = test[np.isin(writers[test], writers[train])]
    if (tested := len(set(writers[test]))) < 2 or len(train) < NEIGHBOURS:
        raise BadInput("too_few_samples", "the check needs two writers or more, with several samples each")
    chance, findings = 1 / tested, []
    for name, kind, left_out, steps in _views(samples, names, rng):
        first, drawn = (_accuracy(steps[:, trial], writers, train, test) for trial in range(2))
        gain = (max(first, drawn) - chance) / (1 - chance)
        verdict = "leak" if gain >= LEAK else "smaller leak" if gain >= SMALLER_LEAK else "little"
        findings.append(
            Finding(
                name=name, kind=kind, first_step=first, random_step=drawn, verdict=verdict, left_out=left_out
            )
        )
    return Leaks(writers=tested, tested=len(test), chance=chance, findings=findings)


def _names(samples: Sequence[Sample], channels: Sequence[str] | str | None) -> Sequence[str]:
    if not all(sample.series for sample in samples):
        raise BadInput("wrong_modality", "the check is for series from sensors, and these are not all series")
    shapes = {(len(s.series[0]), tuple(map(channel, s.channels or ()))) for s in samples if s.series}
    if len(shapes) > 1:
        raise BadInput("wrong_channels", "the samples differ in their channels; check each pen by itself")
    width = shapes.pop()[0]
    if channels:
        return motion.layout(channels, width).names
    return samples[0].channels or unnamed(width, known=6 if width <= motion.MOST_UNNAMED else 0)


def _views(
    samples: Sequence[Sample], names: Sequence[str], rng: np.random.Generator
) -> Iterator[tuple[str, Kind, bool, Floats]]:
    """The first and a random step of each sample, as each channel, each sensor and a gallery's features have it."""
    series, channels = [np.array(sample.series) for sample in samples], list(map(channel, names))
    steps = np.array([rows.take([0, int(rng.integers(len(rows)))], 0) for rows in series])
    for sensor, columns in by_sensor(channels).items():
        first = channels[columns[0]]
        if len(columns) > 1:
            yield sensor, "sensor", first.is_left_out, steps[..., columns]
        if first.kind == ACCELERATION:
            means = np.array([rows[:, columns].mean(0) for rows in series])
            yield f"{sensor} without gravity", "sensor", False, steps[..., columns] - means[:, None]
        for column in columns:
            yield names[column], "channel", first.is_left_out, steps[..., [column]]
    if not any(found.kind == ACCELERATION for found in channels):
        return
    for title, remove_gravity in (("default features", False), ("features without gravity", True)):
        layout = motion.layout(names, remove_gravity=remove_gravity)
        cut = (motion.windows([s.model_copy(update={"channels": None})], layout) for s in samples)
        windows = np.array([own[0] if len(own) else np.zeros(layout.window_shape) for own in cut])
        drawn = windows[np.arange(len(windows)), rng.integers(motion.STEPS, size=len(windows))]
        yield f"{title}: a row", "features", False, np.stack([windows[:, 0], drawn], 1)
        # A window's means are the same at every step, and hold no writing either.
        means = np.unique(windows[:, :, -motion.SUMMARIES], axis=1)
        yield f"{title}: the means", "features", False, np.stack([means, means], 1)


def _accuracy(steps: Floats, writers: Indices, train: Indices, test: Indices) -> float:
    """Of a vote among the nearest neighbours, as in the thesis. The nearer one wins a tie."""
    steps = steps / np.abs(steps).max(0).clip(1e-300)
    steps = (steps - steps[train].mean(0)) / steps[train].std(0).clip(1e-12)
    known, weights, guesses = steps[train], 1 + 0.01 / 2 ** np.arange(NEIGHBOURS), []
    squares = (known**2).sum(1)
    for start in range(0, len(test), _AT_ONCE):
        distances = squares - 2 * steps[test[start : start + _AT_ONCE]] @ known.T
        nearest = distances.argpartition(NEIGHBOURS - 1)[:, :NEIGHBOURS]
        nearest = np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(), 1)
        guesses += [np.bincount(votes, weights).argmax() for votes in writers[train][nearest]]
    right = np.equal(guesses, writers[test])
    return float(np.mean([right[writers[test] == writer].mean() for writer in set(writers[test])]))
