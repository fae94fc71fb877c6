"""What every reader shares: getting a file's text, and saying where it is wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from inkveil.errors import BadInput, TooLarge, first_cause


def bad_file(place: Path | str, cause: str) -> BadInput:
    return BadInput("bad_file", f"{place}: {cause}")


def read_text(path: Path, errors: str = "strict") -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors=errors)
    except OSError as error:
        raise bad_file(path, error.strerror or "cannot be read") from error
    except UnicodeDecodeError as error:
        raise bad_file(path, f"byte {error.start} is not UTF-8; save the file as UTF-8 text") from error


@contextmanager
def located(place: Path | str) -> Iterator[None]:
    """Report a value that is wrong as a fault at this place."""
    try:
        yield
    except ValidationError as error:
        raise bad_file(place, first_cause(error)) from error
    except ValueError as error:
        raise bad_file(place, str(error)) from error
    except TooLarge as error:
        raise TooLarge(error.code, f"{place}: {error.detail}") from error
