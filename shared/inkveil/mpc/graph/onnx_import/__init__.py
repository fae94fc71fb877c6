"""Reading an ONNX graph into layers."""
