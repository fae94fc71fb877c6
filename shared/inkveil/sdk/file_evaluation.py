"""Measuring the files that `inkveil train` writes: in the clear, and published to a cluster."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from inkveil.errors import BadInput
from inkveil.ink.sample import Sample
from inkveil.sdk import evaluation
from inkveil.sdk.client import Client
from inkveil.sdk.owner import Owner
from inkveil.sdk.plaintext import Recognizer
from inkveil.statistics import Rate
from inkveil.wire.messages import Cost

THESIS_SHAPE = (13, 104)
THESIS = {
    "fcn": Cost(rounds=31, bytes=29_800_000, ms=35),
    "inceptiontime": Cost(rounds=579, bytes=972_720_000, ms=2571),
    "rescnn": Cost(rounds=62, bytes=39_200_000, ms=56),
    "resnet": Cost(rounds=112, bytes=56_100_000, ms=108),
}
"""Gold's table 3.2: one prediction by two CrypTen parties, on 80 cores."""

_TIMED_REQUESTS = 5


class Private(BaseModel):
    accuracy: float
    agreement: float | None
    """The share of samples with the same label as in the clear."""
    cost: Cost
    """Of a request with one sample: the median of five."""
    thesis: Cost | None


class FileEvaluation(BaseModel):
    file: Path
    samples: int
    skipped_seen: int
    skipped_other_labels: int
    plaintext_accuracy: float
    accuracy_interval: tuple[float, float]
    private: Private | None = None


def model_files(path: Path) -> list[Path]:
    files = sorted(path.glob("*.onnx")) if path.is_dir() else [path]
    if not files:
        hint = "".join(f"; try {file.parent}" for file in sorted(path.glob("*/*.onnx"))[:1])
        raise BadInput("no_models", f"{path} holds no ONNX file{hint}")
    return files


def evaluate_file(
    model: Recognizer,
    data: Sequence[Sample],
    cluster: Path | None,
    include_seen: bool = False,
    limit: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> FileEvaluation:
    """`cluster` is the folder of one that may be published to."""
    chosen = evaluation.choose_samples(str(model.path), model.source, model.labels, data, include_seen, limit)
    found = []
    for start in range(0, len(chosen.samples), evaluation.BATCH):
        batch = [
            model.signal(sample, "a sample") for sample in chosen.samples[start : start + evaluation.BATCH]
        ]
        found += [model.labels[best] for best in model.probabilities(np.array(batch)).argmax(1)]
    right = Rate(sum(a == b for a, b in zip(found, chosen.truth, strict=True)), len(found))
    return FileEvaluation(
        file=model.path,
        samples=len(found),
        skipped_seen=chosen.skipped_seen,
        skipped_other_labels=chosen.skipped_other_labels,
        plaintext_accuracy=right.value,
        accuracy_interval=right.interval,
        private=_privately(model, chosen.samples, cluster, progress) if cluster else None,
    )


def _privately(
    model: Recognizer, samples: list[Sample], cluster: Path, progress: Callable[[int, int], None]
) -> Private:
    with Owner.open(cluster) as owner, Client.open(cluster) as client:
        published = owner.publish("measured", model.path).model
        found = evaluation.evaluate(
            client, published.name, samples, model.path, include_seen=True, progress=progress
        )
        costs = [client.recognize(published.name, samples[:1]).cost for _ in range(_TIMED_REQUESTS)]
    return Private(
        accuracy=found.accuracy,
        agreement=found.agreement,
        cost=sorted(costs, key=lambda cost: cost.ms)[len(costs) // 2],
        thesis=THESIS.get(model.path.stem) if published.input.shape == THESIS_SHAPE else None,
    )
