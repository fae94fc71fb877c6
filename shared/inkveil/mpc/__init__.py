"""The engine: ONNX graphs, over ops, over a protocol, over ring kernels. It does no I/O."""
