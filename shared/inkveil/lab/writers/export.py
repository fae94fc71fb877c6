"""Writes an ensemble as ONNX."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from inkveil.biometrics.frames import LENGTH, WIDTHS
from inkveil.biometrics.reading import Channels
from inkveil.lab.layers import folded
from inkveil.lab.onnx_model import make_model
from inkveil.lab.writers.network import Network
from inkveil.lab.writers.projection import Projection


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def constant(self, values: ArrayLike, kind: type = np.float32) -> str:
        self.weights.append(numpy_helper.from_array(np.asarray(values).astype(kind), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output


@torch.no_grad()
def export(members: Sequence[Network], channels: Channels, projection: Projection | None = None) -> bytes:
    """A model from frames to the members' outputs side by side, or to their projection."""
    graph = _Graph()
    ink = graph.add("Transpose", "frames", perm=[0, 2, 1])
    selection = np.zeros((2, WIDTHS[channels]))
    selection[0, 0] = selection[1, 1:3] = 1
    marks = graph.add("MatMul", graph.constant(selection), ink)
    totals = graph.add("Max", graph.add("ReduceSum", marks, graph.constant([2], np.int64)), graph.constant(1))
    shares = graph.add("Div", marks, totals)
    output = graph.add("Concat", *(_member(graph, member, ink, shares) for member in members), axis=1)
    if projection:
        centred = graph.add("Sub", output, graph.constant(projection.centre))
        output = graph.add("MatMul", centred, graph.constant(projection.matrix))
    body = helper.make_graph(
        graph.nodes,
        f"writers.{channels}",
        [helper.make_tensor_value_info("frames", TensorProto.FLOAT, ["pieces", LENGTH, WIDTHS[channels]])],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["pieces", "dimensions"])],
        graph.weights,
    )
    return bytes(make_model(body).SerializeToString())


def _member(graph: _Graph, network: Network, ink: str, shares: str) -> str:
    hidden = ink
    for weight, bias, stride in folded(network.body):
        inputs = hidden, graph.constant(weight), graph.constant(bias)
        geometry = {"strides": [stride], "pads": [weight.shape[2] // 2] * 2}
        hidden = graph.add("Relu", graph.add("Conv", *inputs, **geometry))
    merged = graph.add(
        "MatMul", shares, graph.constant(np.eye(LENGTH // network.stride).repeat(network.stride, 0))
    )
    pooled = graph.add("Flatten", graph.add("MatMul", merged, graph.add("Transpose", hidden, perm=[0, 2, 1])))
    # Outside training the head is one affine map, which its answers to zero and the unit vectors reveal.
    basis = torch.eye(network.pooled_width)
    offset = network.head(0 * basis[:1])[0]
    return graph.add("Gemm", pooled, graph.constant(network.head(basis) - offset), graph.constant(offset))
