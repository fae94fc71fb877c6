"""The training loop, and what is measured after it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from inkveil.ink.features import trace_features
from inkveil.ink.traces import Reals
from inkveil.lab.augment import augment
from inkveil.lab.corpus import SYMBOLS, Corpus
from inkveil.lab.network import Network
from inkveil.lab.precision import halved_if_fast
from inkveil.lab.schedule import rise_and_fall

Loss = Callable[[Tensor, Tensor], Tensor]

BATCH = 256
WEIGHT_DECAY = 0.1
SMOOTHING = 0.05
_WARM_UP = 0.05
_CASES = torch.tensor([symbol.isupper() - symbol.islower() for symbol in SYMBOLS])


def smoothed_loss(scores: Tensor, targets: Tensor, rivals: Tensor | None = None) -> Tensor:
    """Cross-entropy among the `rivals` classes, or all. Smoothed, as some published labels are wrong."""
    rivals = torch.ones_like(scores, dtype=torch.bool) if rivals is None else rivals
    wanted = (1 - SMOOTHING) * one_hot(targets, scores.shape[1]) + SMOOTHING * rivals / rivals.sum(1, True)
    return cross_entropy(scores.masked_fill(~rivals, -1e4), wanted)


def same_case(targets: Tensor) -> Tensor:
    """For each target, which of `SYMBOLS` are digits, capitals or small letters as it is."""
    return _CASES[targets, None] == _CASES


def fit(
    network: Network, corpus: Corpus, loss: Loss, epochs: int, rate: float, rng: Generator
) -> Iterator[int]:
    """Train on freshly augmented characters, yielding the number of each epoch as it ends."""
    batches = math.ceil(len(corpus) / BATCH)
    steps = epochs * batches
    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=WEIGHT_DECAY, fused=True)
    schedule = rise_and_fall(optimizer, steps, _WARM_UP)
    chances = _chances(corpus)
    network.train()
    for epoch in range(1, epochs + 1):
        for rows in np.array_split(rng.choice(len(corpus), len(corpus), p=chances), batches):
            ink = torch.from_numpy(trace_features(augment(corpus.traces.take(rows), rng)))
            with halved_if_fast():
                scores = network(ink)
            optimizer.zero_grad()
            torch.autograd.backward(loss(scores.float(), torch.from_numpy(corpus.targets[rows])))
            optimizer.step()
            schedule.step()
        yield epoch


def _chances(corpus: Corpus) -> Reals:
    """How often to draw each character. A writer's hundredth "e" teaches less than another's first."""
    keys = list(zip(corpus.writers, corpus.targets.tolist(), strict=True))
    counts = Counter(keys)
    weights: Reals = np.array([counts[key] for key in keys]) ** -0.3
    return weights / float(weights.sum())


@torch.no_grad()
def score(network: Network, corpus: Corpus) -> Tensor:
    network.eval()
    batches = np.array_split(np.arange(len(corpus)), math.ceil(len(corpus) / BATCH))
    features = (trace_features(corpus.traces.take(rows)) for rows in batches)
    return torch.cat([network(torch.from_numpy(ink)) for ink in features])


def best_temperature(scores: Tensor, targets: Tensor) -> float:
    """What to divide the scores by so that their softmax is the likeliest account of the targets."""
    candidates: list[float] = np.geomspace(0.5, 2, 41).tolist()
    return min(candidates, key=lambda t: float(cross_entropy(scores / t, targets)))
