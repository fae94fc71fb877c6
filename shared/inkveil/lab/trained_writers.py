"""Measuring a trained gallery of writers, as an app would use it, beside its plaintext twin."""

import secrets
import time
from collections.abc import Iterator, Sequence
from typing import Any

import httpx
import numpy as np
from pydantic import BaseModel

from inkveil.biometrics.random_split import random_split
from inkveil.errors import BadInput, Problem, validated
from inkveil.ink.sample import Sample
from inkveil.lab import twin
from inkveil.lab.progress import Progress, silent
from inkveil.sdk.connection import POLL_SECONDS
from inkveil.sdk.training import TrainRequest, recipe_of
from inkveil.sdk.windows import WINDOWS
from inkveil.statistics import Rate
from inkveil.wire.gallery_settings import Settings
from inkveil.wire.messages import Cost, JobState
from inkveil.wire.recipes import plan_for

_CALL_SAMPLES = 200


class TrainedEvaluation(BaseModel):
    modality: str
    gravity_removed: bool
    writers: int
    windows: int
    """That were enrolled."""
    probes: int
    """A sample each."""
    left_out: int
    """Test samples that make no window, or whose writer has too few to enrol."""
    steps: int
    accuracy: float
    accuracy_interval: tuple[float, float]
    twin_accuracy: float
    agreement: float
    training_cost: Cost
    identifying_cost: Cost
    """Of all probes."""


def evaluate_gallery(
    http: httpx.Client,
    samples: Sequence[Sample],
    request: TrainRequest,
    remove_gravity: bool = False,
    progress: Progress = silent,
) -> TrainedEvaluation:
    """`http` reaches a client service. The request's seed splits the samples and starts both trainings."""
    request = request.model_copy(update={"seed": request.seed or 0})
    settings = _settings(samples[0], remove_gravity)
    kind = WINDOWS[settings.modality]
    recipe = recipe_of(settings.modality, kind.calibration(settings).window or (), request)
    train, test = ([samples[row] for row in rows] for rows in random_split(len(samples), request.seed or 0))

    # The servers order examples by subject and then by call, and the twin must have that order.
    calls, windows = dict[str | None, list[Sequence[Sample]]](), []
    for writer in sorted({sample.writer for sample in train}, key=str):
        own = [(call, kind(call, settings).windows) for call in _calls(train, writer)]
        if sum(len(found) for _, found in own) >= kind.needed:
            calls[writer] = [call for call, found in own if len(found)]
            windows.append(np.concatenate([found for _, found in own if len(found)]))
    labels = {writer: label for label, writer in enumerate(calls)}
    cut = [(sample, kind([sample], settings).windows) for sample in test if sample.writer in labels]
    probes = [(sample, found) for sample, found in cut if len(found)]
    if len(labels) < 2 or not probes:
        detail = f"it takes two writers with {kind.needed} windows each to enrol, and more to test"
        raise BadInput("too_few_samples", detail)

    url = f"/v1/galleries/evaluation-{secrets.token_hex(6)}"
    _ask(http, "PUT", url, settings.model_dump(mode="json"))
    try:
        for writer, label in labels.items():
            progress("enrolling", label, len(labels))
            for call in calls[writer]:
                _ask(http, "POST", f"{url}/subjects/{label}/enrollments", _body(call))
        job = _train(http, url, request, progress)
        answers = []
        for number, (sample, _) in enumerate(probes):
            progress("identifying", number, len(probes))
            answers.append(_ask(http, "POST", f"{url}/identify", _body([sample])))
    finally:
        http.delete(url)

    progress("training the twin", 0, 1)
    counts = [len(own) for own in windows]
    plan = plan_for(recipe, counts, against_impostors=False)
    model = twin.train(plan, np.concatenate(windows), plan.examples(counts, recipe.seed)[0], recipe.seed)
    plain = np.array([model.scores(found).sum(0).argmax() for _, found in probes])
    private = np.array([int(answer["subject"]) for answer in answers])
    truth = np.array([labels[sample.writer] for sample, _ in probes])
    right = Rate(int(np.sum(private == truth)), len(truth))
    return TrainedEvaluation(
        modality=settings.modality,
        gravity_removed=remove_gravity,
        writers=len(labels),
        windows=sum(counts),
        probes=len(probes),
        left_out=len(test) - len(probes),
        steps=plan.steps,
        accuracy=right.value,
        accuracy_interval=right.interval,
        twin_accuracy=np.mean(plain == truth),
        agreement=np.mean(plain == private),
        training_cost=job.cost,
        identifying_cost=sum((Cost(**answer["cost"]) for answer in answers), Cost()),
    )


def _settings(first: Sample, remove_gravity: bool) -> Settings:
    chosen: dict[str, Any] = {"modality": "handwriting"}
    if first.series:
        channels = first.channels and [name[:32] for name in first.channels]
        chosen = {"modality": "motion", "channels": channels, "dimensions": len(first.series[0])}
    return validated(
        Settings, **chosen, method="trained", remove_gravity=remove_gravity, probes_per_hour=10**9
    )


def _calls(samples: Sequence[Sample], writer: str | None) -> Iterator[Sequence[Sample]]:
    own = [sample for sample in samples if sample.writer == writer]
    return (own[start : start + _CALL_SAMPLES] for start in range(0, len(own), _CALL_SAMPLES))


def _body(samples: Sequence[Sample]) -> dict[str, Any]:
    return {"samples": [s.model_dump(exclude={"label", "writer"}, exclude_none=True) for s in samples]}


def _train(http: httpx.Client, url: str, request: TrainRequest, progress: Progress) -> JobState:
    started = _ask(http, "POST", f"{url}/train", request.model_dump(mode="json", exclude_defaults=True))
    while (job := JobState(**_ask(http, "GET", f"/v1/jobs/{started['job']}"))).state != "done":
        if job.error:
            raise job.error.error()
        if job.state == "cancelled":
            raise BadInput("cancelled", f"the job {job.id} was cancelled")
        progress("training", round(1000 * job.progress), 1000)
        time.sleep(POLL_SECONDS)
    return job


def _ask(http: httpx.Client, method: str, url: str, body: Any = None) -> Any:
    answer = http.request(method, url, json=body)
    if not answer.is_success:
        raise Problem.model_validate_json(answer.content).error()
    return answer.json()
