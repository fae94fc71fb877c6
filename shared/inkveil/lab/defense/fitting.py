"""The two training loops: the paper's, and adversarial training through the served pipeline."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import cross_entropy

from inkveil.defense.series import XY, trace_series
from inkveil.defense.transforms import VIEWS, make_views
from inkveil.ink.traces import Indices
from inkveil.lab.augment import augment
from inkveil.lab.corpus import Corpus
from inkveil.lab.defense.differentiable import read_as_ink
from inkveil.lab.defense.networks import Classifier
from inkveil.lab.fit import Loss

_PAPER_BATCH, _PAPER_RATE = 256, 1e-3

_BATCH = 512
_WEIGHT_DECAY = 0.05
_WARM_UP = 0.03
_AUGMENTED = 0.4
_RESIZING = 0.08
# Above the default ε of the attacks, because training's few steps find less than their many.
_EPSILON = 0.075
_RANDOM_START, _STRIDE = 0.5, 1.0


class Hardening(NamedTuple):
    epochs: int
    rate: float
    attack_steps: int
    """At least 2: against one step the network learns to blunt that step, and stays open to more."""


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
    """Train on attacked views of augmented ink, yielding the number of each epoch as it ends."""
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
            targets = torch.from_numpy(corpus.targets[rows])
            attacked = _attacked(network, _varied(corpus, rows, rng), targets, loss, plan.attack_steps)
            sizes = torch.empty(len(rows), 1, 1).uniform_(1 - _RESIZING, 1 + _RESIZING)
            network.zero_grad()
            torch.autograd.backward(loss(network(attacked * sizes), targets))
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


def _varied(corpus: Corpus, rows: Indices, rng: Generator) -> Tensor:
    """One random view of each character, most of them augmented first."""
    changed = math.ceil(len(rows) * _AUGMENTED)
    series = trace_series(corpus.traces.take(rows))
    series[:changed] = trace_series(augment(corpus.traces.take(rows[:changed]), rng))
    return torch.from_numpy(
        make_views(series, rng)[np.arange(len(rows)), rng.integers(VIEWS, size=len(rows))]
    )


def _attacked(network: Classifier, clean: Tensor, targets: Tensor, loss: Loss, steps: int) -> Tensor:
    """Every other character is attacked as ink, and the rest at the network's input: neither covers the other."""

    def received(sent: Tensor) -> Tensor:
        series = sent.clone()
        series[::2] = read_as_ink(sent[::2])
        return series

    bound = _EPSILON * (torch.arange(clean.shape[1]) < XY)[:, None]
    change = torch.empty_like(clean).uniform_(-_RANDOM_START, _RANDOM_START) * bound
    stride = _STRIDE * _EPSILON / math.sqrt(steps)
    for _ in range(steps):
        change.requires_grad_()
        (slope,) = torch.autograd.grad(loss(network(received(clean + change)), targets), change)
        change = (change.detach() + stride * slope.sign()).clamp(-bound, bound)
    return received(clean + change)
