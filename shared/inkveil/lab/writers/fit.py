"""Trains one network to tell apart writers who share a device."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from inkveil.biometrics.frames import WIDTHS, frames
from inkveil.biometrics.pieces import Pieces
from inkveil.biometrics.reading import Channels
from inkveil.lab.layers import Layers
from inkveil.lab.precision import halved_if_fast
from inkveil.lab.schedule import rise_and_fall
from inkveil.lab.writers.augment import rerecord, restyle
from inkveil.lab.writers.corpus import Writer, by_device
from inkveil.lab.writers.network import Network

_RATE, _WARM_UP = 5e-3, 0.05
_SHARPNESS = 15
_NEUTRALITY = 4
_FEWEST_RIVALS = 4


class Recipe(NamedTuple):
    members: tuple[Layers, ...]
    steps: int
    """In an epoch."""
    complete_writers: int
    """In a batch."""
    other_writers: int
    """In a batch, from each of two devices that give no time or pressure."""
    characters: int = 6
    """In a batch, for each writer."""
    dropout: float = 0.3
    decay: float = 0.3
    spread: float = 15
    """How much it costs when two writers' directions are not at right angles."""
    roughness: float = 1
    """How often and how far coordinates are coarsened."""


def fit(
    writers: list[Writer], channels: Channels, layers: Layers, recipe: Recipe, epochs: int, rng: Generator
) -> Network:
    torch.manual_seed(int(rng.integers(2**31)))
    network = Network(WIDTHS[channels], layers, recipe.dropout)
    steps = epochs * recipe.steps
    optimizer = torch.optim.AdamW(network.parameters(), _RATE, weight_decay=recipe.decay, fused=True)
    schedule = rise_and_fall(optimizer, steps, _WARM_UP)
    for _, (pieces, devices) in zip(range(steps), _batches(writers, recipe, rng), strict=False):
        ink, treated = rerecord(restyle(pieces, len(devices), rng), len(devices), recipe.roughness, rng)
        with halved_if_fast():
            outputs = network(torch.from_numpy(frames(ink, channels)))
        vectors = normalize(outputs).view(len(devices), recipe.characters, -1)
        loss = _loss(vectors, devices, recipe.spread)
        loss = loss + _NEUTRALITY * _bias(vectors, torch.from_numpy(treated))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
    return network.eval()


def _batches(writers: list[Writer], recipe: Recipe, rng: Generator) -> Iterator[tuple[Pieces, Tensor]]:
    """Some characters of each of some writers, and a number for each writer's device."""
    pieces = Pieces.join([writer.pieces for writer in writers])
    counts = np.array([len(writer.pieces) for writer in writers])
    starts, numbers = counts.cumsum() - counts, {writer: number for number, writer in enumerate(writers)}
    draws = []
    for complete, quotas in ((True, [recipe.complete_writers]), (False, [recipe.other_writers] * 2)):
        groups = by_device(writer for writer in writers if writer.complete == complete)
        rivals = [[numbers[writer] for writer in group] for group in groups if len(group) >= _FEWEST_RIVALS]
        draws += [(rivals, quota) for quota in quotas if quota and rivals]
    while True:
        chosen = []
        for rivals, quota in draws:
            sizes = np.array([len(group) for group in rivals])
            # A small group repeats: restyled, one writer counts as several, and every batch has one shape.
            chosen.append(
                np.resize(rng.permutation(rivals[rng.choice(len(rivals), p=sizes / sizes.sum())]), quota)
            )
        rows = [
            starts[one] + rng.choice(counts[one], recipe.characters, replace=False)
            for one in np.concatenate(chosen)
        ]
        devices = np.arange(len(chosen)).repeat([len(group) for group in chosen])
        yield pieces.take(np.concatenate(rows)), torch.from_numpy(devices)


def _loss(vectors: Tensor, devices: Tensor, spread: float) -> Tensor:
    """Each character must pick its writer's other characters over those of the device's other writers.

    `vectors` is (writers, characters, dimensions). No writer is set against another device's, or
    learning the device would pay.
    """
    writers, characters, _ = vectors.shape
    totals = vectors.sum(1)
    templates = normalize(totals)
    own = (vectors * normalize(totals[:, None] - vectors, dim=2)).sum(2, keepdim=True)
    same, together = torch.eye(writers, dtype=torch.bool), devices[:, None] == devices
    scores = torch.where(same[:, None], own, vectors @ templates.T).masked_fill(~together[:, None], -1e4)
    picking = cross_entropy(
        _SHARPNESS * scores.flatten(0, 1), torch.arange(writers).repeat_interleave(characters)
    )
    return picking + spread * (templates @ templates.T)[together & ~same].square().mean()


def _bias(vectors: Tensor, treated: Tensor) -> Tensor:
    """How far each treatment moves all writers one way, which would make strangers who share it match."""
    strays = (vectors - vectors.mean(1, keepdim=True)).flatten(0, 1)
    counts = treated.sum(1)
    # Products of two different pieces only: a piece's own square is noise, and no bias.
    products = (treated.float() @ strays).square().sum(1) - treated.float() @ strays.square().sum(1)
    return (products / (counts * (counts - 1)).clamp(min=1)).sum()
