import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

torch = pytest.importorskip("torch")

from inkveil.errors import BadInput  # noqa: E402
from inkveil.ink.datasets.split import is_held_out  # noqa: E402
from inkveil.ink.features import SHAPE, ink_features  # noqa: E402
from inkveil.ink.glyphs import glyph  # noqa: E402
from inkveil.lab.export import export  # noqa: E402
from inkveil.lab.network import Network  # noqa: E402
from inkveil.lab.recognizers import train_recognizers  # noqa: E402


def data_set(path: Path, writers: int, held_out_labels: str = "018") -> Path:
    lines = []
    for writer in (f"writer{index}" for index in range(writers)):
        for shape, label in zip("018", held_out_labels if is_held_out(writer) else "018", strict=True):
            lines.append(glyph(shape).model_copy(update={"writer": writer, "label": label}).model_dump_json())
    path.write_text("\n".join(lines))
    return path


def test_training_learns_repeatably_and_never_from_held_out_writers(tmp_path: Path) -> None:
    stages: list[tuple[str, int, int]] = []
    plain, swapped = data_set(tmp_path / "a.jsonl", 30), data_set(tmp_path / "b.jsonl", 30, "180")
    first = train_recognizers([plain], tmp_path / "a", ["digits"], 30, lambda *stage: stages.append(stage))
    second = train_recognizers([swapped], tmp_path / "b", ["digits"], 30, lambda *_: None)

    assert first == {"digits": {"validation": 1, "test": 1}}
    assert second == {"digits": {"validation": 1, "test": 0}}
    assert (tmp_path / "a/digits.onnx").read_bytes() == (tmp_path / "b/digits.onnx").read_bytes()
    assert (stages[0], stages[-1]) == (("trunk", 1, 30), ("digits", 3, 3))
    session = onnxruntime.InferenceSession(tmp_path / "a/digits.onnx")
    assert session.run(None, {"ink": ink_features(glyph("8").strokes or [])[None]})[0].argmax() == 8


@pytest.mark.parametrize(
    ("writers", "name", "epochs", "code"),
    [
        (30, "greek", 1, "unknown_model"),
        (30, "digits", 0, "bad_epochs"),
        (30, "upper", 1, "too_few_writers"),
        (1, "digits", 1, "too_few_writers"),
    ],
)
def test_a_hopeless_request_is_refused(
    tmp_path: Path, writers: int, name: str, epochs: int, code: str
) -> None:
    with pytest.raises(BadInput) as refusal:
        train_recognizers([data_set(tmp_path / "a.jsonl", writers)], tmp_path, [name], epochs, print)
    assert refusal.value.code == code


def test_the_exported_model_computes_what_the_network_does(tmp_path: Path) -> None:
    network, ink = Network(3), torch.rand(8, *SHAPE)
    network(ink)  # moves BatchNorm's statistics off their defaults
    export(network, "abc", 0.5, [], tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (scores,) = session.run(["scores"], {"ink": ink.numpy()})
    assert np.abs(scores - 2 * network(ink).detach().numpy()).max() < 1e-5
    assert json.loads(session.get_modelmeta().custom_metadata_map["inkveil.labels"]) == ["a", "b", "c"]
