import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from inkveil.errors import BadInput
from inkveil.ink.glyphs import CHARACTERS, glyph
from inkveil.ink.sample import MAX_STROKES, Stroke
from inkveil.ink.splitting import split_characters

# Strokes that come near each other without touching, in a box 90 high like the glyphs'.
LOOSE = {
    "H": [[0, 90j], [60, 60 + 90j], [7 + 45j, 53 + 45j]],
    "K": [[0, 90j], [55, 8 + 45j, 55 + 90j]],
    "k": [[0, 90j], [40 + 40j, 7 + 62j], [10 + 65j, 42 + 90j]],
    "M": [[0, 90j], [3, 35 + 55j, 67], [70, 70 + 90j]],
    "E": [[0, 90j], [7, 55], [7 + 45j, 48 + 45j], [7 + 90j, 55 + 90j]],
    "R": [[0, 90j], [5, 40 + 3j, 52 + 20j, 40 + 40j, 7 + 45j, 55 + 90j]],
    "5": [[10, 5 + 40j, 35 + 35j, 52 + 60j, 35 + 88j, 85j], [18, 65 - 3j]],
    "7": [[0, 55, 20 + 90j], [15 + 48j, 60 + 48j]],
    "j": [[25 + 35j, 25 + 105j, 12 + 120j, 108j], [29 + 12j]],
}


def paths(character):
    if character.startswith("loose "):
        return [np.array(path, complex) for path in LOOSE[character[-1]]]
    return [np.array(stroke.x) + 1j * np.array(stroke.y) for stroke in glyph(character).strokes]


def write(text, gap=30, slant=0.0):
    """The strokes of the text, and the right split."""
    line, groups, edge = [], [], 0
    for own in map(paths, text):
        across = np.concatenate(own).real
        groups.append(list(range(len(line), len(line) + len(own))))
        line += [path + edge - across.min() - slant * path.imag for path in own]
        edge += np.ptp(across) + gap
    return [Stroke(x=path.real.tolist(), y=path.imag.tolist()) for path in line], groups


@pytest.mark.parametrize("character", [*CHARACTERS, *(f"loose {name}" for name in LOOSE)])
def test_a_character_alone_stays_whole(character):
    strokes, groups = write([character])
    assert split_characters(strokes) == groups


@pytest.mark.parametrize("gap", [10, 30, 70])
@pytest.mark.parametrize(
    "text", ["11", "ll", "17", "111", "2025", "1441", "little", "kit", "THINK", "B4t5Ei"]
)
def test_a_string_is_split_into_its_characters(text, gap):
    strokes, groups = write(text, gap)
    assert split_characters(strokes) == groups


def test_strokes_that_do_not_touch_stay_together_in_a_string():
    strokes, groups = write([f"loose {name}" for name in LOOSE])
    assert split_characters(strokes) == groups


@pytest.mark.parametrize(("gap", "slant"), [(0, 0), (-4, 0), (15, 0.35), (15, -0.3)])
def test_characters_may_touch_or_lean(gap, slant):
    strokes, groups = write("45A2Tb", gap, slant)
    assert split_characters(strokes) == groups


def test_dots_and_bars_may_come_after_the_word():
    strokes, _ = write("title")
    late = [strokes[index] for index in (0, 2, 4, 6, 7, 1, 3, 5)]
    assert split_characters(late) == [[0, 5], [1, 6], [2, 7], [3], [4]]


def test_characters_come_from_left_to_right_whenever_they_were_written():
    strokes, _ = write("240")
    assert split_characters([strokes[index] for index in (3, 1, 2, 0)]) == [[3], [1, 2], [0]]


@pytest.mark.parametrize(("scale", "shift"), [(1e-300, 0), (1e-3, -7), (1, 1e12), (1e305, 1e308), (8e305, 0)])
def test_position_and_unit_do_not_matter(scale, shift):
    strokes, groups = write("4it1")
    moved = [
        Stroke(x=[(x - 130) * scale + shift for x in stroke.x], y=[y * scale - shift for y in stroke.y])
        for stroke in strokes
    ]
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        assert split_characters(moved) == groups


