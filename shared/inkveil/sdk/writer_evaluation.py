"""Measuring writer identification through a running cluster, beside the same vectors in the clear."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from inkveil.biometrics.reading import CHANNEL_SETS
from inkveil.biometrics.thresholds import trained_writers
from inkveil.biometrics.trials import WriterTrial, plan_trials
from inkveil.bundled.training_writers import writer_mark
from inkveil.errors import BadInput
from inkveil.ink.sample import Sample
from inkveil.sdk.client import Client
from inkveil.sdk.embedding import Evidence
from inkveil.sdk.gallery import Gallery
from inkveil.sdk.matching_trials import Outcome, Rates, checked_in_private, rates_of, temporary_gallery


class WriterEvaluation(Rates):
    writers: int
    skipped_seen_writers: int
    channels: str


def _keeping(sample: Sample, channels: str) -> Sample:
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
    trials, skipped = plan_trials(unseen, probes_per_writer), len(inked) - len(unseen)
    if len(trials) < 2:
        seen = f"; {skipped:,} samples are by training writers (see --include-seen)" if skipped else ""
        raise BadInput(
            "too_few_writers", f"this needs two writers with 40 characters each, and has {len(trials)}{seen}"
        )
    with temporary_gallery(client, "handwriting") as gallery:
        for trial in trials:
            channels = "".join(
                c for c in CHANNEL_SETS[gallery.embed(trial.enrolment).variant] if c in channels or c in "xy"
            )
        variant = next(index for index, known in enumerate(CHANNEL_SETS) if known == channels)

        def embedded(samples: list[Sample]) -> Evidence:
            return gallery.embed([_keeping(sample, channels) for sample in samples])

        enrolled, probes = _enrol(gallery, trials, embedded)
        if len(enrolled) < 2 or not probes:
            raise BadInput("too_few_writers", "fewer than two writers have enough distinct characters")
        truth = np.array([writer for writer, _ in probes])
        scores = (
            np.array([p.vector(variant) for _, p in probes])
            @ np.array([e.vector(variant) for e in enrolled]).T
        )
        plain = Outcome(scores, truth, gallery.describe().calibration.thresholds[variant][0])
        outcome = checked_in_private(gallery, [probe for _, probe in probes], plain, progress)
    return WriterEvaluation(
        **dict(rates_of(outcome, det_plot)),
        writers=len(enrolled),
        skipped_seen_writers=skipped,
        channels=channels,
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
