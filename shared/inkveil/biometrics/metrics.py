"""Error rates of a set of trials, with intervals that allow for a writer's probes being alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from inkveil.errors import BadInput
from inkveil.ink.traces import Indices, Mask, Reals
from inkveil.statistics import Rate

_RESAMPLES = 1000
_LEVELS = 512


class Estimate(NamedTuple):
    """A rate and its 95 % interval."""

    value: float
    low: float
    high: float


class Summary(NamedTuple):
    top_1: Estimate
    eer: Estimate
    false_accepts: Estimate
    false_rejects: Estimate


class Scores(NamedTuple):
    """Each probe's score against each writer's template, and who really wrote it."""

    table: Reals
    truth: Indices

    @property
    def own(self) -> Mask:
        mask: Mask = self.truth[:, None] == np.arange(self.table.shape[1])
        return mask

    @property
    def genuine(self) -> Reals:
        return self.table[self.own]

    @property
    def impostor(self) -> Reals:
        return self.table[~self.own]

    def errors(self, thresholds: Reals) -> tuple[Reals, Reals]:
        """False accepts and false rejects at each threshold. A score equal to it is accepted."""
        genuine, impostor = np.sort(self.genuine), np.sort(self.impostor)
        accepted = len(impostor) - np.searchsorted(impostor, thresholds)
        return accepted / len(impostor), np.searchsorted(genuine, thresholds) / len(genuine)

    def curve(self) -> tuple[Reals, Reals]:
        return self.errors(np.append(np.unique(self.table), np.inf))


def checked(scores: ArrayLike, truth: ArrayLike) -> Scores:
    table, owners = np.asarray(scores, float), np.asarray(truth)
    if table.ndim != 2 or table.shape[0] < 1 or table.shape[1] < 2:
        raise BadInput("too_few_writers", "error rates need at least one probe and two writers")
    if not np.isfinite(table).all():
        raise BadInput("invalid_scores", "every score must be finite")
    if owners.shape != table.shape[:1] or not np.isin(owners, np.arange(table.shape[1])).all():
        raise BadInput("invalid_scores", "the truth must give each probe's writer as a column of the scores")
    return Scores(table, owners.astype(np.intp))


def equal_error_rate(accepts: Reals, rejects: Reals) -> float:
    """Where the falling false accepts cross the rising false rejects."""
    return float(np.interp(0, rejects - accepts, rejects))


def summarize(scores: ArrayLike, truth: ArrayLike, threshold: float) -> Summary:
    """`scores` has a row for each probe and a column for each writer; `truth` gives each row's own column."""
    trials = checked(scores, truth)
    table, own = trials.table, trials.own
    probes, writers = table.shape
    wins = trials.genuine > np.where(own, -np.inf, table).max(axis=1)
    accepts, rejects = trials.errors(np.array([threshold]))
    values = (wins.mean(), equal_error_rate(*trials.curve()), accepts[0], rejects[0])
    lows, highs = np.quantile(_bootstrap(trials, wins, threshold) or [values], [0.025, 0.975], axis=0)
    counts = (probes, probes, probes * (writers - 1), probes)
    return Summary(*map(_estimate, values, lows, highs, counts, strict=True))


def _estimate(value: float, low: float, high: float, count: int) -> Estimate:
    # Resampling cannot find an error that never happened, so the interval is at least Wilson's.
    floor, ceiling = Rate(round(value * count), count).interval
    return Estimate(float(value), float(min(low, floor, value)), float(max(high, ceiling, value)))


def _bootstrap(trials: Scores, wins: Mask, threshold: float) -> list[tuple[float, float, float, float]]:
    """The four rates for writers drawn with replacement. A writer is never their own copy's impostor."""
    table, truth, own = trials.table, trials.truth, trials.own
    writers = table.shape[1]
    # Scores are binned once, between quantiles of the genuine ones, where the two error rates must cross.
    levels = np.unique(np.append(np.quantile(trials.genuine, np.linspace(0, 1, _LEVELS) ** 2), threshold))
    bins, at = np.searchsorted(levels, table, "right"), np.searchsorted(levels, threshold) + 1
    genuine_bins, impostor_bins = bins[own], bins[~own]
    rows, columns = np.nonzero(~own)
    posers = truth[rows]
    rng = np.random.default_rng(0)
    results = []
    for drawn in rng.multinomial(writers, np.full(writers, 1 / writers), _RESAMPLES).astype(float):
        genuine = np.bincount(genuine_bins + 1, drawn[truth], len(levels) + 2).cumsum()
        impostor = np.bincount(impostor_bins + 1, drawn[posers] * drawn[columns], len(levels) + 2).cumsum()
        if impostor[-1]:
            accepts, rejects = 1 - impostor / impostor[-1], genuine / genuine[-1]
            top_1 = float(np.average(wins, weights=drawn[truth]))
            results.append((top_1, equal_error_rate(accepts, rejects), accepts[at], rejects[at]))
    return results
