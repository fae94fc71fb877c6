"""A split by sample, for tasks whose classes are the writers themselves."""

import numpy as np

from inkveil.ink.traces import Indices

TRAINING_SHARE = 0.8


def random_split(count: int, seed: int) -> tuple[Indices, Indices]:
    """The places of the samples to learn from, and of those to test on."""
    order = np.random.default_rng(seed).permutation(count)
    return order[: int(TRAINING_SHARE * count)], order[int(TRAINING_SHARE * count) :]
