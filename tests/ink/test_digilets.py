from pathlib import Path

import pytest

from inkveil.errors import BadInput
from inkveil.ink.datasets import read_dataset

POINTS = "0.0 1.0 0.2 1 0.0 0.35 0.75 0.4 0 0.02 0.7 0.5 0.6 1 0.5"


def label(index: int) -> str:
    return " ".join("1.0" if place == index else "0.0" for place in range(62))


def test_strokes_units_and_labels(tmp_path: Path) -> None:
    (tmp_path / "007.txt").write_text("".join(f"{POINTS}\n{label(index)}\n" for index in (3, 10, 61)))
    samples = read_dataset(tmp_path)
    assert [(s.label, s.writer) for s in samples] == [(symbol, "digilets/007") for symbol in "3aZ"]
    first, second = samples[0].strokes or []
    assert (first.x, first.y, first.t, first.p) == (pytest.approx([0, 96]), [0, 60], [0, 20], [0.2, 0.4])
    assert (second.y, second.t) == ([120], [500])


def test_missing_and_listed_samples_are_dropped(tmp_path: Path) -> None:
    lines = ["", *(f"0.5 0.5 {pressure} 1 0" for pressure in (0.1, 0.2, 0.3))]
    (tmp_path / "007.txt").write_text("".join(f"{line}\n{label(4)}\n" for line in lines))
    flaws = "- Missing\n    - 006\n        - 4 1 (is 3)\n    - 007 (scribble)\n        - 4 2 (is 3)\n"
    (tmp_path / "info.txt").write_text(flaws)
    assert [stroke.p for s in read_dataset(tmp_path) for stroke in s.strokes or []] == [[0.1], [0.3]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{POINTS}\n{label(0)}\n{POINTS}", "line 3: a DigiLeTs label line should follow"),
        (f"{POINTS}\n{label(0)[:40]}", "line 2: a DigiLeTs label is 62 numbers"),
        (f"{POINTS} 0.5\n{label(0)}", "line 1: a DigiLeTs point is 5 numbers"),
    ],
    ids=range(3),
)
def test_a_truncated_file_is_refused(tmp_path: Path, text: str, cause: str) -> None:
    (tmp_path / "007.txt").write_text(text)
    with pytest.raises(BadInput, match=cause):
        read_dataset(tmp_path / "007.txt")
