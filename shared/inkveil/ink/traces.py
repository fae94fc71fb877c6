"""Characters as flat arrays, so that one sample and a whole training batch take the same code."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from inkveil.errors import BadInput
from inkveil.ink.sample import Stroke

Points = NDArray[np.complex128]
Reals = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Traces:
    """The points of several characters, end to end."""

    points: Points
    """x + iy."""
    lands: Mask
    """True at the first point of each stroke."""
    sizes: Indices
    """How many points each character has."""

    @classmethod
    def of(cls, strokes: Sequence[Stroke]) -> Self:
        """One character, moved to the origin and scaled so that no later arithmetic can overflow."""
        lengths = [len(stroke.x) for stroke in strokes if stroke.x]
        if not lengths:
            raise BadInput("no_ink", "there are no points in any stroke")
        xy = np.array([list(chain(*(s.x for s in strokes))), list(chain(*(s.y for s in strokes)))], float)
        if np.abs(xy).max() > 1:
            xy /= 2  # the difference of two halves is always finite
        xy -= xy[:, :1]
        xy /= np.abs(xy).max() or 1
        lands = np.zeros(xy.shape[1], bool)
        lands[first_indices(np.array(lengths))] = True
        return cls(xy[0] + 1j * xy[1], lands, np.array([len(lands)]))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.points for part in parts]),
            np.concatenate([part.lands for part in parts]),
            np.concatenate([part.sizes for part in parts]),
        )

    def take(self, characters: Indices) -> Self:
        sizes = self.sizes[characters]
        source = (self.starts[characters] - first_indices(sizes)).repeat(sizes) + np.arange(sizes.sum())
        return type(self)(self.points[source], self.lands[source], sizes)

    @property
    def starts(self) -> Indices:
        return first_indices(self.sizes)

    def bounds(self) -> tuple[Points, Points]:
        """The centre of each character's bounding box, and half its width + i half its height."""
        xy, starts = self.points.view(np.float64).reshape(-1, 2), self.starts
        low, high = np.minimum.reduceat(xy, starts), np.maximum.reduceat(xy, starts)
        return ((high + low) / 2).view(np.complex128)[:, 0], ((high - low) / 2).view(np.complex128)[:, 0]

    def fitted(self) -> Self:
        """Centre each character, with its longer side from -1 to 1."""
        centre, half = self.bounds()
        radius = np.maximum(half.real, half.imag)
        radius[radius == 0] = 1
        points = (self.points - centre.repeat(self.sizes)) * (1 / radius).repeat(self.sizes)
        return type(self)(points, self.lands, self.sizes)


def first_indices(sizes: Indices) -> Indices:
    """Where each run begins when runs of these sizes lie end to end."""
    first: Indices = sizes.cumsum() - sizes
    return first
