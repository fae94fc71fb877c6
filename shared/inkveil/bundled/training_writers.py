"""How a model records whom it was trained on, so that an evaluation can leave them out."""

from hashlib import sha256


def writer_mark(writer: str) -> str:
    """Data sets name some of their writers, and a model should not repeat the names."""
    return sha256(writer.encode()).hexdigest()[:12]
