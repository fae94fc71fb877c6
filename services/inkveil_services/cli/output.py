"""What the commands print."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from inkveil.sdk.results import Result
    from inkveil.wire.messages import Cost


def printable(text: str) -> str:
    """Labels and file names are other people's text, and must not drive the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def note(line: str) -> None:
    typer.echo(printable(line), err=True)


def print_json(content: Any) -> None:
    from pydantic_core import to_jsonable_python

    typer.echo(json.dumps(to_jsonable_python(content, bytes_mode="hex"), indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        *(Column(heading, overflow="fold") for heading in headings), box=None, show_header=any(headings)
    )
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    Console().print(table)


def report_erasure(name: str, pending: list[str], as_json: bool) -> None:
    if as_json:
        print_json({"erased": name, "pending": pending})
    else:
        typer.echo(
            f"Erased {name}." + "".join(f" {role} will erase its share when it is back." for role in pending)
        )


def describe_candidates(result: Result) -> str:
    """For a string, each character's best."""
    best = [candidate for character in result.characters or () for candidate in character.candidates[:1]]
    return "  ".join(
        f"{candidate.label} {candidate.confidence:.1%}" for candidate in best or result.candidates
    )


def describe_cost(cost: Cost) -> str:
    return f"{cost.rounds} rounds, {cost.bytes / 1e6:.2f} MB, {cost.ms:.1f} ms"


def percent(share: float | None) -> str:
    return "not measured" if share is None else f"{100 * share:.2f} %"


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    """Gives a function of (what, done, total). The bar is on standard error, and only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=None)
        yield lambda what, done, total: progress.update(task, description=what, completed=done, total=total)
