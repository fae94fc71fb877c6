"""Makes new writers out of real ones, and then records them on other devices."""

import numpy as np
from numpy.random import Generator

from inkveil.biometrics.pieces import Pieces
from inkveil.ink.traces import Reals, Traces

_RAMP_MS = 60
_THINNED, _COARSE, _CROPPED = 0.15, 0.25, 0.1


def restyle(pieces: Pieces, writers: int, rng: Generator) -> Pieces:
    """Change the habits of each writer, whose pieces must be consecutive and equal in number."""
    traces = pieces.traces

    def habit(between: float, within: float = 0) -> Reals:
        """For each point, a value that its writer holds to and that each piece strays from."""
        own = rng.normal(0, between, writers).repeat(len(pieces) // writers)
        return rng.normal(own, within).repeat(traces.sizes)

    x, y = traces.points.real, traces.points.imag
    points = (x * np.exp(habit(0.12, 0.05)) + y * habit(0.12, 0.04) + 1j * y) * (1 + 1j * habit(0.05, 0.03))
    traces = Traces(points, traces.lands, traces.sizes).fitted()

    firsts, lasts = pieces.strokes()
    clock, stroke = pieces.delays.cumsum(), traces.lands.cumsum() - 1
    since, until = clock - clock[firsts][stroke], clock[lasts][stroke] - clock
    landing, lifting = np.exp(-since / _RAMP_MS), np.exp(-until / _RAMP_MS)
    progress = since / (since + until + 1) - 0.5
    velocity = np.diff(traces.points, prepend=0) * ~traces.lands * 20 / pieces.delays.clip(5)
    haste, heading = np.tanh(np.log(np.abs(velocity) + 0.02) + 2), velocity / (np.abs(velocity) + 0.03)

    def profile(ends: float, speed: float, direction: float, drift: float) -> Reals:
        """A habit of doing more of something at some places in a stroke than at others."""
        parts = (landing, lifting, haste, heading.real, heading.imag, progress)
        spreads = (ends, ends, speed, direction, direction, drift)
        return sum(
            (habit(spread) * part for spread, part in zip(spreads, parts, strict=True)), np.zeros(len(x))
        )

    slower = np.where(traces.lands, habit(0.2, 0.1), habit(0.15, 0.05) + profile(0.2, 0.1, 0.06, 0.1))
    pressures = pieces.pressures ** np.exp(habit(0.15, 0.03)) * np.exp(profile(0.12, 0.03, 0.03, 0.08))
    return Pieces(traces, pieces.delays * np.exp(slower), pressures, pieces.severed)


def rerecord(pieces: Pieces, roughness: float, rng: Generator) -> Pieces:
    """Vary the rate, grid, clock and pressure steps from piece to piece, so that none tells of the writer."""
    pieces = _cropped(pieces, rng)
    traces = pieces.traces

    def some(share: float, most: float) -> Reals:
        return (rng.uniform(0, most, len(pieces)) * (rng.random(len(pieces)) < share)).repeat(traces.sizes)

    grid, level = some(_COARSE * roughness, 0.04 * roughness) + 1e-9, some(_COARSE, 0.03) + 1e-9
    points = (traces.points / grid).round() * grid + some(1, 0.01) * rng.uniform(-1, 1, 2 * len(grid)).view(
        complex
    )
    clock = pieces.delays.cumsum() + some(1, 2) * rng.uniform(-1, 1, len(grid))
    kept = traces.lands | pieces.severed | (rng.random(len(grid)) >= some(_THINNED * roughness, 0.5))
    return Pieces(
        Traces(points[kept], traces.lands[kept], np.add.reduceat(kept, traces.starts)),
        np.diff(clock[kept], prepend=0).clip(0),
        ((pieces.pressures / level).round() * level)[kept],
        pieces.severed[kept],
    )


def _cropped(pieces: Pieces, rng: Generator) -> Pieces:
    """Some pieces lose an end or both, as letters do when they are cut out of joined-up writing."""
    sizes = pieces.traces.sizes
    chosen = (rng.random(len(sizes)) < _CROPPED) & (rng.random((2, len(sizes))) < 0.75)
    head, tail = (chosen * rng.uniform(0.1, 0.3, chosen.shape) * sizes).astype(np.intp)
    return pieces.excerpts(pieces.traces.starts + head, sizes - head - tail, sizes - head - tail)
