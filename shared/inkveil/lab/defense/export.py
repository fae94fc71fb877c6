"""Writes a classifier as ONNX, with BatchNorm folded in. Weights are stored as float16 and run as float32."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor
from torch.nn.utils import fuse_conv_bn_weights

from inkveil.defense.series import STEPS
from inkveil.lab.defense.networks import Block, Classifier
from inkveil.lab.onnx_model import make_model


def export(network: Classifier, labels: Sequence[str], path: Path) -> None:
    constants = [numpy_helper.from_array(np.array([2]), "height")]
    nodes: list[onnx.NodeProto] = []

    def add(operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator.lower()}{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def stored(tensor: Tensor) -> str:
        name = f"weights{len(constants)}"
        constants.append(numpy_helper.from_array(tensor.detach().half().contiguous().numpy(), name))
        return add("Cast", name, to=TensorProto.FLOAT)

    x = add("Sub", "ink", add("ReduceMean", "ink", axes=[2])) if network.centred else "ink"
    # onnxruntime's fast convolutions are the two-dimensional ones.
    x = add("Unsqueeze", x, "height")
    for block in network.blocks:
        assert isinstance(block, Block)
        _, kernel, stride, padding = block.shape
        geometry = {"kernel_shape": [1, kernel], "strides": [1, stride], "pads": [0, padding] * 2}
        x = add("Relu", add("Conv", x, *map(stored, _folded(block)), **geometry))
        if block.norm is not None:
            x = add("MaxPool", x, kernel_shape=[1, 2], strides=[1, 2])
    x = add("Flatten", x)
    for layer in network.hidden:
        x = add("Relu", add("Gemm", x, *map(stored, layer.parameters()), transB=1))
    add("Gemm", x, *map(stored, network.head.parameters()), transB=1)
    nodes[-1].output[0] = "scores"

    graph = helper.make_graph(
        nodes,
        path.stem,
        [helper.make_tensor_value_info("ink", TensorProto.FLOAT, ["batch", network.channels, STEPS])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, ["batch", len(labels)])],
        constants,
    )
    onnx.save(make_model(graph, labels=json.dumps(list(labels))), path)


def _folded(block: Block) -> tuple[Tensor, Tensor]:
    norm = block.norm
    if norm is None:
        return block.weight, block.taps.bias
    assert norm.running_mean is not None and norm.running_var is not None
    return fuse_conv_bn_weights(
        block.weight, None, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
    )
