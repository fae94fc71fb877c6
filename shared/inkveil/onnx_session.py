"""Running ONNX models in the clear."""

from typing import Any

FATAL_ONLY = 4


def open_session(model: bytes) -> Any:
    """An onnxruntime session on one thread. Several threads may call it at once. It raises, and does not log."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = FATAL_ONLY
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
