"""`inkveil leaks`."""

from typing import Annotated

import typer

from inkveil_services.cli.options import AsJson, Data, channel_names
from inkveil_services.cli.output import percent, print_json, print_table

app = typer.Typer()


@app.command(epilog="Example: inkveil leaks --data imu-pen")
def leaks(
    data: Data,
    channels: Annotated[
        str | None,
        typer.Option(help="If the data names no columns: their names with commas, or imu-pen or onhw."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the split and of the steps that are drawn.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Find the sensor channels that give a writer away from a single time step. Nothing leaves this machine."""
    from inkveil.biometrics.leaks import find_leaks
    from inkveil.ink.datasets import DataSet

    samples = DataSet(data).samples()
    found = find_leaks(samples, channel_names(channels), seed)
    if as_json:
        print_json(found)
        return
    rows = [
        (
            "  " * (f.kind == "channel") + f.name,
            percent(f.first_step),
            percent(f.random_step),
            f.verdict,
            "left out" * f.left_out,
        )
        for f in found.findings
    ]
    print_table(["Writer named from", "First step", "A random step", "Verdict", "In a gallery"], rows)
    typer.echo(f"Chance is {percent(found.chance)}: {found.writers} writers, {found.tested:,} test samples.")
