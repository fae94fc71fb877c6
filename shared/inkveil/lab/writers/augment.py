"""Makes new writers out of real ones, and then records them on other devices."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from inkveil.biometrics.pieces import Pieces, runs
from inkveil.ink.traces import Mask, Reals, Traces

_RAMP_MS = 60
_JOINED, _RESAMPLED, _COARSE = 0.12, 0.35, 0.2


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


def rerecord(pieces: Pieces, writers: int, roughness: float, rng: Generator) -> tuple[Pieces, Mask]:
    """Vary the rate, grid and clock from piece to piece, so that none tells of the writer.

    Also returns which pieces were joined up, resampled and coarsened, as three rows.
    """
    shares = np.array([_JOINED, _RESAMPLED, _COARSE * roughness])
    treated = rng.random((len(shares), len(pieces))) < shares[:, None]
    # A writer's last piece has no next one of theirs to run on into.
    treated[0].reshape(writers, -1)[:, -1] = False
    pieces = _resampled(_joined(pieces, treated[0], rng), treated[1], rng)
    traces = pieces.traces

    def up_to(most: float, chosen: Mask | bool = True) -> Reals:
        return (rng.uniform(0, most, len(pieces)) * chosen + 1e-9).repeat(traces.sizes)

    grid, level = up_to(0.04 * roughness, treated[2]), up_to(0.03, treated[2])
    points = (traces.points / grid).round() * grid + up_to(0.01) * rng.uniform(-1, 1, 2 * len(grid)).view(
        complex
    )
    delays = (pieces.delays + np.diff(up_to(2) * rng.uniform(-1, 1, len(grid)), prepend=0)).clip(0)
    pressures = (pieces.pressures / level).round() * level
    return Pieces(replace(traces, points=points), delays, pressures, pieces.severed), treated


def _joined(pieces: Pieces, chosen: Mask, rng: Generator) -> Pieces:
    """The chosen pieces as if cut from joined-up writing: they begin late, and end early or run on."""
    traces, count = pieces.traces, len(pieces)
    sizes, starts = traces.sizes, traces.starts
    half_widths = traces.bounds()[1].real
    centres = (half_widths + np.roll(half_widths, 1) + rng.uniform(0.1, 0.6, count)).cumsum()
    lands, delays, pressures = traces.lands.copy(), pieces.delays.copy(), pieces.pressures.copy()
    lands[starts], delays[starts] = False, rng.uniform(40, 160, count)
    # In half of the ligatures the pen does not ease off.
    firm = (starts[1:][rng.random(count - 1) < 0.5, None] + np.arange(-3, 3)).clip(0, len(lands) - 1)
    pressures[firm] = pressures[firm].max(axis=1, keepdims=True)
    line = Traces(traces.points + centres.repeat(sizes), lands, sizes)
    begins = starts + (rng.uniform(0, 0.5, count) * sizes).astype(np.intp)
    onward = rng.uniform(-0.3, 0.8, count)
    ends = starts + sizes + (onward * np.where(onward < 0, sizes, np.append(sizes[1:], 0))).astype(np.intp)
    cut = Pieces(line, delays, pressures, pieces.severed).excerpts(begins, ends - begins, ends - begins)
    cut = replace(cut, traces=cut.traces.fitted())
    return Pieces.join([pieces, cut]).take(np.arange(count) + count * chosen)


def _resampled(pieces: Pieces, chosen: Mask, rng: Generator) -> Pieces:
    """The chosen pieces at another rate, from under half of their own to a half more."""
    firsts, lasts = pieces.strokes()
    owner = np.searchsorted(pieces.traces.starts, firsts, "right") - 1
    stride = np.where(chosen, rng.uniform(0.65, 2.2, len(pieces)), 1)[owner]
    counts = np.ceil((lasts - firsts) / stride).astype(np.intp) + 1
    stroke, index = np.arange(len(counts)).repeat(counts), runs(0 * counts, counts)
    at = np.minimum(firsts[stroke] + index * stride[stroke], lasts[stroke])
    source = np.arange(len(pieces.delays))
    sizes = np.bincount(owner, counts).astype(np.intp)
    return Pieces(
        Traces(np.interp(at, source, pieces.traces.points), index == 0, sizes),
        np.diff(np.interp(at, source, pieces.delays.cumsum()), prepend=0),
        np.interp(at, source, pieces.pressures),
        pieces.severed[at.astype(np.intp)],
    )
