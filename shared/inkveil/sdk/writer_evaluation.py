"""Measuring writer identification through a running cluster, beside the same vectors in the clear."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from inkveil.biometrics.det_plot import plot_det
from inkveil.biometrics.metrics import Estimate, summarize
from inkveil.biometrics.reading import CHANNEL_SETS
from inkveil.biometrics.thresholds import trained_writers
from inkveil.biometrics.trials import WriterTrial, plan_trials
from inkveil.bundled.training_writers import writer_mark
from inkveil.errors import BadInput
from inkveil.ink.sample import Sample
from inkveil.sdk.client import Client
from inkveil.sdk.embedding import Evidence
from inkveil.sdk.gallery import Gallery
from inkveil.wire.messages import Cost

IMPOSTORS = 19
"""Each probe is verified in private against its own writer and at most this many others."""


class Interval(BaseModel):
    """A rate and its 95 % interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, estimate: Estimate) -> "Interval":
        return cls(**estimate._asdict())


class WriterEvaluation(BaseModel):
    """The rates come from plaintext scores, since the servers open none; `agreement` ties them to the cluster."""

    writers: int
    probes: int
    skipped_seen_writers: int
    channels: str
    threshold: float
    top_1: Interval
    eer: Interval
    false_accepts: Interval
    false_rejects: Interval
    private_decisions: int
    agreement: float
    """The share of the private decisions that are those of plaintext."""
    det_plot: Path
    cost: Cost


def _without(sample: Sample, channels: str) -> Sample:
    dropped = {channel: None for channel in "tp" if channel not in channels}
    return sample.model_copy(
        update={"strokes": [stroke.model_copy(update=dropped) for stroke in sample.strokes or ()]}
    )


def evaluate_writers(
    client: Client,
    data: Sequence[Sample],
    det_plot: Path,
    channels: str = "xytp",
    probes_per_writer: int = 10,
    include_seen: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> WriterEvaluation:
    """Uses a gallery of its own, and deletes it. `channels` are used as far as every writer has them."""
    inked = [sample for sample in data if sample.strokes and sample.writer]
    unseen = [s for s in inked if include_seen or writer_mark(s.writer or "") not in trained_writers()]
    trials = plan_trials(unseen, probes_per_writer)
    if len(trials) < 2:
        seen = f"; {len(inked) - len(unseen):,} samples are by training writers (see --include-seen)" * (
            inked != unseen
        )
        raise BadInput(
            "too_few_writers", f"this needs two writers with 40 characters each, and has {len(trials)}{seen}"
        )
    gallery = client.gallery(f"evaluation-{secrets.token_hex(6)}")
    with ExitStack() as cleanup:
        calibration = gallery.create(closed_set=True, probes_per_hour=10**9).calibration
        cleanup.callback(gallery.delete)
        for trial in trials:
            channels = "".join(
                c for c in CHANNEL_SETS[gallery.embed(trial.enrolment).variant] if c in channels or c in "xy"
            )
        variant = next(index for index, known in enumerate(CHANNEL_SETS) if known == channels)

        def embedded(samples: list[Sample]) -> Evidence:
            return gallery.embed([_without(sample, channels) for sample in samples])

        enrolled, probes = _enrol(gallery, trials, embedded)
        if len(enrolled) < 2 or not probes:
            raise BadInput("too_few_writers", "fewer than two writers have enough distinct characters")
        truth = np.array([writer for writer, _ in probes])
        scores = (
            np.array([p.vector(variant) for _, p in probes])
            @ np.array([e.vector(variant) for e in enrolled]).T
        )
        threshold = calibration.thresholds[variant][0]
        agreed, cost = [], Cost()
        for row, (writer, probe) in enumerate(probes):
            named = gallery.identify(probe)
            agreed.append(named.subject == str(scores[row].argmax()))
            cost += named.cost
            for step in range(min(len(enrolled), 1 + IMPOSTORS)):
                claimed = (writer + (step and 1 + (step + row) % (len(enrolled) - 1))) % len(enrolled)
                verified = gallery.verify(str(claimed), probe)
                if verified.decision != "accept":
                    gallery.unlock(str(claimed))
                agreed.append((verified.decision == "accept") == (scores[row, claimed] >= threshold))
                cost += verified.cost
            progress(row + 1, len(probes))
    summary = summarize(scores, truth, threshold)
    plot_det(scores, truth, threshold, det_plot)
    return WriterEvaluation(
        writers=len(enrolled),
        probes=len(probes),
        skipped_seen_writers=len(inked) - len(unseen),
        channels=channels,
        threshold=threshold,
        top_1=Interval.of(summary.top_1),
        eer=Interval.of(summary.eer),
        false_accepts=Interval.of(summary.false_accepts),
        false_rejects=Interval.of(summary.false_rejects),
        private_decisions=len(agreed),
        agreement=float(np.mean(agreed)),
        det_plot=det_plot,
        cost=cost,
    )


def _enrol(
    gallery: Gallery, trials: Sequence[WriterTrial], embedded: Callable[[list[Sample]], Evidence]
) -> tuple[list[Evidence], list[tuple[int, Evidence]]]:
    """Subjects are named by number. Dots and duplicates can leave an enrolment or a probe short: those are left out."""
    enrolled: list[Evidence] = []
    probes: list[tuple[int, Evidence]] = []
    needed = gallery.describe().calibration.needed
    for trial in trials:
        if (enrolment := embedded(trial.enrolment)).amount >= needed:
            gallery.enroll(str(len(enrolled)), enrolment)
            probes += [(len(enrolled), p) for p in map(embedded, trial.probes) if p.amount >= p.probe_amount]
            enrolled.append(enrolment)
    return enrolled, probes
