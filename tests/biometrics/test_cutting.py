import numpy as np
import pytest

from inkveil.biometrics.cutting import MAX_STROKES
from inkveil.biometrics.made_up import writing
from inkveil.biometrics.reading import read
from inkveil.ink.sample import Sample
from tests.biometrics.ink import altered, polyline, side_by_side

CHARACTERS = {
    "wide m": polyline([(0, 0), (0, 9), (9, 0), (18, 9), (27, 0), (36, 9), (40, 7)]),
    "W in four strokes apart": polyline(
        [(0, 0), (3, 9)], [(4, 9), (7, 0)], [(8, 0), (11, 9)], [(12, 9), (15, 0)]
    ),
    "wide H with gaps": polyline([(0, 0), (0, 9)], [(30, 0), (30, 9)], [(2, 5), (28, 5)]),
    "i": polyline([(0, 4), (0, 9)], [(3, 0)]),
    "l": polyline([(0, 0), (0, 9)]),
    "dash": polyline([(0, 0), (20, 0), (50, 0)]),
    "wobbly dash": polyline([(x, x // 4 % 2) for x in range(80)]),
}


def strokes_of_each(sample: Sample) -> list[int]:
    traces = read(sample).pieces.traces
    return np.add.reduceat(traces.lands, traces.starts).tolist()


@pytest.mark.parametrize("name", CHARACTERS)
def test_a_character_stays_whole(name):
    assert strokes_of_each(CHARACTERS[name]) == [len(CHARACTERS[name].strokes)]


def test_a_flickering_dot_is_no_character():
    assert read(polyline([(5, 5), (5, 6), (5, 5), (6, 5)])) is None


@pytest.mark.parametrize("writer", range(4))
def test_a_printed_line_is_cut_between_its_characters(writer):
    samples = writing(writer, 23)
    assert strokes_of_each(side_by_side(samples)) == [len(sample.strokes) for sample in samples]


def test_lines_above_one_another_are_kept_apart():
    samples = writing(0, 16)
    (lower,) = altered([side_by_side(samples[8:])], y=lambda y: y + 130)
    page = Sample(strokes=side_by_side(samples[:8]).strokes + lower.strokes)
    assert strokes_of_each(page) == [len(sample.strokes) for sample in samples]


def test_late_dots_and_bars_join_their_letters():
    stems = [[(x, 0), (x, 9)] for x in range(0, 60, 10)]
    assert strokes_of_each(polyline(*stems, [(11, -4)], [(37, 3), (43, 3)])) == [1, 2, 1, 1, 2, 1]


def test_joined_up_writing_is_cut_at_ligatures_and_loses_no_point():
    turn = np.linspace(0, 17 * 2 * np.pi, 600)
    pieces = read(polyline(list(zip(0.5 * turn + np.sin(turn), 2 * np.cos(turn), strict=True)))).pieces
    assert (len(pieces), pieces.traces.sizes.sum()) == (10, 600)
    firsts, lasts = pieces.strokes()
    assert pieces.severed[firsts].tolist() == [False] + [True] * 9
    assert pieces.severed[lasts].tolist() == [True] * 9 + [False]


def test_a_scribble_keeps_its_largest_strokes():
    assert strokes_of_each(polyline(*([(0, 0), (1, length)] for length in range(1, 500)))) == [MAX_STROKES]
