"""Yamashita and Iwana's test-time transformations, for whole batches.

A draw is independent of the series: it says where along the time axis to read, and what noise to add.
NumPy applies it here, and the adaptive attacker applies the same draw in torch.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

Series = NDArray[np.float32]

VIEW_NAMES = ("original", "jittering", "window slicing", "time warping", "window warping")
VIEWS = len(VIEW_NAMES)

_JITTER = 0.03
_SLICE = 0.9
_INNER_KNOTS, _KNOT_SPREAD = 4, 0.2
_SLOWEST = 0.05
_WINDOW = 0.1


class Draw(NamedTuple):
    noise: Series
    """(samples, channels, steps), for the jittered view."""
    before: NDArray[np.intp]
    """(samples, 3, steps): the step at or before the place that each of the other three views reads."""
    beyond: Series
    """How far that place lies towards the next step, from 0 to 1."""


def make_views(series: ArrayLike, rng: Generator, scale: float = 1.0) -> Series:
    """From (samples, channels, steps) to (samples, VIEWS, channels, steps), in the order of `VIEW_NAMES`.

    `scale` multiplies the jitter, for series that do not span -1 to 1.
    """
    values = np.asarray(series, np.float32)
    count, channels, steps = values.shape
    noise, before, beyond = draw(values.shape, rng, scale)
    flat = before[:, :, None] + steps * np.arange(count * channels).reshape(count, 1, channels, 1)
    left, right = values.take(flat), values.ravel()[1:].take(flat)
    views = np.empty((count, VIEWS, channels, steps), np.float32)
    views[:, 0], views[:, 1], views[:, 2:] = (
        values,
        values + noise,
        left + (right - left) * beyond[:, :, None],
    )
    return views


def draw(shape: tuple[int, ...], rng: Generator, scale: float = 1.0) -> Draw:
    count, _, steps = shape
    time = (np.arange(steps) / (steps - 1)).astype(np.float32)
    places = np.stack([warp(time, count, rng) for warp in (_slice, _warp_time, _warp_window)], axis=1)
    places *= steps - 1
    before = np.minimum(np.floor(places), steps - 2)
    noise = rng.standard_normal(shape, np.float32) * np.float32(_JITTER * scale)
    return Draw(noise, before.astype(np.intp), places - before)


def _slice(time: Series, count: int, rng: Generator) -> Series:
    """A window of 90 %, stretched to the whole length."""
    return rng.random((count, 1), np.float32) * np.float32(1 - _SLICE) + time * np.float32(_SLICE)


def _warp_time(time: Series, count: int, rng: Generator) -> Series:
    """Read at a speed that follows a cubic spline. It stays positive, so time never runs backwards."""
    knots = 1 + _KNOT_SPREAD * rng.standard_normal((count, _INNER_KNOTS + 2), np.float32)
    # Not a matrix product, for which BLAS would start threads.
    speed = np.maximum(np.einsum("nk,kt->nt", knots, _spline_basis(len(time) - 1)), _SLOWEST)
    places = np.zeros((count, len(time)), np.float32)
    speed.cumsum(1, out=places[:, 1:])
    return places / places[:, -1:]


def _warp_window(time: Series, count: int, rng: Generator) -> Series:
    """A window of 10 % lasts twice or half as long, and the whole is brought back to its length."""
    start, coin = rng.random((2, count, 1), np.float32)
    factor = np.where(coin < 0.5, np.float32(2), np.float32(0.5))
    warped = time * (1 + (factor - 1) * _WINDOW)
    inside = np.minimum(np.maximum(warped - start * (1 - _WINDOW), 0), factor * _WINDOW)
    places: Series = warped - inside * (1 - 1 / factor)
    return places


@lru_cache(maxsize=16)
def _spline_basis(points: int) -> Series:
    """(knots, points): what each evenly spaced knot adds to a not-a-knot cubic spline."""
    knots = np.linspace(0, 1, _INNER_KNOTS + 2)
    at_knots, at_points = (
        np.vstack([x ** np.arange(4)[:, None], np.maximum(x - knots[2:-2, None], 0) ** 3])
        for x in (knots, (np.arange(points) + 0.5) / points)
    )
    return np.linalg.solve(at_knots, at_points).astype(np.float32)
