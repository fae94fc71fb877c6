"""The two training loops: the paper's, and adversarial training through the served pipeline."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import cross_entropy

from inkveil.defense.series import trace_series
from inkveil.defense.transforms import VIEWS, Series
from inkveil.ink.traces import Indices
from inkveil.lab.augment import augment
from inkveil.lab.corpus import Corpus
from inkveil.lab.defense.differentiable import read_as_ink, views
from inkveil.lab.defense.networks import Classifier
from inkveil.lab.fit import Loss

_PAPER_BATCH, _PAPER_RATE = 256, 1e-3

_BATCH = 512
_WEIGHT_DECAY = 0.05
_WARM_UP = 0.03
_AUGMENTED = 0.7
# Above the default ε of the attacks, because training's few steps find less than their many.
_EPSILON = 0.07


class Hardening(NamedTuple):
    epochs: int
    rate: float
    attack_steps: int


def fit_plain(network: Classifier, corpus: Corpus, iterations: int, rng: Generator) -> Iterator[int]:
    """Adam on unchanged characters, yielding the number of each iteration as it ends."""
    series, targets = torch.from_numpy(trace_series(corpus.traces)), torch.from_numpy(corpus.targets)
    optimizer = torch.optim.Adam(network.parameters(), _PAPER_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, iterations)
    network.train()
    for iteration in range(1, iterations + 1):
        rows = torch.from_numpy(rng.integers(len(corpus), size=_PAPER_BATCH))
        optimizer.zero_grad()
        torch.autograd.backward(cross_entropy(network(series[rows]), targets[rows]))
        optimizer.step()
        schedule.step()
        yield iteration


def fit_hardened(
    network: Classifier, corpus: Corpus, loss: Loss, plan: Hardening, rng: Generator
) -> Iterator[int]:
    """Train on one random view of attacked, augmented ink, yielding the number of each epoch as it ends."""
    batches = math.ceil(len(corpus) / _BATCH)
    steps = plan.epochs * batches
    optimizers = _optimizers(network, plan.rate)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            each, lambda step: min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
        )
        for each in optimizers
    ]
    network.train()
    for epoch in range(1, plan.epochs + 1):
        for rows in np.array_split(rng.permutation(len(corpus)), batches):
            ink, targets = (
                torch.from_numpy(_varied(corpus, rows, rng)),
                torch.from_numpy(corpus.targets[rows]),
            )
            attacked = read_as_ink(_attacked(network, ink, targets, loss, plan.attack_steps))
            view = views(attacked, "tta", rng)[torch.arange(len(rows)), torch.randint(VIEWS, (len(rows),))]
            network.zero_grad()
            torch.autograd.backward(loss(network(view), targets))
            for optimizer, schedule in zip(optimizers, schedules, strict=True):
                optimizer.step()
                schedule.step()
        yield epoch


def _optimizers(network: Classifier, rate: float) -> list[torch.optim.Optimizer]:
    """Muon for the inner matrices, and AdamW for the first layer, the last and the vectors."""
    inner = [weight for weight in network.parameters() if weight.ndim == 2][1:-1]
    others = [weight for weight in network.parameters() if not any(weight is matrix for matrix in inner)]
    return [
        torch.optim.Muon(inner, rate, _WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, rate, weight_decay=_WEIGHT_DECAY, fused=True),
    ]


def _varied(corpus: Corpus, rows: Indices, rng: Generator) -> Series:
    changed = math.ceil(len(rows) * _AUGMENTED)
    series = trace_series(corpus.traces.take(rows))
    series[:changed] = trace_series(augment(corpus.traces.take(rows[:changed]), rng))
    return series


def _attacked(network: Classifier, ink: Tensor, targets: Tensor, loss: Loss, steps: int) -> Tensor:
    change = torch.empty_like(ink).uniform_(-_EPSILON, _EPSILON)
    for _ in range(steps):
        change.requires_grad_()
        (slope,) = torch.autograd.grad(loss(network(read_as_ink(ink + change)), targets), change)
        change = (change.detach() + 1.5 * _EPSILON / math.sqrt(steps) * slope.sign()).clamp(
            -_EPSILON, _EPSILON
        )
    return ink + change
