"""The character recognisers that ship with the package. Their cards are in docs/models.md."""

from pathlib import Path

from inkveil.errors import NotFound

NAMES = ("digits", "upper", "lower", "alnum")


def model_path(name: str) -> Path:
    if name not in NAMES:
        raise NotFound("unknown_model", f"no bundled model is named {name!r}; there are {', '.join(NAMES)}")
    return Path(__file__).with_name(f"{name}.onnx")
