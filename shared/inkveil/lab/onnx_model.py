"""The bundled models' ONNX. It is built node by node, since torch's exporter also records the machine's paths."""

import onnx
from onnx import helper

_OPSET, _IR_VERSION = 17, 8


def make_model(graph: onnx.GraphProto, **metadata: str) -> onnx.ModelProto:
    opsets = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(graph, producer_name="inkveil", ir_version=_IR_VERSION, opset_imports=opsets)
    helper.set_model_props(model, {f"inkveil.{key}": value for key, value in metadata.items()})
    return model
