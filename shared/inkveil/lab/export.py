"""Writes a network as ONNX. Built node by node, the file holds the weights and nothing of this machine."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import onnx
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from inkveil.bundled.training_writers import writer_mark
from inkveil.ink.features import FEATURES, SHAPE
from inkveil.lab.network import Network

_OPSET, _IR_VERSION = 17, 8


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
    convolutions = [layer for layer in network.body if isinstance(layer, nn.Conv2d)]
    norms = [layer for layer in network.body if isinstance(layer, nn.BatchNorm2d)]
    for index, (convolution, norm) in enumerate(zip(convolutions, norms, strict=True), 1):
        fused = fuse_conv_bn_eval(convolution, norm)
        assert fused.bias is not None
        name, kernel = f"conv{index}", fused.kernel_size[1]
        inputs = [source, *store(name, fused.weight.squeeze(2), fused.bias)]
        geometry = {"kernel_shape": [kernel], "strides": [fused.stride[1]], "pads": [kernel // 2] * 2}
        source = f"relu{index}"
        nodes.append(helper.make_node("Conv", inputs, [name], name, None, None, None, **geometry))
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
    model = helper.make_model(
        graph,
        producer_name="inkveil",
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", _OPSET)],
    )
    marks = json.dumps(sorted(map(writer_mark, set(writers))))
    helper.set_model_props(
        model,
        {"inkveil.labels": json.dumps(list(labels)), "inkveil.features": FEATURES, "inkveil.writers": marks},
    )
    onnx.save(model, path)
