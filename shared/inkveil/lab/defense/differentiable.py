"""The served pipeline again in torch, so that attacks can follow its gradient. Tests hold the two together."""

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import pad

from inkveil.defense.kinds import Defense
from inkveil.defense.methods import ENSEMBLE, INPUT_NOISE
from inkveil.defense.series import LEAST_PACE, LIFTED, REACH, TINY, XY
from inkveil.defense.transforms import draw


def read_as_ink(series: Tensor) -> Tensor:
    """`trace_series` of the `strokes_of` each series."""
    points = series[:, :XY]
    low, high = points.amin(2, keepdim=True), points.amax(2, keepdim=True)
    points = (2 * points - low - high) / (high - low).amax(1, keepdim=True).clamp_min(TINY)
    moves = _lengths(points.diff())
    length = moves.sum(1, keepdim=True)

    even = torch.linspace(0, 1, points.shape[2])
    middles = length * (even[1:] + even[:-1]) / 2
    behind, ahead = (middles - REACH).clamp_min(0), torch.minimum(middles + REACH, length)
    chords = _interpolate(points, *_locate(moves, ahead)) - _interpolate(points, *_locate(moves, behind))
    paces = _lengths(chords) / (ahead - behind + TINY) + LEAST_PACE
    before, beyond = _locate(paces, paces.sum(1, keepdim=True) * even)
    stops = length * (before + beyond) / paces.shape[1]
    in_air = pad((moves * (series[:, XY, 1:] > LIFTED)).cumsum(1), (1, 0))
    path = _interpolate(torch.cat([points, in_air[:, None]], 1), *_locate(moves, stops))
    lifted = pad(path[:, XY].diff() / (stops.diff() + TINY), (1, 0))
    return torch.cat([path[:, :XY], lifted[:, None]], 1)


def views(series: Tensor, defense: Defense, rng: Generator, scale: float = 1.0) -> Tensor:
    """(batch, views, channels, steps): what the network sees under this defence."""
    match defense:
        case "tta":
            noise, before, beyond = map(torch.from_numpy, draw(tuple(series.shape), rng, scale))
            warped = _interpolate(series, before.flatten(1), beyond.flatten(1)).chunk(before.shape[1], 2)
            return torch.stack([series, series + noise, *warped], 1)
        case "none":
            return series[:, None]
        case "noise" | "rse":
            copies = series[:, None].expand(-1, ENSEMBLE if defense == "rse" else 1, -1, -1)
            return copies + INPUT_NOISE * scale * normal(copies, rng)
        case "median":
            middles = torch.stack([series[..., :-2], series[..., 1:-1], series[..., 2:]]).median(0).values
            return torch.cat([series[..., :1], middles, series[..., -1:]], 2)[:, None]


def normal(like: Tensor, rng: Generator) -> Tensor:
    """torch draws several times faster than NumPy, so NumPy only seeds it."""
    return torch.randn(like.shape, generator=torch.Generator().manual_seed(int(rng.integers(2**63))))


def _interpolate(series: Tensor, before: Tensor, beyond: Tensor) -> Tensor:
    index = before[:, None].expand(-1, series.shape[1], -1)
    return torch.lerp(series.gather(2, index), series[..., 1:].gather(2, index), beyond[:, None])


def _lengths(vectors: Tensor) -> Tensor:
    """Never zero, where a root has no gradient."""
    return (vectors.square().sum(1) + TINY**2).sqrt()


def _locate(lengths: Tensor, stops: Tensor) -> tuple[Tensor, Tensor]:
    """With these lengths end to end, which one each stop falls in, and how far through it."""
    ends = lengths.cumsum(1)
    before = torch.searchsorted(ends, stops).clamp_max(ends.shape[1] - 1)
    return before, 1 - (ends.gather(1, before) - stops) / lengths.gather(1, before)
