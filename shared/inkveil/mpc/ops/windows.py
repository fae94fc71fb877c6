"""Sliding windows along one axis."""

from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from inkveil.mpc.ring import Ring

Size = Annotated[int, Field(ge=1, le=1 << 25)]
Margin = Annotated[int, Field(ge=0, le=1 << 25)]


class Window(NamedTuple):
    size: Size
    positions: Size
    stride: Size = 1
    dilation: Size = 1
    before: Margin = 0
    """The padding ahead of the first element. Any after the last follows from `positions`."""

    @property
    def reach(self) -> int:
        """The length that all positions cover, padding included."""
        return (self.positions - 1) * self.stride + (self.size - 1) * self.dilation + 1

    def indices(self) -> Ring:
        """(positions, size) indices into the unpadded axis; those in the padding lie outside it."""
        starts = np.arange(self.positions) * self.stride - self.before
        return starts[:, None] + np.arange(self.size) * self.dilation
