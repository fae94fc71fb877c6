"""Measuring the `trained` method: a model for each speaker, trained on shares beside its plaintext twin."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from inkveil.biometrics.det_plot import plot_det
from inkveil.biometrics.metrics import checked, equal_error_rate
from inkveil.lab import twin
from inkveil.lab.progress import Progress, silent
from inkveil.mpc.learning.catalog import SPECTROGRAM
from inkveil.mpc.ring import Floats
from inkveil.sdk.client import Client
from inkveil.sdk.gallery import Gallery
from inkveil.sdk.matching_trials import temporary_gallery
from inkveil.sdk.speaker_split import Speaker, Split, clip_count
from inkveil.sdk.training import TrainRequest, recipe_of
from inkveil.sdk.windows import VoiceWindows
from inkveil.wire.messages import Cost

SEED = 0


class SpeakerResult(BaseModel):
    """Accuracies are balanced: the mean of the share of own probes accepted and that of impostors rejected."""

    speaker: str
    clips: int
    probes: int
    private_accuracy: float | None
    twin_accuracy: float


class NetworkResult(BaseModel):
    network: str
    epochs: int | None
    speakers: list[SpeakerResult]
    private_accuracy: float | None
    twin_accuracy: float
    decisions: int
    agreement: float | None
    twin_eer: float
    """Like the plot, from the twin's scores, since the servers open none."""
    det_plot: Path
    training_cost: Cost
    verifying_cost: Cost


def evaluate_networks(
    client: Client | None,
    split: Split,
    networks: Sequence[str],
    det_plot: Path,
    epochs: int | None = None,
    progress: Progress = silent,
) -> Iterator[NetworkResult]:
    """Each result as it comes; its plot's name ends in the network's. Without a client it is the twins alone."""
    requests = [TrainRequest(network=name, epochs=epochs, seed=SEED) for name in networks]
    recipes = [recipe_of("voice", SPECTROGRAM, request) for request in requests]
    impostors = _windows(split.impostors)
    with temporary_gallery(client, "voice", "trained") if client else nullcontext() as gallery:
        if gallery:
            _enrol(gallery, split)
        for name, request, recipe in zip(networks, requests, recipes, strict=True):
            scores, accepts, training, verifying = [], [], Cost(), Cost()
            for number, speaker in enumerate(split.speakers):
                progress(name, number, len(split.speakers))
                model = twin.train_against(recipe, impostors, _windows(speaker.enrolment))
                scores.append(np.array([[model.scores(r.windows).mean() for r in t] for t in speaker.trials]))
                if client and gallery:
                    training += client.wait(gallery.train(**dict(request) | {"subject": str(number)})).cost
                    decided, cost = _verify(gallery, str(number), speaker)
                    accepts.append(decided)
                    verifying += cost
            table, plot = np.concatenate(scores), det_plot.with_stem(f"{det_plot.stem}-{name}")
            own = np.zeros(len(table), np.intp)
            plot_det(table, own, 0, plot, f"Twin of {name}")
            yield NetworkResult(
                network=name,
                epochs=recipe.epochs,
                speakers=[
                    SpeakerResult(
                        speaker=speaker.name,
                        clips=clip_count(speaker.enrolment),
                        probes=len(speaker.trials),
                        private_accuracy=balanced_accuracy(accepts[number]) if accepts else None,
                        twin_accuracy=balanced_accuracy(scores[number] >= 0),
                    )
                    for number, speaker in enumerate(split.speakers)
                ],
                private_accuracy=balanced_accuracy(np.concatenate(accepts)) if accepts else None,
                twin_accuracy=balanced_accuracy(table >= 0),
                decisions=table.size,
                agreement=np.mean(np.concatenate(accepts) == (table >= 0)) if accepts else None,
                twin_eer=equal_error_rate(*checked(table, own).curve()),
                det_plot=plot,
                training_cost=training,
                verifying_cost=verifying,
            )


def balanced_accuracy(accepts: ArrayLike) -> float:
    """The first column is of the speakers' own probes."""
    table = np.asarray(accepts)
    return float(table[:, 0].mean() + 1 - table[:, 1:].mean()) / 2


def _windows(recordings: Sequence[VoiceWindows]) -> Floats:
    return np.concatenate([recording.windows for recording in recordings])


def _enrol(gallery: Gallery, split: Split) -> None:
    """A call for each recording, so that a server reads only the impostors that it draws."""
    for recording in split.impostors:
        gallery.add_impostors(recording)
    for number, speaker in enumerate(split.speakers):
        for recording in speaker.enrolment:
            gallery.enroll(str(number), recording)


def _verify(gallery: Gallery, subject: str, speaker: Speaker) -> tuple[list[list[bool]], Cost]:
    answers = []
    for trial in speaker.trials:
        answers.append([gallery.verify(subject, recording) for recording in trial])
        gallery.unlock(subject)
    cost = sum((answer.cost for row in answers for answer in row), Cost())
    return [[answer.decision == "accept" for answer in row] for row in answers], cost
