"""The paper's defence and its baselines, around any network."""

from typing import Protocol

import numpy as np
from numpy.random import Generator

from inkveil.defense.kinds import Defense
from inkveil.defense.transforms import Series, make_views
from inkveil.softmax import softmax

# The paper's noise is 0.15 everywhere, on ink of an unstated scale. On ours a quarter of its ε gives its
# results, so the noise on the ink is a quarter too. Hidden layers are normalised, and keep its value.
INPUT_NOISE, LAYER_NOISE = 0.0375, 0.15
ENSEMBLE = 5

# Small enough that a pass stays in the processor's cache, and that memory does not grow with a request.
_SAMPLES_A_PASS = 64


class Scorer(Protocol):
    def scores(self, series: Series, noise: Generator | None = None) -> Series:
        """The logits. Given a generator, `LAYER_NOISE` is added before each convolution but the first."""


def defend(network: Scorer, series: Series, defense: Defense, rng: Generator, scale: float = 1.0) -> Series:
    """(samples, classes) probabilities. `scale` is that of the series, as in `make_views`."""
    probabilities: Series = view_probabilities(network, series, defense, rng, scale).mean(1)
    return probabilities


def view_probabilities(
    network: Scorer, series: Series, defense: Defense, rng: Generator, scale: float = 1.0
) -> Series:
    """(samples, views, classes), before the views are combined."""
    passes = []
    for start in range(0, len(series), _SAMPLES_A_PASS):
        views = _views(series[start : start + _SAMPLES_A_PASS], defense, rng, scale)
        scores = network.scores(views.reshape(-1, *series.shape[1:]), rng if defense == "rse" else None)
        passes.append(softmax(scores).reshape(*views.shape[:2], -1))
    return np.concatenate(passes)


def _views(series: Series, defense: Defense, rng: Generator, scale: float) -> Series:
    match defense:
        case "tta":
            return make_views(series, rng, scale)
        case "none":
            return series[:, None]
        case "noise" | "rse":
            shape = (len(series), ENSEMBLE if defense == "rse" else 1, *series.shape[1:])
            return series[:, None] + rng.standard_normal(shape, np.float32) * np.float32(INPUT_NOISE * scale)
        case "median":
            left, right = series[..., :-2], series[..., 2:]
            smooth = series.copy()
            smooth[..., 1:-1] = series[..., 1:-1].clip(np.minimum(left, right), np.maximum(left, right))
            return smooth[:, None]
