"""The one error hierarchy. A `code` is stable; a `detail` names the cause and is safe to show."""

from pydantic import ValidationError


class InkveilError(Exception):
    status = 500

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail


class Unauthorized(InkveilError):
    """The key or signature is missing, unknown or wrong."""

    status = 401


class Forbidden(InkveilError):
    """The caller is known but may not do this."""

    status = 403


class NotFound(InkveilError):
    status = 404


class Conflict(InkveilError):
    status = 409


class TooLarge(InkveilError):
    status = 413


class BadInput(InkveilError):
    status = 422


class BadReply(InkveilError):
    """An answer was not what the pinned servers signed."""

    status = 502


class Unavailable(InkveilError):
    """Trying again later may succeed."""

    status = 503


def from_status(status: int, code: str, detail: str) -> InkveilError:
    """Rebuild an error that crossed a link."""
    kinds = {kind.status: kind for kind in InkveilError.__subclasses__()}
    return kinds.get(status, InkveilError)(code, detail)


def first_cause(error: ValidationError) -> str:
    """Say where validation first failed and why, without repeating the input."""
    cause = error.errors(include_url=False, include_input=False)[0]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in cause["loc"])
    reason = cause["msg"].removeprefix("Value error, ")
    return f"{place.removeprefix('.')}: {reason}" if place else reason
