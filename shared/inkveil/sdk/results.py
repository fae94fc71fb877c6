"""What the SDK returns."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from inkveil.errors import BadInput
from inkveil.mpc.graph.outputs import Outputs
from inkveil.softmax import softmax
from inkveil.wire.cluster import is_none
from inkveil.wire.messages import Cost, Model, SubjectState


class Inference(NamedTuple):
    outputs: Outputs
    model: Model
    cost: Cost


class Candidate(BaseModel):
    label: str
    confidence: float


class Labelled(BaseModel):
    label: str
    candidates: list[Candidate]


class Character(Labelled):
    strokes: list[int]
    """Their places among the sample's strokes that have points."""


class Result(Labelled):
    text: str | None = Field(None, exclude_if=is_none)
    characters: list[Character] | None = Field(None, exclude_if=is_none)
    """With `text`, for a sample that was split."""
    file: str | None = Field(None, exclude_if=is_none)


class Share(BaseModel):
    """The first input as the model takes it, beside the share of it that was sealed to compute-0."""

    shape: tuple[int, ...]
    values: list[float]
    words: list[str]
    """In decimal, as JSON's numbers cannot hold 64 bits."""


class Classification(BaseModel):
    results: list[Result]


class Recognition(Classification):
    cost: Cost
    model: str
    version: int
    share: Share | None = Field(None, exclude_if=is_none)


def check_classifier(model: Model) -> None:
    if model.classes is None:
        raise BadInput(
            "not_a_classifier", f"{model.name} does not rank one list of classes; use /v2 or `infer`"
        )


def ranked_results(model: Model, outputs: Outputs, alternatives: int, views: int = 1) -> list[Result]:
    """Labels from whatever the model reveals: scores, probabilities, a ranking or the winner alone."""
    labels = model.labels or [str(index) for index in range(model.classes or 0)]
    flat = {o.kind: outputs[o.name].reshape(-1, o.size) for o in reversed(model.outputs_for(views))}
    order, confidences = flat.get("indices"), flat.get("probabilities")
    if order is not None and confidences is not None and order.shape == confidences.shape:
        return _results(labels, order, confidences[:, :alternatives])
    if confidences is not None and confidences.shape[1] == len(labels):
        return most_probable(labels, confidences, alternatives)
    if order is None and (scores := flat.get("scores")) is not None and scores.shape[1] == len(labels):
        return most_probable(labels, softmax(scores), alternatives)
    if order is None:
        raise BadInput("not_a_classifier", f"{model.name} reveals no class; use /v2 or `infer`")
    return _results(labels, order, np.empty((len(order), 0)))


def most_probable(labels: Sequence[str], probabilities: NDArray[Any], alternatives: int) -> list[Result]:
    order = np.argsort(-probabilities, 1, kind="stable")[:, : max(1, alternatives)]
    return _results(labels, order, np.take_along_axis(probabilities, order[:, :alternatives], 1))


def _results(labels: Sequence[str], order: NDArray[Any], confidences: NDArray[Any]) -> list[Result]:
    rounded = confidences.astype(np.float64).clip(0, 1).round(5).tolist()
    return [
        Result(
            label=labels[indices[0]],
            candidates=[Candidate(label=labels[i], confidence=c) for i, c in zip(indices, row, strict=False)],
        )
        for indices, row in zip(order.tolist(), rounded, strict=True)
    ]


Decision = Literal["accept", "reject", "insufficient"]


class Identification(BaseModel):
    decision: Decision
    subject: str | None = None
    cost: Cost = Cost()


class Verification(BaseModel):
    decision: Decision
    token: str | None = None
    cost: Cost = Cost()


class Enrollment(SubjectState):
    cost: Cost


class SubjectStatus(SubjectState):
    failures: int
    """Failed attempts since the last accept, as the gateway counts them."""
    locked: bool
