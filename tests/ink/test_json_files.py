import json
from pathlib import Path

import pytest

from inkveil.errors import BadInput, TooLarge
from inkveil.ink.datasets import read_dataset, read_samples
from inkveil.ink.sample import MAX_VALUES

ONE = {"strokes": [{"x": [1, 2], "y": [3, 4]}], "label": "é", "writer": "ann"}
LINE = json.dumps(ONE, ensure_ascii=False)


def test_json_lines_as_windows_saves_them(tmp_path: Path) -> None:
    path = tmp_path / "set.jsonl"
    path.write_bytes(f"{LINE}\r\n\r\n{LINE}\r\n".encode("utf-8-sig"))
    assert [sample.model_dump(exclude_none=True) for sample in read_dataset(path)] == [ONE, ONE]


@pytest.mark.parametrize(("document", "count"), [(ONE, 1), ([ONE] * 2, 2), ({"samples": [ONE] * 3}, 3)])
def test_a_json_document_holds_one_sample_or_many(tmp_path: Path, document: object, count: int) -> None:
    path = tmp_path / "ink.json"
    path.write_text(json.dumps(document, indent=2))
    assert [sample.label for sample in read_samples(path)] == ["é"] * count


def test_only_a_data_set_needs_labels(tmp_path: Path) -> None:
    path = tmp_path / "set.jsonl"
    path.write_text(f'{json.dumps(ONE)}\n\n{{"vector": [1], "label": "a"}}')
    assert read_samples(path)[1].vector == [1]
    with pytest.raises(BadInput, match=r"set\.jsonl, line 3: .* need a writer"):
        read_dataset(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b" \n", "the file is empty"),
        (b"[]", "holds no samples"),
        (b"\x89PNG\r\n", "not UTF-8 text in InkML, JSON"),
        (LINE.encode("latin-1"), "is not UTF-8"),
        (f"{LINE}\n{LINE[:30]}".encode(), "line 2: the JSON here is broken or cut short"),
        (b"[" * 100_000, "nests too deeply"),
        (f"[{LINE}, 7]".encode(), "line 1, sample 1, $: a stroke or a list of points should be here"),
        (b'\n{"vector": [NaN]}', "line 2: vector[0]: Input should be a finite number"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named_with_its_cause(tmp_path: Path, content: bytes, cause: str) -> None:
    path = tmp_path / "ink.json"
    path.write_bytes(content)
    with pytest.raises(BadInput) as refusal:
        read_samples(path)
    assert refusal.value.detail.startswith(str(path)) and cause in refusal.value.detail


def test_a_missing_file_and_an_empty_folder(tmp_path: Path) -> None:
    with pytest.raises(BadInput, match=r"absent\.json: No such file"):
        read_samples(tmp_path / "absent.json")
    with pytest.raises(BadInput, match="holds no samples"):
        read_dataset(tmp_path)


def test_a_sample_past_the_limit_is_located(tmp_path: Path) -> None:
    path = tmp_path / "big.json"
    path.write_text(json.dumps({"vector": [0] * (MAX_VALUES + 1)}))
    with pytest.raises(TooLarge, match=r"big\.json, line 1"):
        read_samples(path)