def test_the_sampling_rate_does_not_matter():
    strokes, groups = write("Hit45")

    def denser(values):
        return np.interp(np.arange(0, len(values) - 0.99, 0.05), range(len(values)), values).tolist()

    assert split_characters([Stroke(x=denser(s.x), y=denser(s.y)) for s in strokes]) == groups


@pytest.mark.parametrize(
    ("ink", "groups"),
    [
        ([([3], [3])], [[0]]),
        ([([0, 9], [0, 0])], [[0]]),
        ([([0], [0]), ([5], [0]), ([10], [0])], [[0], [1], [2]]),
        ([([0, 9], [0, 0]), ([15, 24], [0, 0])], [[0], [1]]),
        ([([0, 0], [0, 9]), ([4, 4], [0, 9])], [[0], [1]]),
        ([([0, 0], [0, 9]), ([1e9, 1e9], [0, 9])], [[0], [1]]),
        ([([], []), ([0, 0], [0, 9]), ([6, 6], [0, 9]), ([], [])], [[0, 1], [2, 3]]),
    ],
)
def test_dots_straight_lines_and_empty_strokes(ink, groups):
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        assert split_characters([Stroke(x=x, y=y) for x, y in ink]) == groups


@pytest.mark.parametrize("strokes", [[], [Stroke(x=[], y=[])]])
def test_no_ink_is_refused(strokes):
    with pytest.raises(BadInput, match="no points"):
        split_characters(strokes)


def test_a_very_long_line_is_split_like_a_short_one():
    strokes, groups = write("4i1H" * (MAX_STROKES // 8))
    assert split_characters(strokes) == groups


@pytest.mark.parametrize("spread", [0, 1, 1e3])
def test_every_stroke_of_a_heap_is_in_one_character(spread):
    rng = np.random.default_rng(0)
    ink = spread * rng.random((MAX_STROKES, 2, 1)) + bool(spread) * rng.random((MAX_STROKES, 2, 3))
    strokes = [Stroke(x=x, y=y) for x, y in ink.tolist()]
    began = time.thread_time()
    groups = split_characters(strokes)
    assert time.thread_time() - began < 5
    assert sorted(index for group in groups for index in group) == list(range(MAX_STROKES))


def test_threads_do_not_disturb_each_other():
    lines, groups = zip(*(write(text) for text in ["2025", "Hit", "kettle"] * 10), strict=True)
    with ThreadPoolExecutor(4) as pool:
        assert tuple(pool.map(split_characters, lines)) == groups


def test_splitting_needs_neither_torch_nor_numba():
    code = "import sys, inkveil.ink.splitting; sys.exit(bool({'torch', 'numba'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def made_up_set(path, writers):
    rows = [
        glyph(character).model_dump(exclude_none=True) | {"writer": f"w{writer}"}
        for writer in range(writers)
        for character in "14HTilt"
    ]
    path.write_text(json.dumps(rows))
    return [path]


def test_training_learns_and_repeats_itself(tmp_path, monkeypatch):
    splitter = pytest.importorskip("inkveil.lab.splitter")
    monkeypatch.setattr(splitter, "_BATCHES", 25)
    monkeypatch.setattr(splitter, "_BATCH", 16)
    monkeypatch.setattr(splitter, "_TRIAL_STRINGS", 50)
    data, told = made_up_set(tmp_path / "set.json", 30), []
    for name in "ab":
        rates = splitter.train_splitter(data, tmp_path / name, 2, lambda *step: told.append(step))
    assert told == [("splitter", 1, 2), ("splitter", 2, 2)] * 2
    assert list(rates) == list(splitter.TRIALS)
    assert rates["natural size"] > 0.9
    assert (tmp_path / "a/splitter.npz").read_bytes() == (tmp_path / "b/splitter.npz").read_bytes()


@pytest.mark.parametrize(
    ("writers", "epochs", "cause"), [(30, 0, "at least 1 epoch"), (1, 1, "more writers")]
)
def test_training_refuses_what_cannot_work(tmp_path, writers, epochs, cause):
    splitter = pytest.importorskip("inkveil.lab.splitter")
    with pytest.raises(BadInput, match=cause):
        splitter.train_splitter(made_up_set(tmp_path / "set.json", writers), tmp_path, epochs, print)
