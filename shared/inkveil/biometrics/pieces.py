"""Character-sized pieces of ink as flat arrays, with the time and pressure of each point."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from inkveil.ink.traces import Indices, Mask, Reals, Traces, first_indices


@dataclass(frozen=True)
class Pieces:
    traces: Traces
    delays: Reals
    """Milliseconds since the point before; zeros where the ink has no time."""
    pressures: Reals
    """In any unit; zeros where the ink has no pressure."""
    severed: Mask
    """True where a stroke begins or ends because it was cut, and not because the pen landed or lifted."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            Traces.join([part.traces for part in parts]),
            np.concatenate([part.delays for part in parts]),
            np.concatenate([part.pressures for part in parts]),
            np.concatenate([part.severed for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.traces.sizes)

    def take(self, pieces: Indices) -> Self:
        sizes = self.traces.sizes[pieces]
        return self._gather(runs(self.traces.starts[pieces], sizes), sizes)

    def excerpts(self, starts: Indices, lengths: Indices, sizes: Indices) -> Self:
        """New pieces of these sizes, filled with runs of points. A run may begin or end inside a stroke."""
        made = self._gather(runs(starts, lengths), sizes)
        firsts, lands = first_indices(lengths), np.append(self.traces.lands, True)
        made.severed[firsts] |= ~lands[starts]
        made.severed[firsts + lengths - 1] |= ~lands[starts + lengths]
        made.traces.lands[firsts] = True
        return made

    def strokes(self) -> tuple[Indices, Indices]:
        """Each stroke's first and last point."""
        firsts = np.flatnonzero(self.traces.lands)
        return firsts, np.append(firsts[1:], len(self.delays)) - 1

    def _gather(self, source: Indices, sizes: Indices) -> Self:
        traces = Traces(self.traces.points[source], self.traces.lands[source], sizes)
        return type(self)(traces, self.delays[source], self.pressures[source], self.severed[source])


def runs(starts: Indices, lengths: Indices) -> Indices:
    """Consecutive indices from each start, end to end."""
    return (starts - first_indices(lengths)).repeat(lengths) + np.arange(int(lengths.sum()))
