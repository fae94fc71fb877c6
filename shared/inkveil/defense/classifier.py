"""Classifies ink in the clear with the bundled public models."""

from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Literal, get_args

import numpy as np
from cachetools import cached

from inkveil.bundled import model_path
from inkveil.defense.kinds import Defense
from inkveil.defense.methods import defend
from inkveil.defense.runtime import Runtime
from inkveil.defense.series import ink_series
from inkveil.defense.transforms import Series
from inkveil.errors import BadInput
from inkveil.ink.sample import Sample

Weights = Literal["plain", "hardened"]


def classify(name: str, samples: Sequence[Sample], defense: Defense = "tta") -> tuple[Sequence[str], Series]:
    """The model's labels, and (samples, labels) probabilities.

    `tta` runs over the hardened network. The other four are the paper's baselines, over the paper's CNN.
    """
    if defense not in get_args(Defense):
        raise BadInput("unknown_defense", f"the defences are {', '.join(get_args(Defense))}, not {defense!r}")
    network = runtime(name, "hardened" if defense == "tta" else "plain")
    series = ink_series(name, samples)[:, : network.channels]
    return network.labels, defend(network, series, defense, np.random.default_rng())


def classifier_path(name: str, weights: Weights) -> Path:
    return model_path(name).with_name("classifiers") / f"{name}-{weights}.onnx"


@cached({}, lock=Lock())
def runtime(name: str, weights: Weights) -> Runtime:
    return Runtime(classifier_path(name, weights))
