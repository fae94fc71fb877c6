from pathlib import Path

import pytest

from inkveil.errors import BadInput
from inkveil.ink.datasets import read_dataset, read_samples

HEADER = ".COORD T Y X\n.X_POINTS_PER_MM 10\n.Y_POINTS_PER_INCH 508\n"
# Blocks 0 and 2 are ink and block 1 is in the air. The empty block has no number.
POINTS = """.INCLUDE abc/abc.doc
.WRITER_ID ann
.PEN_DOWN
0 20 10
5 40 20
9 60 30
.PEN_UP
.DT 40
.PEN_UP
50 0 0
.PEN_DOWN
60 80 40
70 100 50
"""


def data_set(root: Path, segments: str, include: str = "abc/data/ann.dat") -> Path:
    files = {
        "include/abc/abc.doc": HEADER,
        "include/abc/data/ann.dat": POINTS,
        "data/1a/abc/ann.dat": f".VERSION 1.0\n.INCLUDE {include}\n{segments}\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root / "data/1a/abc/ann.dat"


@pytest.mark.parametrize("start", [".", "data", "data/1a", "data/1a/abc/ann.dat"])
def test_columns_resolution_and_writer(tmp_path: Path, start: str) -> None:
    data_set(tmp_path, '.SEGMENT WORD 0-2 OK "it"\n.SEGMENT CHARACTER 0 OK "i"')
    (sample,) = read_dataset(tmp_path / start)
    stroke = {"x": [1, 2, 3], "y": [-1, -2, -3], "t": [0, 5, 9]}
    assert sample.model_dump(exclude_none=True) == {"strokes": [stroke], "label": "i", "writer": "ab/ann"}


@pytest.mark.parametrize(
    ("ranges", "xs"),
    [
        ("0-2", [[1, 2, 3], [4, 5]]),
        ("0:1-0:2", [[2, 3]]),
        ("0:2-2:0", [[3], [4]]),
        ("0-0:1,2", [[1, 2], [4, 5]]),
        ("0:1", [[2]]),
    ],
)
def test_ranges(tmp_path: Path, ranges: str, xs: list[list[int]]) -> None:
    (sample,) = read_dataset(data_set(tmp_path, f'.SEGMENT CHARACTER {ranges} ? "a"'))
    assert [stroke.x for stroke in sample.strokes or []] == xs


def test_a_self_contained_file_with_sets_and_several_writers(tmp_path: Path) -> None:
    path = tmp_path / "digits.tra"
    path.write_bytes(
        b'.COMMENT caf\xe9\r\n.WRITER_ID a\r\n.SEGMENT DIGIT 0 ? "\\""\r\n.PEN_DOWN\r\n 1 2\r\n'
        b".START_SET\r\n.WRITER_ID b\r\n.PEN_DOWN\r\n 3 4\r\n.SEGMENT DIGIT 0\r\n"
    )
    read = [(s.label, s.writer, stroke.x) for s in read_samples(path) for stroke in s.strokes or []]
    assert read == [('"', "a", [1]), (None, "b", [3])]
    with pytest.raises(BadInput, match=r"line 10: .* need a label"):
        read_dataset(path)


@pytest.mark.parametrize(
    ("segments", "cause"),
    [
        ("", "no UNIPEN .SEGMENT"),
        ('.SEGMENT CHARACTER 0-3 ? "a"', "line 3: the segment needs pen block 3 but there are 3"),
        ('.SEGMENT CHARACTER 0-0:3 ? "a"', "line 3: the segment needs point 3 of a block that has 3"),
        ('.SEGMENT CHARACTER 2-0 ? "a"', "runs backwards"),
        ('.SEGMENT CHARACTER 0:2-0:1 ? "a"', "runs backwards"),
        ('.SEGMENT CHARACTER 0 ? "a', "line 3: a segment should read like"),
        ('.SEGMENT CHARACTER 3 ? "a"\n.PEN_DOWN\n1 2', "line 4: the block's 2 numbers are not rows of T Y X"),
        (".COORD X T", "line 3: .COORD must name X and Y"),
    ],
)
def test_a_broken_file_is_named_with_its_cause(tmp_path: Path, segments: str, cause: str) -> None:
    path = data_set(tmp_path, segments)
    with pytest.raises(BadInput) as refusal:
        read_dataset(path)
    assert refusal.value.detail.startswith(str(path)) and cause in refusal.value.detail


@pytest.mark.parametrize(
    ("include", "cause"),
    [
        ("../other.dat", "leads outside"),
        ("{root}/other.dat", "leads outside"),
        ("link.dat", "leads outside"),
        ("absent.dat", "is not in"),
        ("loop.dat", "forms a cycle"),
        ("many.dat", "more than 100 files"),
    ],
)
def test_includes_stay_in_the_data_set_and_end(tmp_path: Path, include: str, cause: str) -> None:
    path = data_set(tmp_path, '.SEGMENT CHARACTER 0 ? "a"', include.format(root=tmp_path))
    (tmp_path / "other.dat").write_text(POINTS)
    (tmp_path / "include/link.dat").symlink_to(tmp_path / "other.dat")
    (tmp_path / "include/loop.dat").write_text(".INCLUDE loop.dat")
    (tmp_path / "include/many.dat").write_text(".INCLUDE abc/abc.doc\n" * 100)
    with pytest.raises(BadInput, match=cause):
        read_dataset(path)
