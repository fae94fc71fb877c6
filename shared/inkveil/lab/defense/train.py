"""Trains the bundled classifiers: for each alphabet the paper's CNN, and a hardened network from one trunk."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from inkveil.defense.kinds import Defense
from inkveil.defense.methods import defend
from inkveil.defense.runtime import Runtime
from inkveil.defense.series import trace_series
from inkveil.errors import BadInput
from inkveil.ink.datasets.split import is_held_out
from inkveil.lab.corpus import ALPHABETS, SYMBOLS, Corpus, classes_of
from inkveil.lab.defense.export import export
from inkveil.lab.defense.fitting import Hardening, fit_hardened, fit_plain
from inkveil.lab.defense.networks import LEAN, PAPER, Classifier
from inkveil.lab.defense.split import SEEN_FILE, in_random_test, ink_marks
from inkveil.lab.fit import same_case, smoothed_loss
from inkveil.lab.preparation import prepare
from inkveil.lab.progress import Progress

EPOCHS = 54

_SEED = 0
_PLAIN_ITERATIONS_AN_EPOCH = 40
# The trunk's rate falls only to where the tuning takes it up.
_TRUNK = Hardening(EPOCHS, rate=6e-3, augmented=0.85, strides=(0.8, 0.55, 0.35), decay=0.5)
_TUNING = Hardening(EPOCHS, rate=3e-3, augmented=0.6, strides=(0.7, 0.5, 0.35, 0.25))
# Epochs of tuning for each of the trunk's. An epoch of alnum takes as long as the other three together.
_TUNING_SHARES = {"digits": 0.7, "upper": 0.7, "lower": 0.9, "alnum": 0.14}


def train_classifiers(
    data: Sequence[Path], out: Path, epochs: int | None, progress: Progress
) -> dict[str, float]:
    """Write `NAME-plain.onnx`, `NAME-hardened.onnx` and the record of the ink seen into `out`.

    Returns each file's clean accuracy, as served, on the samples left out. `epochs` counts the trunk's,
    and every other stage grows with it.
    """
    epochs = prepare(out, epochs, EPOCHS)
    training, test = _split(Corpus.read(data))

    rng = _seeded()
    trunk = Classifier(LEAN, len(SYMBOLS))
    for epoch in fit_hardened(trunk, training, _trunk_loss, _TRUNK._replace(epochs=epochs), rng):
        progress("trunk", epoch, epochs)

    accuracies = {}
    iterations = epochs * _PLAIN_ITERATIONS_AN_EPOCH
    for name, labels in ALPHABETS.items():
        classes = classes_of(labels)
        own, own_test = training.narrowed(classes), test.narrowed(classes)

        stage, rng, network = f"{name}-hardened", _seeded(), trunk.narrowed(classes)
        tuning = _TUNING._replace(epochs=math.ceil(epochs * _TUNING_SHARES[name]))
        for epoch in fit_hardened(network, own, smoothed_loss, tuning, rng):
            progress(stage, epoch, tuning.epochs)
        accuracies[stage] = _finish(network, labels, out / f"{stage}.onnx", own_test, "tta")

        stage, rng, network = f"{name}-plain", _seeded(), Classifier(PAPER, len(classes))
        for iteration in fit_plain(network, own, iterations, rng):
            if iteration % _PLAIN_ITERATIONS_AN_EPOCH == 0:
                progress(stage, iteration, iterations)
        accuracies[stage] = _finish(network, labels, out / f"{stage}.onnx", own_test, "none")
    np.save(out / SEEN_FILE, np.unique(ink_marks(trace_series(training.traces))))
    return accuracies


def _split(corpus: Corpus) -> tuple[Corpus, Corpus]:
    """Leave out the test writers whole, and a random tenth of the others' ink."""
    left_out = in_random_test(ink_marks(trace_series(corpus.traces)))
    left_out |= np.array([is_held_out(writer) for writer in corpus.writers])
    training, test = corpus.take(np.flatnonzero(~left_out)), corpus.take(np.flatnonzero(left_out))
    for name, labels in ALPHABETS.items():
        for role, part in (("training", training), ("test", test)):
            if not np.isin(part.targets, classes_of(labels)).any():
                raise BadInput(
                    "too_few_samples", f"no sample for {name} falls in the {role} split; add more data"
                )
    return training, test


def _seeded() -> np.random.Generator:
    """Each stage starts afresh, so that a change to one leaves the others' weights as they were."""
    torch.manual_seed(_SEED)
    return np.random.default_rng(_SEED)


def _trunk_loss(scores: Tensor, targets: Tensor) -> Tensor:
    """A robust margin between 0, O and o cannot be had, so the trunk only tells apart symbols of one case."""
    return smoothed_loss(scores, targets, same_case(targets))


def _finish(network: Classifier, labels: str, path: Path, test: Corpus, defense: Defense) -> float:
    export(network, labels, path)
    series = trace_series(test.traces)[:, : network.channels]
    probabilities = defend(Runtime(path), series, defense, np.random.default_rng(_SEED))
    return float(np.mean(probabilities.argmax(1) == test.targets))
