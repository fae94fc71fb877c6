"""An ONNX model in the clear, in floating point: what private answers are compared with."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from inkveil.errors import BadInput
from inkveil.ink import features
from inkveil.ink.sample import Sample
from inkveil.mpc.ring import Floats
from inkveil.onnx_session import open_session
from inkveil.sdk.lists import parse_list
from inkveil.sdk.model_file import load_model, metadata, read_preprocessing
from inkveil.softmax import softmax

ELEMENT_TYPES = {"tensor(double)": np.float64, "tensor(float16)": np.float16}


class Plaintext:
    def __init__(self, model: onnx.ModelProto) -> None:
        try:
            self._session = open_session(model.SerializeToString())
        except Exception as error:  # onnxruntime's errors have no common base
            raise BadInput("invalid_model", f"onnxruntime cannot load the model: {error}") from None
        self._input = self._session.get_inputs()[0]

    def run(self, rows: Floats) -> list[NDArray[Any]]:
        """Each output as (rows, values), whatever batch size the model was exported with."""
        fixed = self._input.shape[0]
        size = fixed if isinstance(fixed, int) and fixed > 0 else len(rows)
        padded = np.resize(
            rows.astype(ELEMENT_TYPES.get(self._input.type, np.float32)),
            (len(rows) + -len(rows) % size, *rows.shape[1:]),
        )
        batches = [
            self._session.run(None, {self._input.name: padded[i : i + size]})
            for i in range(0, len(rows), size)
        ]
        return [
            np.concatenate([np.reshape(o, (size, -1)) for o in output])[: len(rows)]
            for output in zip(*batches, strict=True)
        ]


class Recognizer:
    """A file from `inkveil train`, which says how to prepare a sample and what its classes are called."""

    def __init__(self, path: Path) -> None:
        self.path, self.source = path, load_model(path)
        self.preprocessing, labels = read_preprocessing(self.source), metadata(self.source, "labels")
        if not labels or not (self.preprocessing or metadata(self.source, "features") == features.FEATURES):
            raise BadInput(
                "invalid_model", f"{path} lacks the labels or preprocessing that `inkveil train` writes"
            )
        self.labels = parse_list(labels, f"{path}'s inkveil.labels")
        self.channels = self.preprocessing.result_names if self.preprocessing else list(features.CHANNELS)
        self._plaintext = Plaintext(self.source)

    def signal(self, sample: Sample, place: str) -> Floats:
        if self.preprocessing:
            return self.preprocessing(self.preprocessing.select(sample, place))
        if sample.strokes is None:
            raise BadInput("wrong_kind", f"{place} has no strokes, but {self.path} takes strokes")
        return features.ink_features(sample.strokes).astype(float)

    def probabilities(self, signals: Floats) -> NDArray[Any]:
        output = self._plaintext.run(signals)[0]
        if self.source.graph.output[0].name != "probabilities":
            return softmax(output)
        shares: NDArray[Any] = output / output.sum(1, keepdims=True)
        return shares


def winners(outputs: list[NDArray[Any]], classes: int | None) -> NDArray[Any] | None:
    """Each row's class, from a model's own ranking or else from its scores; None if it gives neither."""
    ranked = [output[:, 0] for output in outputs if output.dtype.kind == "i"]
    if classes and ranked:
        return ranked[0]
    return outputs[0].argmax(1) if outputs[0].shape[1] == classes else None
