"""The entry point, and the one place where an error becomes a line and an exit status."""

import gc
import sys
from typing import Annotated

import typer

from inkveil_services.cli import (
    attack,
    bench,
    biometrics,
    cluster,
    demo,
    evaluate,
    explain,
    galleries,
    gallery_training,
    inspect,
    keys,
    leaks,
    models,
    setup,
    train,
    upkeep,
    voice,
)
from inkveil_services.cli.output import note

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for group in (
    demo,
    cluster,
    setup,
    upkeep,
    models,
    inspect,
    biometrics,
    gallery_training,
    leaks,
    train,
    evaluate,
    explain,
    attack,
    bench,
    galleries,
    keys,
    voice,
):
    app.add_typer(group.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(version("inkveil"))
        raise typer.Exit


@app.callback()
def inkveil(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Recognise handwriting, writers and speakers, on servers that see neither the input nor the model."""


def main() -> None:
    # At the default, collecting takes a sixth of the time that imports do.
    gc.set_threshold(50_000)
    try:
        app(prog_name="inkveil")
    except Exception as error:
        from inkveil.errors import InkveilError

        if not isinstance(error, InkveilError | OSError):
            raise
        note(f"inkveil: {error}")
        sys.exit(1)
