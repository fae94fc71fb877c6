"""The linear map from an ensemble's joined outputs to its block of the vector."""

from typing import NamedTuple

import numpy as np

from inkveil.biometrics.encoder import unit
from inkveil.ink.traces import Reals

_SHRINKAGE = 2
_DEVICE_PENALTY = 10


class Projection(NamedTuple):
    centre: Reals
    matrix: Reals

    def apply(self, outputs: Reals) -> Reals:
        return (outputs - self.centre) @ self.matrix


def fit_projection(devices: list[list[Reals]], dimensions: int) -> Projection:
    """Centre, whiten in part, mute the directions in which devices differ, and keep those in which writers do.

    `devices` has the outputs of each writer of each device. Full whitening would magnify the directions
    that only happen to be quiet among so few writers.
    """
    means = [np.array([outputs.mean(axis=0) for outputs in writers]) for writers in devices]
    centre = np.concatenate(means).mean(axis=0)
    personal = np.concatenate([group - group.mean(axis=0) for group in means])
    offsets = np.concatenate(means) - personal - centre
    within = np.mean([np.cov(outputs.T) for writers in devices for outputs in writers], axis=0)
    total = within + _scatter(personal)
    floor = _SHRINKAGE * np.trace(total) / len(total) * np.eye(len(total))
    variances, axes = np.linalg.eigh(total + floor + _DEVICE_PENALTY * _scatter(offsets))
    whitening = axes / np.sqrt(variances)
    # With fewer writers than dimensions, the rest are those in which the networks vary most.
    _, kept = np.linalg.eigh(whitening.T @ (_scatter(personal) + 0.1 * within) @ whitening)
    return Projection(centre, whitening @ kept[:, -dimensions:])


def aligned(projection: Projection, outputs: Reals, targets: Reals) -> Projection:
    """The rotation of a projection that brings these outputs nearest to the targets."""
    left, _, right = np.linalg.svd(unit(projection.apply(outputs)).T @ unit(targets))
    return Projection(projection.centre, projection.matrix @ left @ right)


def _scatter(rows: Reals) -> Reals:
    return rows.T @ rows / len(rows)
