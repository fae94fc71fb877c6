"""What the SDK returns."""

from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from inkveil.errors import BadInput
from inkveil.mpc.graph.outputs import Outputs
from inkveil.wire.messages import Cost, Model, SubjectState


class Inference(NamedTuple):
    outputs: Outputs
    model: Model
    cost: Cost


class Candidate(BaseModel):
    label: str
    confidence: float


class Result(BaseModel):
    label: str
    candidates: list[Candidate]


class Recognition(BaseModel):
    results: list[Result]
    cost: Cost
    model: str
    version: int


def check_classifier(model: Model) -> None:
    if model.classes is None:
        raise BadInput(
            "not_a_classifier", f"{model.name} does not rank one list of classes; use /v2 or `infer`"
        )


def ranked_results(model: Model, outputs: Outputs, alternatives: int) -> list[Result]:
    """Labels from whatever the model reveals: scores, probabilities, a ranking or the winner alone."""
    flat = {output.kind: outputs[output.name].reshape(-1, output.size) for output in reversed(model.outputs)}
    confidences = flat.get("probabilities")
    if confidences is None and "scores" in flat and flat["scores"].shape[1] == model.classes:
        powers = np.exp(flat["scores"] - flat["scores"].max(1, keepdims=True))
        confidences = powers / powers.sum(1, keepdims=True)
    if (
        confidences is not None
        and confidences.shape[1] == model.classes
        and model.reveal == "scores"
        and ("indices" not in flat or flat["indices"].shape != confidences.shape)
    ):
        order = np.argsort(-confidences, 1, kind="stable")
        confidences = np.take_along_axis(confidences, order, 1)
    elif "indices" in flat:
        order = flat["indices"]
    else:
        raise BadInput("not_a_classifier", f"{model.name} reveals no class; use /v2 or `infer`")
    shown = np.empty((len(order), 0)) if confidences is None else confidences[:, :alternatives].clip(0, 1)

    def label(index: int) -> str:
        return model.labels[index] if model.labels else str(index)

    return [
        Result(
            label=label(indices[0]),
            candidates=[
                Candidate(label=label(i), confidence=round(c, 5)) for i, c in zip(indices, row, strict=False)
            ],
        )
        for indices, row in zip(order[:, : max(1, alternatives)].tolist(), shown.tolist(), strict=True)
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
