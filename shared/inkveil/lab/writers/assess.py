"""Scores writers against the others of their device, and turns strangers' scores into thresholds."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from numpy.random import Generator

from inkveil.biometrics.encoder import assemble, run, unit
from inkveil.biometrics.metrics import Scores, equal_error_rate
from inkveil.biometrics.reading import CHANNEL_SETS, Channels
from inkveil.biometrics.thresholds import FALSE_ACCEPTS, GALLERY_SIZES
from inkveil.biometrics.trials import choose
from inkveil.ink.traces import Reals
from inkveil.lab.writers.corpus import Writer, by_device
from inkveil.onnx_session import open_session

_ENROLMENTS, _PROBES = 10, 10
# Where the tail is fitted, as shares of the strangers' scores. Beyond, it rests on a pair of writers or two.
_TAIL = np.geomspace(0.05, FALSE_ACCEPTS, 20)
_HIGHEST = 0.999

Trials = dict[tuple[Channels, bool], list[Scores]]
"""By channel set and by whether the writers are complete ones: a table for each device and enrolment."""


def try_writers(models: dict[Channels, bytes], writers: list[Writer], rng: Generator) -> Trials:
    sessions = {network: open_session(model) for network, model in models.items()}
    trials: Trials = {}
    for group in by_device(writer for writer in writers if writer.can_be_tried):
        for complete in (True, False):
            rivals = [writer for writer in group if writer.complete == complete]
            if len(rivals) < 2:
                continue
            sets = [channels for channels in CHANNEL_SETS if rivals[0].has(channels)]
            outputs = [{net: run(sessions[net], writer.pieces, net) for net in sets} for writer in rivals]
            plans = [[choose(writer.labels, _PROBES, rng) for writer in rivals] for _ in range(_ENROLMENTS)]
            for channels in sets:
                vectors = [assemble(own, channels) for own in outputs]
                trials.setdefault((channels, complete), []).extend(_score(vectors, plan) for plan in plans)
    return trials


def _score(vectors: list[Reals], plan: list[tuple[list[int], list[list[int]]]]) -> Scores:
    templates = [own[enrolment].sum(axis=0) for own, (enrolment, _) in zip(vectors, plan, strict=True)]
    probes = [own[np.array(chosen)].sum(axis=1) for own, (_, chosen) in zip(vectors, plan, strict=True)]
    return Scores(
        unit(np.concatenate(probes)) @ unit(np.array(templates)).T, np.arange(len(plan)).repeat(_PROBES)
    )


def calibrate(folds: Sequence[Trials]) -> dict[Channels, tuple[float, ...]]:
    """For each channel set, the higher of the thresholds that the kinds of writer who have it call for."""
    thresholds = {}
    for channels in CHANNEL_SETS:
        # Made-up time is the same for everyone between strokes, so it is no measure of real strangers.
        completeness = (True, False) if channels == "xy" else (True,)
        kinds = [
            [s.impostor for fold in folds for s in fold.get((channels, kind), [])] for kind in completeness
        ]
        needed = [tail_thresholds(np.concatenate(scores)) for scores in kinds if scores]
        thresholds[channels] = tuple(np.max(needed, axis=0).round(6).tolist())
    return thresholds


def tail_thresholds(impostor: Reals) -> Reals:
    """Take artanh of a stranger's score to have a normal tail, and a gallery's scores to be independent."""
    rates = 1 - (1 - FALSE_ACCEPTS) ** (1 / np.array(GALLERY_SIZES))
    observed = np.arctanh(np.quantile(impostor, 1 - _TAIL).clip(-_HIGHEST, _HIGHEST))
    slope, intercept = np.polyfit(_deviates(_TAIL), observed, 1)
    # The line is raised, if need be, to meet what was observed at the verification rate.
    intercept = max(intercept, observed[-1] - slope * _deviates(_TAIL)[-1])
    thresholds: Reals = np.tanh(intercept + slope * _deviates(rates))
    return thresholds


def _deviates(rates: Reals) -> Reals:
    return np.array([-NormalDist().inv_cdf(rate) for rate in rates.tolist()])


def rates(trials: Trials, thresholds: dict[Channels, tuple[float, ...]]) -> dict[str, float]:
    """Writers whose ink lacked time or pressure are reported apart, under names that begin with `other`."""
    results: dict[str, float] = {}
    for (channels, complete), tables in sorted(trials.items()):
        genuine = np.sort(np.concatenate([table.genuine for table in tables]))
        impostor = np.sort(np.concatenate([table.impostor for table in tables]))
        levels = np.append(genuine, np.inf)
        accepts, rejects = (
            1 - np.searchsorted(impostor, levels) / len(impostor),
            np.arange(len(levels)) / len(genuine),
        )
        name = channels if complete else f"other_{channels}"
        results |= {
            f"{name}_top_1": np.concatenate([t.table.argmax(axis=1) == t.truth for t in tables]).mean(),
            f"{name}_eer": equal_error_rate(accepts, rejects),
            f"{name}_false_accepts": (impostor >= thresholds[channels][0]).mean(),
            f"{name}_false_rejects": (genuine < thresholds[channels][0]).mean(),
        }
    return {name: float(rate) for name, rate in results.items()}
