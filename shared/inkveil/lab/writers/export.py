"""Writes an ensemble as ONNX. Built node by node, the file holds the weights and nothing of this machine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from inkveil.biometrics.frames import LENGTH, WIDTHS
from inkveil.biometrics.reading import Channels
from inkveil.lab.writers.network import Network
from inkveil.lab.writers.projection import Projection

_OPSET, _IR_VERSION = 17, 8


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
    opsets = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(body, producer_name="inkveil", ir_version=_IR_VERSION, opset_imports=opsets)
    return bytes(model.SerializeToString())


def _member(graph: _Graph, network: Network, ink: str, shares: str) -> str:
    convolutions = [layer for layer in network.body if isinstance(layer, nn.Conv2d)]
    norms = [layer for layer in network.body if isinstance(layer, nn.BatchNorm2d)]
    hidden = ink
    for convolution, norm in zip(convolutions, norms, strict=True):
        fused = fuse_conv_bn_eval(convolution, norm)
        assert fused.bias is not None
        weight, bias = graph.constant(fused.weight.detach().squeeze(2)), graph.constant(fused.bias.detach())
        geometry = {"strides": [fused.stride[1]], "pads": [fused.kernel_size[1] // 2] * 2}
        hidden = graph.add("Relu", graph.add("Conv", hidden, weight, bias, **geometry))
    merged = graph.add(
        "MatMul", shares, graph.constant(np.eye(LENGTH // network.stride).repeat(network.stride, 0))
    )
    pooled = graph.add("Flatten", graph.add("MatMul", merged, graph.add("Transpose", hidden, perm=[0, 2, 1])))
    # Outside training the head is one affine map, which its answers to zero and the unit vectors reveal.
    basis = torch.eye(2 * convolutions[-1].out_channels)
    offset = network.head(0 * basis[:1])[0]
    return graph.add("Gemm", pooled, graph.constant(network.head(basis) - offset), graph.constant(offset))
