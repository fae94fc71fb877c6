"""Which writers a model may learn from. A writer's name alone decides, so every data set agrees."""

from hashlib import sha256

_TEST_SHARE = 0.12
_VALIDATION_SHARE = 0.07


def is_held_out(writer: str) -> bool:
    """Whether the writer is kept for the final test, never trained or tuned on."""
    return _position(writer) < _TEST_SHARE


def is_validation(writer: str) -> bool:
    """Whether the writer is kept for tuning and calibration."""
    return _TEST_SHARE <= _position(writer) < _TEST_SHARE + _VALIDATION_SHARE


def _position(writer: str) -> float:
    return int.from_bytes(sha256(writer.encode()).digest()[:4]) / 2**32
