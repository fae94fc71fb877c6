"""Writes a recogniser as ONNX."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

from inkveil.bundled.training_writers import writer_mark
from inkveil.ink.features import FEATURES, SHAPE
from inkveil.lab.layers import folded
from inkveil.lab.network import Network
from inkveil.lab.onnx_model import make_model


def export(
    network: Network, labels: Sequence[str], temperature: float, writers: Iterable[str], path: Path
) -> None:
    """BatchNorm is folded into the convolutions, and the temperature into the last layer."""
    network.eval()
    weights: list[TensorProto] = []
    nodes: list[onnx.NodeProto] = []

    def store(layer: str, weight: Tensor, bias: Tensor) -> list[str]:
        names = [f"{layer}.weight", f"{layer}.bias"]
        for name, tensor in zip(names, (weight, bias), strict=True):
            weights.append(numpy_helper.from_array(tensor.detach().contiguous().numpy(), name))
        return names

    source = "ink"
    for index, (weight, bias, stride) in enumerate(folded(network.body), 1):
        name, kernel = f"conv{index}", weight.shape[2]
        inputs = [source, *store(name, weight, bias)]
        geometry: dict[str, Any] = {"kernel_shape": [kernel], "strides": [stride], "pads": [kernel // 2] * 2}
        source = f"relu{index}"
        nodes.append(helper.make_node("Conv", inputs, [name], name, **geometry))
        nodes.append(helper.make_node("Relu", [name], [source], source))
    head = store("head", network.head.weight / temperature, network.head.bias / temperature)
    nodes.append(helper.make_node("GlobalAveragePool", [source], ["mean"], "mean"))
    nodes.append(helper.make_node("Flatten", ["mean"], ["flat"], "flat"))
    nodes.append(helper.make_node("Gemm", ["flat", *head], ["scores"], "head", transB=1))

    graph = helper.make_graph(
        nodes,
        path.stem,
        [helper.make_tensor_value_info("ink", TensorProto.FLOAT, ["batch", *SHAPE])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", len(labels)])],
        weights,
    )
    marks = json.dumps(sorted(map(writer_mark, set(writers))))
    onnx.save(make_model(graph, labels=json.dumps(list(labels)), features=FEATURES, writers=marks), path)
