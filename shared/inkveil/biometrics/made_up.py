"""Made-up handwriting for demonstrations and tests: one alphabet, in a consistent style for each writer."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from inkveil.ink.glyphs import corners_of, rounded
from inkveil.ink.sample import Sample, Stroke
from inkveil.ink.traces import Points

# Strokes are divided by "|". A point is two digits, x and y, with y pointing down; doubling it makes a corner.
_GLYPHS = {
    "0": "30 02 07 39 67 62 30",
    "1": "13 40 40 49",
    "2": "02 30 62 35 09 09 69",
    "3": "01 40 53 24 24 66 49 08",
    "4": "30 06 06 66|43 49",
    "5": "10 04 04 43 67 39 08|10 60",
    "6": "50 12 07 39 67 44 06",
    "7": "00 60 60 29|15 65",
    "8": "51 20 02 56 49 18 25 51",
    "9": "51 20 03 34 51 51 58 19",
    "A": "09 30 30 69|16 56",
    "C": "61 30 03 07 39 68",
    "E": "00 09 09 59|00 50|04 44",
    "H": "00 09|60 69|05 65",
    "L": "00 09 09 59",
    "N": "09 00 00 69 69 60",
    "P": "00 09|00 40 53 05",
    "S": "51 20 02 55 48 08",
    "T": "30 39|00 60",
    "U": "00 07 39 67 60",
    "V": "00 39 39 60",
    "X": "00 69|60 09",
    "Z": "00 60 60 09 09 69",
}
_TICK_MS = 10
_PIXELS = 10


class _Style(NamedTuple):
    slant: float
    width: float
    pace: float
    """Milliseconds for each unit of length."""
    landing: float
    """Milliseconds that the pen rests before a stroke."""
    lifting: float
    flight: float
    """Milliseconds between strokes."""
    attack: float
    """Milliseconds that pressure takes to build up."""
    release: float
    swell: float
    """How much harder the pen presses at the end of a stroke than at its start."""


_LOWEST = np.array(_Style(-0.25, 0.7, 14, 0, 0, 70, 8, 8, -0.3))
_HIGHEST = np.array(_Style(0.45, 1.4, 55, 110, 110, 330, 90, 70, 0.6))
# The first four writers are as unlike as these ranges allow; later ones are drawn at random.
_CHOSEN = np.array(
    [
        [0.9, 0.2, 0.0, 0.0, 0.0, 0.0, 0.1, 0.9, 0.1],
        [0.1, 0.8, 0.9, 0.1, 0.9, 0.8, 0.9, 0.1, 0.9],
        [0.3, 0.1, 0.2, 1.0, 0.1, 1.0, 0.1, 0.0, 0.6],
        [0.6, 1.0, 0.6, 0.2, 0.1, 0.2, 1.0, 1.0, 0.0],
    ]
)


def writing(writer: int, count: int, seed: int = 0) -> list[Sample]:
    """Labelled characters with time and pressure. Each seed gives other characters in the same hand."""
    shares = _CHOSEN[writer] if writer < len(_CHOSEN) else np.random.default_rng(writer).random(len(_LOWEST))
    rng = np.random.default_rng([writer, seed])
    samples = []
    for label in np.resize(rng.permutation(list(_GLYPHS)), count).tolist():
        varied = (shares + rng.normal(0, 0.03, len(shares))).clip(0, 1)
        style = _Style(*(_LOWEST + varied * (_HIGHEST - _LOWEST)).tolist())
        samples.append(Sample(strokes=_character(label, style, rng), label=label, writer=f"made-up-{writer}"))
    return samples


def _character(label: str, style: _Style, rng: Generator) -> list[Stroke]:
    strokes, clock = [], 0.0
    for outline in _GLYPHS[label].split("|"):
        corners = corners_of(outline)
        corners += rng.normal(0, 0.15, 2 * len(corners)).view(complex)
        leaning = corners.real * style.width + (9 - corners.imag) * style.slant + 1j * corners.imag
        strokes.append(_stroke(rounded(leaning, times=3), style, clock))
        clock += len(strokes[-1].x) * _TICK_MS + style.flight
    return strokes


def _stroke(path: Points, style: _Style, start: float) -> Stroke:
    moving = np.abs(np.diff(path)).sum() * style.pace
    t = np.arange(0, style.landing + moving + style.lifting + _TICK_MS, _TICK_MS)
    points = np.interp(t, style.landing + np.linspace(0, moving, len(path)), path) * _PIXELS
    ramps = (1 - 0.8 * np.exp(-t / style.attack)) * (1 - 0.8 * np.exp((t - t[-1]) / style.release))
    pressure = 0.5 * ramps * (1 + style.swell * (t / t[-1] - 0.5))
    return Stroke(x=points.real.tolist(), y=points.imag.tolist(), t=(start + t).tolist(), p=pressure.tolist())
