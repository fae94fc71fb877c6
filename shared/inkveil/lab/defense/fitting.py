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
from inkveil.lab.defense.adaptive import smoothed
from inkveil.lab.defense.differentiable import read_as_ink
from inkveil.lab.defense.networks import Classifier
from inkveil.lab.fit import Loss
from inkveil.lab.precision import widened_if_slow
from inkveil.lab.schedule import rise_and_fall

_PAPER_BATCH, _PAPER_RATE = 256, 1e-3

_BATCH = 512
_WEIGHT_DECAY = 0.08
_WARM_UP = 0.03
# Above the default ε of the attacks, because training's few steps find less than their many.
_EPSILON = 0.075
_RANDOM_START = 0.3
_AT_THE_INPUT = 0.2


class Hardening(NamedTuple):
    epochs: int
    rate: float
    augmented: float
    """The share of the characters that are augmented."""
    strides: tuple[float, ...]
    """Of the attack's steps, in units of ε. Against only one, the network learns to blunt that step."""
    decay: float = 1.0
    """The share of the rate that is gone by the end."""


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
    """Train on views of attacked, augmented ink, yielding the number of each epoch as it ends."""
    batches = math.ceil(len(corpus) / _BATCH)
    horizon = plan.epochs * batches / plan.decay
    optimizers = _optimizers(network, plan.rate)
    schedules = [rise_and_fall(optimizer, horizon, _WARM_UP) for optimizer in optimizers]
    network.train()
    for epoch in range(1, plan.epochs + 1):
        for rows in np.array_split(rng.permutation(len(corpus)), batches):
            targets = torch.from_numpy(corpus.targets[rows])
            clean = _varied(corpus, rows, plan.augmented, rng)
            attacked = _attacked(network, clean, targets, loss, plan.strides)
            network.zero_grad()
            torch.autograd.backward(loss(network(_any_view(attacked, rng)), targets))
            for optimizer, schedule in zip(optimizers, schedules, strict=True):
                with widened_if_slow():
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


def _varied(corpus: Corpus, rows: Indices, augmented: float, rng: Generator) -> Tensor:
    changed = rng.permutation(len(rows))[: math.ceil(len(rows) * augmented)]
    series = trace_series(corpus.traces.take(rows))
    series[changed] = trace_series(augment(corpus.traces.take(rows[changed]), rng))
    return torch.from_numpy(series)


def _any_view(series: Tensor, rng: Generator) -> Tensor:
    """Drawn after the attack, as in the service."""
    views = make_views(series.numpy(), rng)
    return torch.from_numpy(views[np.arange(len(views)), rng.integers(VIEWS, size=len(views))])


def _attacked(
    network: Classifier, clean: Tensor, targets: Tensor, loss: Loss, strides: tuple[float, ...]
) -> Tensor:
    """Most characters are attacked as ink, and the rest at the network's input: neither covers the other."""
    direct = int(len(clean) * _AT_THE_INPUT)

    def received(sent: Tensor) -> Tensor:
        return torch.cat([sent[:direct], read_as_ink(sent[direct:])])

    bound = _EPSILON * (torch.arange(clean.shape[1]) < XY)[:, None]
    change = torch.empty_like(clean).uniform_(-_RANDOM_START, _RANDOM_START) * bound
    network.requires_grad_(False)
    for step, stride in enumerate(strides):
        change.requires_grad_()
        (slope,) = torch.autograd.grad(loss(network(received(clean + change)), targets), change)
        # As the adaptive attacker does, bend the path before roughening it.
        slope = slope if step else smoothed(slope)
        change = (change.detach() + stride * _EPSILON * slope.sign()).clamp(-bound, bound)
    network.requires_grad_(True)
    return received(clean + change)
