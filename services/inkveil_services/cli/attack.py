"""`inkveil attack`."""

from pathlib import Path
from typing import Annotated

import typer

from inkveil_services.cli.extras import require
from inkveil_services.cli.options import AsJson, Data
from inkveil_services.cli.output import percent, print_json, print_table, progress_bar

app = typer.Typer()


@app.command(epilog="Example: inkveil attack --model digits --data unipen/data/1a")
def attack(
    data: Data,
    model: Annotated[str, typer.Option(help="A bundled classifier, or an ONNX file of your own.")] = "alnum",
    out: Annotated[Path, typer.Option(help="The HTML report.")] = Path("attack-report.html"),
    epsilon: Annotated[
        float | None, typer.Option(min=0, help="For ink scaled to ±1.", show_default="calibrated")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="Samples to attack.")] = 200,
    steps: Annotated[int | None, typer.Option(min=1, help="Of the adaptive attacker.")] = None,
    include_seen: Annotated[
        bool, typer.Option("--include-seen", help="Keep samples that it was trained on.")
    ] = False,
    labels: Annotated[Path | None, typer.Option(help="Your own model's labels, one a line.")] = None,
    as_json: AsJson = False,
) -> None:
    """Attack a classifier with and without its defences, and write a report. It needs no cluster."""
    require("torch")
    from inkveil.ink.datasets import DataSet
    from inkveil.lab.defense import evaluation
    from inkveil.sdk.lists import read_list

    if not out.parent.is_dir():
        raise typer.BadParameter(f"the folder {out.parent} does not exist", param_hint="--out")
    with progress_bar() as progress:
        samples, names = DataSet(data).samples(), read_list(labels) if labels else None
        found = evaluation.attack(model, samples, out, epsilon, limit, steps, include_seen, names, progress)
    if as_json:
        print_json(found)
        return
    rows = [
        ("Samples", f"{found.samples:,}, attacked at ε = {found.epsilon:g}"),
        ("Defended, clean", percent(found.clean)),
        ("Undefended, attacked", percent(found.undefended)),
        ("Defended, worst case", percent(found.worst_case)),
        ("Report", out),
    ]
    print_table(["", ""], rows)
