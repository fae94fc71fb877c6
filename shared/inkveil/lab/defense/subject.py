"""What an evaluation attacks: a bundled or a user's model, and the samples chosen for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from inkveil import bundled
from inkveil.defense.classifier import classifier_path, runtime
from inkveil.defense.series import XY, ink_series
from inkveil.defense.transforms import Series
from inkveil.errors import BadInput, NotFound
from inkveil.ink.features import FEATURES, ink_features
from inkveil.ink.sample import Sample
from inkveil.lab.defense.graph import Graph
from inkveil.lab.defense.split import SEEN_FILE, ink_marks
from inkveil.lab.defense.victim import Victim
from inkveil.sdk.lists import parse_list
from inkveil.sdk.model_file import check_labels, load_model, metadata

Input = Literal["ink", "ink features", "series"]

# Far beyond any sensor, and low enough that squares and sums stay finite in float32.
_LARGEST = 1e12


class Choice(NamedTuple):
    samples: list[Sample]
    skipped_seen: int
    skipped_other_labels: int


@dataclass(frozen=True)
class Subject:
    name: str
    labels: Sequence[str]
    input: Input
    plain: Victim
    hardened: Victim | None
    """Only the bundled models have one."""
    choice: Choice
    clean: Tensor

    @property
    def targets(self) -> Tensor:
        return torch.tensor([self.labels.index(sample.label) for sample in self.choice.samples])


def load_subject(
    model: str, data: Sequence[Sample], limit: int, include_seen: bool, labels: Sequence[str] | None
) -> Subject:
    if model in bundled.NAMES:
        if labels is not None:
            raise BadInput("invalid_labels", f"{model} is bundled, and has its own labels")
        return _bundled(model, data, limit, include_seen)
    if not Path(model).is_file():
        raise NotFound("unknown_model", f"{model!r} is neither a file nor one of {', '.join(bundled.NAMES)}")
    return _own(Path(model), data, limit, labels)


def _bundled(name: str, data: Sequence[Sample], limit: int, include_seen: bool) -> Subject:
    plain, hardened = (
        Victim(Graph(load_model(classifier_path(name, weights))), runtime(name, weights), takes_ink=True)
        for weights in ("plain", "hardened")
    )
    labels = runtime(name, "plain").labels
    seen = np.isin(
        ink_marks(ink_series(name, data)), np.load(classifier_path(name, "plain").parent / SEEN_FILE)
    )
    choice = _choose(name, data, labels, (seen & (not include_seen)).tolist(), limit)
    return Subject(
        name, labels, "ink", plain, hardened, choice, torch.from_numpy(ink_series(name, choice.samples))
    )


def _own(path: Path, data: Sequence[Sample], limit: int, labels: Sequence[str] | None) -> Subject:
    source = load_model(path)
    graph = Graph(source)
    if labels is None and (embedded := metadata(source, "labels")):
        labels = parse_list(embedded, "the model's inkveil.labels")
    labels = [str(index) for index in range(graph.classes)] if labels is None else labels
    check_labels(labels, graph.classes)
    choice = _choose(path.name, data, labels, [False] * len(data), limit)

    kind: Input = "series"
    if metadata(source, "features") == FEATURES:
        kind = "ink features"
    elif graph.channels == XY and choice.samples[0].strokes:
        kind = "ink"
    # Every sample is checked, so that an error gives its place in the data.
    for index, sample in enumerate(data):
        _check(sample, f"samples[{index}]", path.name, graph, kind)
    clean = _rows(path.name, choice.samples, graph, kind)
    if kind == "ink features" and clean.shape[1:] != (graph.channels, graph.steps):
        raise BadInput(
            "unsupported_model", f"{path.name} names the features {FEATURES}, but has another shape"
        )
    if not np.isfinite(graph.scores(clean[:1, : graph.channels])).all():
        raise BadInput("invalid_model", f"{path.name} gives a score that is a NaN or an infinity")
    scale = 1.0 if kind != "series" else float(np.ptp(clean, axis=2).max(1).mean() / 2) or 1.0
    victim = Victim(graph, graph, kind == "ink", scale)
    return Subject(path.name, labels, kind, victim, None, choice, torch.from_numpy(clean))


def _check(sample: Sample, place: str, name: str, graph: Graph, kind: Input) -> None:
    wanted = f"a series of {graph.steps} rows of {graph.channels}"
    if kind != "series":
        if sample.strokes is None:
            raise BadInput("wrong_kind", f"{place} has no strokes, but {name} takes strokes")
    elif sample.series is None:
        raise BadInput("wrong_kind", f"{place} has no series, but {name} takes {wanted}")
    elif (found := (len(sample.series), len(sample.series[0]))) != (graph.steps, graph.channels):
        raise BadInput(
            "wrong_shape", f"{place} is a series of {found[0]} rows of {found[1]}, but {name} takes {wanted}"
        )
    elif np.abs(sample.series).max() > _LARGEST:
        raise BadInput("value_out_of_range", f"{place} holds a value beyond ±{_LARGEST:g}")


def _rows(name: str, samples: Sequence[Sample], graph: Graph, kind: Input) -> Series:
    if kind == "ink":
        return ink_series(name, samples, graph.steps)
    rows = [ink_features(each.strokes) if each.strokes else np.array(each.series).T for each in samples]
    return np.array(rows, np.float32)


def _choose(name: str, data: Sequence[Sample], labels: Sequence[str], seen: list[bool], limit: int) -> Choice:
    """A seeded random choice, since data sets come sorted by writer and label."""
    known = set(labels)
    labelled = [index for index, sample in enumerate(data) if sample.label in known]
    unseen = [index for index in labelled if not seen[index]]
    if not unseen:
        cause = "was in its training data (see --include-seen)" if labelled else "has a label that it lacks"
        raise BadInput("no_samples", f"nothing to attack {name} on: each of the {len(data)} samples {cause}")
    chosen = np.random.default_rng(0).permutation(unseen)[:limit].tolist()
    return Choice([data[index] for index in chosen], len(labelled) - len(unseen), len(data) - len(labelled))
