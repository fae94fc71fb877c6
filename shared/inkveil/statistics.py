"""Rates with their uncertainty."""

from math import sqrt
from typing import NamedTuple

Z_95 = 1.959964


class Rate(NamedTuple):
    hits: int
    trials: int

    @property
    def value(self) -> float:
        return self.hits / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95 % interval, which takes the trials to be independent."""
        weight = self.trials + Z_95**2
        centre = (self.hits + Z_95**2 / 2) / weight
        radius = Z_95 * sqrt(self.hits * (1 - self.value) + Z_95**2 / 4) / weight
        return max(0.0, centre - radius), min(1.0, centre + radius)
