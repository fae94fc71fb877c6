"""From an ONNX model to a public program and the weights that it takes."""
