"""Measuring speaker verification by each method, in plaintext and through a running cluster."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from inkveil.errors import BadInput
from inkveil.sdk.client import Client
from inkveil.sdk.embedding import Voice
from inkveil.sdk.matching_trials import (
    Outcome,
    Progress,
    Rates,
    checked_in_private,
    rates_of,
    temporary_gallery,
)
from inkveil.voice.trials import SpeakerTrial, find_speakers, plan_trials
from inkveil.wire.gallery_settings import Settings

Method = Callable[[Client | None, Sequence[SpeakerTrial], Progress], Outcome]
"""Scores every trial's probes, in order, against every trial's speaker. Without a client it is plaintext alone."""


class SpeakerEvaluation(BaseModel):
    speakers: int
    across_sessions: bool
    insufficient: int
    methods: dict[str, Rates]


def template(client: Client | None, trials: Sequence[SpeakerTrial], progress: Progress) -> Outcome:
    calibration = Voice.calibration(Settings(modality="voice"))
    enrolments = [Voice(trial.enrolment, calibration.dimensions) for trial in trials]
    probes = [Voice([probe], calibration.dimensions) for trial in trials for probe in trial.probes]
    plain = Outcome(
        np.array([p.vector(0) for p in probes]) @ np.array([e.vector(0) for e in enrolments]).T,
        np.arange(len(trials)).repeat([len(trial.probes) for trial in trials]),
        calibration.thresholds[0][0],
    )
    if client is None:
        return plain
    with temporary_gallery(client, "voice") as gallery:
        for number, enrolment in enumerate(enrolments):
            gallery.enroll(str(number), enrolment)
        return checked_in_private(gallery, probes, plain, progress)


METHODS: dict[str, Method] = {"template": template}


def evaluate_speakers(
    client: Client | None,
    data: Sequence[Path],
    det_plot: Path,
    methods: Sequence[str] = ("template",),
    probes_per_speaker: int = 10,
    progress: Progress = lambda done, total: None,
) -> SpeakerEvaluation:
    """All methods get the same trials. With several, each plot's name ends in its method's."""
    if unknown := [name for name in methods if name not in METHODS]:
        raise BadInput("invalid_request", f"there is no method {unknown[0]}; there are: {', '.join(METHODS)}")
    trials, across_sessions, insufficient = plan_trials(find_speakers(data), probes_per_speaker)
    if len(trials) < 2 or not any(trial.probes for trial in trials):
        needed = "two speakers with 15 seconds of speech in one session, and a further clip as a probe"
        raise BadInput("too_few_speakers", f"this needs {needed}; {len(trials)} could be enrolled")
    rates = {}
    for name in methods:
        plot = det_plot.with_stem(f"{det_plot.stem}-{name}") if len(methods) > 1 else det_plot
        rates[name] = rates_of(METHODS[name](client, trials, progress), plot)
    return SpeakerEvaluation(
        speakers=len(trials), across_sessions=across_sessions, insufficient=insufficient, methods=rates
    )
