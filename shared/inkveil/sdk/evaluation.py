"""Measuring a model through a running cluster, beside the same model in the clear."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from pydantic import BaseModel

from inkveil import bundled
from inkveil.bundled.training_writers import writer_mark
from inkveil.errors import BadInput
from inkveil.ink.sample import Sample
from inkveil.sdk.client import Client
from inkveil.sdk.inputs import max_rows, sample_rows
from inkveil.sdk.model_file import load_model, metadata
from inkveil.sdk.plaintext import Plaintext, winners
from inkveil.statistics import Rate
from inkveil.wire.messages import Cost

BATCH = 128


class Evaluation(BaseModel):
    model: str
    version: int
    samples: int
    writers: int
    skipped_seen_writers: int
    """Samples by writers that the model was trained or tuned on."""
    skipped_other_labels: int
    accuracy: float
    accuracy_interval: tuple[float, float]
    plaintext_accuracy: float | None
    agreement: float | None
    """The share of samples with the same label in private and in the clear."""
    cost: Cost


def evaluate(
    client: Client,
    name: str,
    data: Sequence[Sample],
    reference: Path | None = None,
    include_seen: bool = False,
    limit: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Evaluation:
    """`reference` is the model's ONNX file, which only its owner has unless it is bundled."""
    model = client.model(name)
    reference = reference or (bundled.model_path(name) if model.bundled else None)
    source = load_model(reference) if reference else None
    seen = set(json.loads(metadata(source, "writers") or "[]")) if source and not include_seen else set()
    labels = model.labels or tuple(map(str, range(model.classes or 0)))
    known = set(labels)
    labelled = [sample for sample in data if sample.label in known]
    unseen = [sample for sample in labelled if writer_mark(sample.writer or "") not in seen]
    if not unseen:
        cause = (
            "is by a writer that it was trained on (see --include-seen)"
            if labelled
            else "has a label that it lacks"
        )
        raise BadInput("no_samples", f"nothing to measure {name} on: each of the {len(data)} samples {cause}")
    count = min(limit or len(unseen), len(unseen))
    samples = [unseen[i * len(unseen) // count] for i in range(count)]

    plaintext = Plaintext(source) if source else None
    private: list[str] = []
    clear: list[str] = []
    cost, size = Cost(), min(BATCH, max_rows(model))
    for start in range(0, count, size):
        batch = samples[start : start + size]
        answer = client.recognize(name, batch, alternatives=0, version=model.version)
        private += [result.label for result in answer.results]
        cost += answer.cost
        found = winners(plaintext.run(sample_rows(model, batch)), model.classes) if plaintext else None
        clear += [] if found is None else [labels[index] for index in found]
        progress(len(private), count)

    def matching(first: Sequence[str | None], second: Sequence[str | None]) -> Rate:
        return Rate(sum(a == b for a, b in zip(first, second, strict=True)), count)

    truth = [sample.label for sample in samples]
    return Evaluation(
        model=name,
        version=model.version,
        samples=count,
        writers=len({sample.writer for sample in samples}),
        skipped_seen_writers=len(labelled) - len(unseen),
        skipped_other_labels=len(data) - len(labelled),
        accuracy=matching(private, truth).value,
        accuracy_interval=matching(private, truth).interval,
        plaintext_accuracy=matching(clear, truth).value if clear else None,
        agreement=matching(private, clear).value if clear else None,
        cost=cost,
    )
