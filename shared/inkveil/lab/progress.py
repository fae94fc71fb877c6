"""The callback through which slow work reports."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Is told the stage, how many of its parts are done and how many it has."""


def silent(stage: str, done: int, total: int) -> None:
    pass
