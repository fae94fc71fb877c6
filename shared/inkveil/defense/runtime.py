"""A classifier's ONNX file under onnxruntime, with or without noise layers."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.random import Generator

from inkveil.defense.methods import LAYER_NOISE
from inkveil.defense.transforms import Series
from inkveil.onnx_session import open_session
from inkveil.sdk.model_file import load_model, metadata


class Runtime:
    """Any number of threads may share one."""

    def __init__(self, path: Path) -> None:
        self._model = load_model(path)
        self._session = open_session(self._model.SerializeToString())
        self.channels: int = self._session.get_inputs()[0].shape[1]
        self.labels: tuple[str, ...] = tuple(json.loads(metadata(self._model, "labels") or "[]"))

    def scores(self, series: Series, noise: Generator | None = None) -> Series:
        session, feed = self._session, {self._model.graph.input[0].name: series}
        if noise is not None:
            session = self._noisy
            for port in session.get_inputs()[1:]:
                feed[port.name] = (
                    noise.standard_normal((len(series), *port.shape[1:]), np.float32) * LAYER_NOISE
                )
        scores: Series = session.run(None, feed)[0]
        return scores

    @cached_property
    def _noisy(self) -> Any:
        """The noise comes in as further inputs: onnxruntime's own generator is seeded once, and weakly."""
        model = onnx.shape_inference.infer_shapes(self._model)
        graph = model.graph
        types = {value.name: value.type for value in (*graph.input, *graph.value_info)}
        convolutions = [(index, node) for index, node in enumerate(graph.node) if node.op_type == "Conv"]
        for index, node in reversed(convolutions[1:]):
            source, noise = node.input[0], f"{node.name}.noise"
            node.input[0] = f"{node.name}.noisy"
            graph.input.append(onnx.helper.make_value_info(noise, types[source]))
            graph.node.insert(index, onnx.helper.make_node("Add", [source, noise], node.input[:1]))
        return open_session(model.SerializeToString())
