"""Trains the bundled recognisers: one trunk on all 62 symbols, then a copy tuned to each alphabet."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from inkveil.errors import BadInput
from inkveil.ink.datasets.split import is_held_out
from inkveil.lab.corpus import ALPHABETS, SYMBOLS, Corpus, classes_of
from inkveil.lab.export import export
from inkveil.lab.fit import best_temperature, fit, same_case, score, smoothed_loss
from inkveil.lab.network import Network
from inkveil.lab.preparation import prepare
from inkveil.lab.progress import Progress

EPOCHS = 60

_SEED = 0
_TRUNK_RATE, _TUNING_RATE = 5e-3, 5e-4
_TUNING_SHARE = 0.1


def train_recognizers(
    data: Sequence[Path],
    out: Path,
    names: Sequence[str],
    epochs: int | None,
    progress: Progress,
) -> dict[str, dict[str, float]]:
    """Write `out/NAME.onnx` for each name, and return its accuracy on the held-out writers."""
    if not names or not set(names) <= set(ALPHABETS):
        raise BadInput("unknown_model", f"name one or more of {', '.join(ALPHABETS)}, not {list(names)}")
    epochs = prepare(out, epochs, EPOCHS)
    corpus = Corpus.read(data)
    classes = {name: classes_of(ALPHABETS[name]) for name in names}
    splits = {name: _split(name, corpus.narrowed(classes[name])) for name in names}

    torch.manual_seed(_SEED)
    trunk = Network(len(SYMBOLS))
    for epoch in fit(
        trunk, corpus.split()[0], _trunk_loss, epochs, _TRUNK_RATE, np.random.default_rng(_SEED)
    ):
        progress("trunk", epoch, epochs)

    accuracies, seen = {}, [writer for writer in set(corpus.writers) if not is_held_out(writer)]
    tuning_epochs = math.ceil(epochs * _TUNING_SHARE)
    for name, (training, validation, test) in splits.items():
        torch.manual_seed(_SEED)  # so that a model does not depend on which others were asked for
        network, rng = trunk.narrowed(classes[name]), np.random.default_rng(_SEED + 1)
        for epoch in fit(network, training, smoothed_loss, tuning_epochs, _TUNING_RATE, rng):
            progress(name, epoch, tuning_epochs)
        temperature = best_temperature(score(network, validation), torch.from_numpy(validation.targets))
        export(network, ALPHABETS[name], temperature, seen, out / f"{name}.onnx")
        accuracies[name] = {"validation": _accuracy(network, validation), "test": _accuracy(network, test)}
    return accuracies


def _split(name: str, corpus: Corpus) -> tuple[Corpus, Corpus, Corpus]:
    parts = corpus.split()
    for role, part in zip(("training", "validation", "test"), parts, strict=True):
        if not part:
            writers = len(set(corpus.writers))
            cause = f"{name} has samples by {writers} writers, and none of them falls in the {role} split"
            raise BadInput("too_few_writers", f"{cause}; add data by more writers")
    return parts


def _trunk_loss(scores: Tensor, targets: Tensor) -> Tensor:
    """Mostly the loss within the target's own alphabet: shape alone cannot tell 0, O and o apart."""
    return smoothed_loss(scores, targets, same_case(targets)) + 0.3 * smoothed_loss(scores, targets)


def _accuracy(network: Network, corpus: Corpus) -> float:
    return float(np.mean(score(network, corpus).argmax(1).numpy() == corpus.targets))
