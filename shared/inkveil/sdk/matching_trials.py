"""What the evaluations of writers and of speakers share: rates, and checking a cluster against plaintext."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from inkveil.biometrics.det_plot import plot_det
from inkveil.biometrics.metrics import Estimate, summarize
from inkveil.ink.traces import Indices, Reals
from inkveil.sdk.client import Client
from inkveil.sdk.embedding import Evidence
from inkveil.sdk.gallery import Gallery
from inkveil.wire.gallery_settings import Method, Modality
from inkveil.wire.messages import Cost

IMPOSTORS = 19
"""Each probe is verified in private against its own subject and at most this many others."""

Progress = Callable[[int, int], None]


class Interval(BaseModel):
    """A rate and its 95 % interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, estimate: Estimate) -> Interval:
        return cls(**estimate._asdict())


class Outcome(NamedTuple):
    scores: Reals
    """In plaintext: a row for each probe, and a column for each subject."""
    truth: Indices
    """Each row's own column."""
    threshold: float
    agreed: Sequence[bool] = ()
    """For each private decision, whether plaintext made the same."""
    cost: Cost = Cost()


class Rates(BaseModel):
    """The rates come from plaintext scores, since the servers open none; `agreement` ties them to the cluster."""

    probes: int
    threshold: float
    top_1: Interval
    eer: Interval
    false_accepts: Interval
    false_rejects: Interval
    private_decisions: int
    agreement: float | None
    """The share of the private decisions that are those of plaintext."""
    det_plot: Path
    cost: Cost


def rates_of(outcome: Outcome, det_plot: Path) -> Rates:
    """It also draws the plot."""
    scores, truth, threshold, agreed, cost = outcome
    summary = summarize(scores, truth, threshold)
    plot_det(scores, truth, threshold, det_plot)
    return Rates(
        probes=len(scores),
        threshold=threshold,
        top_1=Interval.of(summary.top_1),
        eer=Interval.of(summary.eer),
        false_accepts=Interval.of(summary.false_accepts),
        false_rejects=Interval.of(summary.false_rejects),
        private_decisions=len(agreed),
        agreement=sum(agreed) / len(agreed) if agreed else None,
        det_plot=det_plot,
        cost=cost,
    )


@contextmanager
def temporary_gallery(client: Client, modality: Modality, method: Method | None = None) -> Iterator[Gallery]:
    gallery = client.gallery(f"evaluation-{secrets.token_hex(6)}")
    gallery.create(modality, method=method, closed_set=method != "trained", probes_per_hour=10**9)
    try:
        yield gallery
    finally:
        gallery.delete()


def checked_in_private(
    gallery: Gallery, probes: Sequence[Evidence], plain: Outcome, progress: Progress
) -> Outcome:
    """The gallery's subjects are named by their columns."""
    agreed, cost, subjects = [], Cost(), plain.scores.shape[1]
    for row, (probe, scores, own) in enumerate(zip(probes, plain.scores, plain.truth, strict=True)):
        named = gallery.identify(probe)
        agreed.append(named.subject == str(scores.argmax()))
        cost += named.cost
        # The others are taken in rotation, so that a subject's probes do not all meet the same ones.
        offsets = [1 + (step + row) % (subjects - 1) for step in range(1, min(subjects, 1 + IMPOSTORS))]
        for offset in (0, *offsets):
            claimed = (own + offset) % subjects
            verified = gallery.verify(str(claimed), probe)
            if verified.decision != "accept":
                gallery.unlock(str(claimed))
            agreed.append((verified.decision == "accept") == bool(scores[claimed] >= plain.threshold))
            cost += verified.cost
        progress(row + 1, len(probes))
    return plain._replace(agreed=agreed, cost=cost)
