import string
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import numpy as np
import pytest

from inkveil.defense.classifier import classify
from inkveil.defense.kinds import Defense
from inkveil.defense.series import ink_series, strokes_of
from inkveil.errors import BadInput, NotFound
from inkveil.ink.glyphs import glyph
from inkveil.ink.sample import Sample, Stroke

DEFENSES = get_args(Defense)


def read(name, samples, defense="tta"):
    labels, probabilities = classify(name, samples, defense)
    return "".join(labels[index] for index in probabilities.argmax(1))


def redrawn(sample, change):
    paths = [change(np.array([stroke.x, stroke.y])).tolist() for stroke in sample.strokes]
    return Sample(strokes=[Stroke(x=x, y=y) for x, y in paths])


def denser(xy):
    places = np.arange(3 * xy.shape[1] - 2) / 3
    return np.array([np.interp(places, np.arange(len(row)), row) for row in xy])


@pytest.mark.parametrize("defense", ["tta", "none", "median"])
@pytest.mark.parametrize(
    ("name", "text"), [("digits", "02345678"), ("upper", "ABEHKN"), ("lower", "abdehk"), ("alnum", "38ABd")]
)
def test_each_alphabet_is_read(name, text, defense):
    assert read(name, [glyph(character) for character in text], defense) == text


@pytest.mark.parametrize("defense", ["noise", "rse"])
def test_the_noisy_baselines_are_mostly_right(defense):
    assert read("digits", [glyph("3")] * 100, defense).count("3") > 80


@pytest.mark.parametrize("defense", DEFENSES)
def test_only_the_random_defences_differ_from_call_to_call(defense):
    first, second = (classify("digits", [glyph("1"), glyph("9")], defense)[1] for _ in range(2))
    assert np.array_equal(first, second) == (defense in ("none", "median"))


@pytest.mark.parametrize(
    "change",
    [lambda xy: xy + 1e6, lambda xy: xy * 1e-200, lambda xy: xy * 1e300, lambda xy: xy.repeat(3, 1), denser],
)
def test_position_scale_and_sampling_do_not_matter(change):
    moved, original = ink_series("digits", [redrawn(glyph("4"), change), glyph("4")])
    assert moved == pytest.approx(original, abs=1e-5)


def test_a_straight_stroke_is_spread_evenly_from_minus_one_to_one():
    ((x, y, lifted),) = ink_series("digits", [Sample(strokes=[Stroke(x=[3, 3, 3], y=[10, 11, 50])])])
    assert not x.any() and not lifted.any()
    assert y == pytest.approx(np.linspace(-1, 1, 50), abs=1e-5)


def test_a_jump_between_strokes_is_marked_as_lifted():
    gap = Sample(strokes=[Stroke(x=[0, 14], y=[0, 0]), Stroke(x=[21, 49], y=[0, 0])])
    (series,) = ink_series("digits", [gap])
    assert series[2] == pytest.approx([0] * 15 + [1] * 7 + [0] * 28, abs=1e-3)
    assert [len(stroke.x) for stroke in strokes_of(series)] == [15, 1, 1, 1, 1, 1, 1, 29]


def test_a_small_zigzag_does_not_draw_the_steps_to_itself():
    # It makes the upper half of the line 2.7 times as long, which by arc length would take 36 steps.
    zigzag = np.where(np.arange(50) < 25, 0.05 * (-1.0) ** np.arange(50), 0)
    line = Sample(strokes=[Stroke(x=zigzag.tolist(), y=np.linspace(-1, 1, 50).tolist())])
    assert 25 <= (ink_series("digits", [line])[0, 1] < 0).sum() <= 28


@pytest.mark.parametrize("defense", DEFENSES)
def test_dots_and_dashes_get_probabilities(defense):
    strokes = [Stroke(x=[5], y=[5]), Stroke(x=[2, 2], y=[7, 7]), Stroke(x=[0, 9], y=[1, 1])]
    labels, probabilities = classify("lower", [Sample(strokes=[stroke]) for stroke in strokes], defense)
    assert "".join(labels) == string.ascii_lowercase
    assert probabilities.sum(1) == pytest.approx(np.ones(3), abs=1e-5)


def test_a_sample_does_not_depend_on_its_neighbours():
    dot = Sample(strokes=[Stroke(x=[5], y=[5])])
    together = ink_series("digits", [glyph("8"), dot, glyph("2")] * 50)
    assert together[-1] == pytest.approx(ink_series("digits", [glyph("2")])[0], abs=1e-5)
    assert not together[-2].any()


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(4) as pool:
        assert "".join(pool.map(lambda c: read("digits", [glyph(c)]), "2368" * 10)) == "2368" * 10


def test_bad_requests_name_their_cause():
    with pytest.raises(NotFound, match="no bundled model is named") as unknown:
        classify("../digits", [glyph("1")])
    with pytest.raises(BadInput, match=r"samples\[1\] has no strokes, but digits takes strokes") as wrong:
        classify("digits", [glyph("1"), Sample(vector=[1.0])])
    assert (unknown.value.code, wrong.value.code) == ("unknown_model", "wrong_kind")
    with pytest.raises(BadInput, match="there are no samples"):
        classify("digits", [])
    with pytest.raises(BadInput, match="not 'magic'"):
        classify("digits", [glyph("1")], "magic")


def test_serving_imports_neither_torch_nor_numba():
    check = "import sys, inkveil.defense.classifier; sys.exit(bool({'torch', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
