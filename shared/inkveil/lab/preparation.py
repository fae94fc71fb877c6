"""What every training run checks first, so that it fails now and not after minutes of work."""

from pathlib import Path

from inkveil.errors import BadInput


def prepare(out: Path, epochs: int | None, default: int) -> int:
    """Make the output folder, and return the number of epochs."""
    if epochs is not None and epochs < 1:
        raise BadInput("bad_epochs", f"training takes at least 1 epoch, not {epochs}")
    make_folder(out)
    return epochs or default


def make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput("bad_folder", f"{out}: {error.strerror}") from error
