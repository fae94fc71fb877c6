"""`inkveil explain`."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from inkveil_services.cli.extras import require
from inkveil_services.cli.options import AsJson, Data
from inkveil_services.cli.output import note, percent, print_json, print_table, progress_bar

app = typer.Typer()


@app.command(epilog="Example: inkveil explain --model run/random-1/fcn.onnx --data imu-pen --sample 40")
def explain(
    model: Annotated[list[Path], typer.Option(help="An ONNX file from `train`; give it again to compare.")],
    data: Data,
    sample: Annotated[int, typer.Option(min=0, help="Its place in the data, from 0.")] = 0,
    label: Annotated[
        str | None, typer.Option(help="What to explain.", show_default="the model's answer")
    ] = None,
    slices: Annotated[int, typer.Option(min=1, help="Parts of each channel.")] = 20,
    out: Annotated[Path, typer.Option(help="The HTML report.")] = Path("explanation.html"),
    as_json: AsJson = False,
) -> None:
    """Show which channels and moments of a sample decide its label. It needs no cluster."""
    require("captum")
    from inkveil.ink.datasets import DataSet
    from inkveil.lab.models import explanation, report
    from inkveil.sdk.plaintext import Recognizer

    if not out.parent.is_dir():
        raise typer.BadParameter(f"the folder {out.parent} does not exist", param_hint="--out")
    models, found = [Recognizer(path) for path in model], []
    file, chosen = next(islice(DataSet(data, ()), sample, None), (None, None))
    if chosen is None:
        raise typer.BadParameter(f"the data has fewer than {sample + 1:,} samples", param_hint="--sample")
    with progress_bar() as progress:
        for done, each in enumerate(models):
            progress(each.path.stem, done, len(models))
            found.append(explanation.explain(each, each.signal(chosen, f"{file}: the sample"), slices, label))
    caption = f"Sample {sample}" + (f", labelled {chosen.label}" if chosen.label else "")
    out.write_text(report.explanation_report(found, caption), "utf-8")
    if as_json:
        return print_json({"explanations": found, "report": out})
    rows = [
        (
            why.model.stem,
            why.label,
            percent(why.confidence),
            part.name,
            f"{part.start} to {part.stop - 1}",
            f"{part.weight:+.3f}",
        )
        for why in found
        for part in why.evidence[:5]
    ]
    print_table(["Model", "Label", "Confidence", "Channel", "Steps", "Weight"], rows)
    note(f"The report is {out}.")
