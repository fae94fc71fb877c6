"""Writes a network, or a soft vote of several, as ONNX."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import compose, helper, numpy_helper
from torch import nn

from inkveil.files import write_whole


def to_onnx(network: nn.Module, channels: int, steps: int) -> onnx.ModelProto:
    """For any batch size, with the weights inside."""
    # The exporter reports on its own internals, and on operators that no network here has.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.cpu().eval(),
            (torch.zeros(2, channels, steps),),
            input_names=["series"],
            output_names=["scores"],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.value_info):
        part.ClearField("metadata_props")  # stack traces, with the paths of the machine that trained it
    return model


def soft_vote(members: Sequence[onnx.ModelProto], weights: Sequence[float]) -> onnx.ModelProto:
    """The weighted mean of the probabilities of networks that give scores for the same input."""
    graph = helper.make_graph([], "vote", members[0].graph.input, members[0].graph.output)
    total = ""
    for index, (member, weight) in enumerate(zip(members, weights, strict=True)):
        own = f"member{index}."
        part = compose.add_prefix_graph(member.graph, own)
        share = numpy_helper.from_array(np.array(weight / sum(weights), np.float32), f"{own}share")
        graph.initializer.extend([*part.initializer, share])
        graph.node.extend(
            [helper.make_node("Identity", [graph.input[0].name], [part.input[0].name]), *part.node]
        )
        graph.node.append(helper.make_node("Softmax", [part.output[0].name], [f"{own}chances"], axis=1))
        graph.node.append(helper.make_node("Mul", [f"{own}chances", share.name], [f"{own}ballot"]))
        if total:
            graph.node.append(helper.make_node("Add", [total, f"{own}ballot"], [f"{own}total"]))
        total = graph.node[-1].output[0]
    graph.node[-1].output[0] = graph.output[0].name = "probabilities"
    return helper.make_model(graph, ir_version=members[0].ir_version, opset_imports=members[0].opset_import)


def save_model(model: onnx.ModelProto, metadata: Mapping[str, str], path: Path) -> None:
    helper.set_model_props(model, {f"inkveil.{key}": value for key, value in metadata.items()})
    write_whole(path, model.SerializeToString())
