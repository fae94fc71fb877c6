import json
import math

import numpy as np
import onnx
import onnxruntime
import pytest

from inkveil.bundled import NAMES, model_path
from inkveil.errors import BadInput, NotFound
from inkveil.ink.features import FEATURES, ink_features
from inkveil.ink.glyphs import CHARACTERS, glyph
from inkveil.ink.sample import Stroke


def read(name: str, characters: list[list[Stroke]]) -> str:
    session = onnxruntime.InferenceSession(model_path(name))
    labels = json.loads(session.get_modelmeta().custom_metadata_map["inkveil.labels"])
    (scores,) = session.run(["scores"], {"ink": np.stack([ink_features(ink) for ink in characters])})
    return "".join(labels[index] for index in scores.argmax(1))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("digits", "0123456789"),
        ("upper", "".join(filter(str.isupper, CHARACTERS))),
        ("lower", "".join(filter(str.islower, CHARACTERS))),
        ("alnum", "2345678ABEHNTabdehin"),
    ],
)
def test_the_glyphs_are_read(name: str, text: str) -> None:
    assert read(name, [glyph(character).strokes or [] for character in text]) == text


def test_digits_survive_a_coarse_stretched_tablet_that_misses_pen_lifts() -> None:
    recorded = []
    for strokes in (glyph(digit).strokes or [] for digit in "0123456789"):
        x = [round(value * 1.4 / 8) for stroke in strokes for value in stroke.x]
        y = [round(value / 8) for stroke in strokes for value in stroke.y]
        recorded.append([Stroke(x=x, y=y)])
    assert read("digits", recorded) == "0123456789"


@pytest.mark.parametrize("name", NAMES)
def test_a_model_matches_the_features_and_stays_cheap(name: str) -> None:
    model = onnx.load(model_path(name))
    onnx.checker.check_model(model, full_check=True)
    assert {entry.key: entry.value for entry in model.metadata_props}["inkveil.features"] == FEATURES
    assert sum(node.op_type == "Relu" for node in model.graph.node) <= 6
    assert sum(math.prod(weight.dims) for weight in model.graph.initializer) <= 500_000


def test_unknown_names_are_refused() -> None:
    with pytest.raises(NotFound, match="digits, upper, lower, alnum"):
        model_path("greek")
    with pytest.raises(BadInput, match="no glyph"):
        glyph("?")
