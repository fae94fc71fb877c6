"""Made-up handwriting, for demonstrations and tests that have no data set."""

import numpy as np

from inkveil.errors import BadInput
from inkveil.ink.sample import Sample, Stroke
from inkveil.ink.traces import Points

# Corner points as "xy" on a 10 × 10 grid, y down. A bar lifts the pen; a doubled point stays sharp.
_OUTLINES = {
    "0": "40 11 05 18 49 68 75 61 30",
    "1": "23 50 50 59",
    "2": "12 20 50 63 36 09 09 79",
    "3": "11 40 61 63 34 34 65 68 39 08",
    "4": "30 06 06 76|52 59",
    "5": "20 14 14 43 66 58 29 08|20 70",
    "6": "50 22 06 19 59 66 44 16",
    "7": "00 70 70 29",
    "8": "61 30 01 23 66 68 39 08 16 53 61",
    "9": "61 30 01 04 34 61 61 65 59",
    "A": "09 40 40 89|26 66",
    "B": "10 19|10 50 62 44 24 24 65 78 49 19",
    "C": "71 40 11 05 18 49 78",
    "E": "10 19 19 79|10 70|14 64",
    "H": "00 09|70 79|05 75",
    "I": "40 49|10 70|19 79",
    "K": "10 19|70 15 15 79",
    "L": "10 19 19 79",
    "N": "09 00 00 79 79 70",
    "T": "00 80|40 49",
    "V": "00 49 49 80",
    "a": "74 43 04 08 39 67 73 73 78 99",
    "b": "10 19 19 15 44 66 59 19",
    "c": "63 32 04 08 39 68",
    "d": "65 34 06 19 58 60 60 69",
    "e": "16 55 73 41 03 07 39 78",
    "h": "10 19 19 15 44 65 69",
    "i": "44 49|41",
    "k": "10 19|54 17 17 69",
    "l": "40 47 49 69",
    "n": "13 19 19 14 42 74 79",
    "t": "30 37 49 68|13 63",
    "v": "03 39 39 63",
}
CHARACTERS = "".join(_OUTLINES)


def glyph(character: str) -> Sample:
    """One of `CHARACTERS`, labelled, in a box of 90 × 90 units."""
    if character not in _OUTLINES:
        raise BadInput("unknown_glyph", f"there is no glyph for {character!r}, only for {CHARACTERS}")
    return Sample(strokes=[_stroke(outline) for outline in _OUTLINES[character].split("|")], label=character)


def corners_of(outline: str) -> Points:
    return np.array([complex(int(x), int(y)) for x, y in map(tuple, outline.split())])


def rounded(corners: Points, times: int) -> Points:
    """Chaikin's corner cutting. Points crowd in the bends, so a pen that keeps time by them slows there."""
    for _ in range(times):
        cuts = np.stack([3 * corners[:-1] + corners[1:], corners[:-1] + 3 * corners[1:]], axis=1) / 4
        corners = np.concatenate([corners[:1], cuts.ravel(), corners[-1:]])
    return corners


def _stroke(outline: str) -> Stroke:
    points = rounded(10 * corners_of(outline), times=2)
    return Stroke(x=points.real.tolist(), y=points.imag.tolist())
