"""`inkveil evaluate`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from inkveil_services.cli.output import (
    DEFAULT_FOLDER,
    WRITER_ENCODER,
    AsJson,
    Data,
    Folder,
    IdentityFile,
    describe_cost,
    percent,
    print_json,
    print_table,
    progress_bar,
)

if TYPE_CHECKING:
    from inkveil.sdk.evaluation import Evaluation
    from inkveil.sdk.writer_evaluation import WriterEvaluation

app = typer.Typer()


@app.command(
    epilog="Examples: inkveil evaluate --model digits --data unipen; inkveil evaluate --model writers --data digilets"
)
def evaluate(
    data: Data,
    model: Annotated[
        str, typer.Option(help=f"A published model, or `{WRITER_ENCODER}` for identification.")
    ] = "alnum",
    include_seen: Annotated[
        bool, typer.Option("--include-seen", help="Keep writers that it was trained on.")
    ] = False,
    reference: Annotated[
        Path | None, typer.Option(help="Models: the ONNX file, to compare with plaintext.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Models: use this many samples, evenly spread.")
    ] = None,
    probes: Annotated[int, typer.Option(min=1, help="Writers: probes for each.")] = 10,
    channels: Annotated[
        Literal["xy", "xyt", "xyp", "xytp"], typer.Option(help="Writers: use only these.")
    ] = "xytp",
    plot: Annotated[Path, typer.Option(help="Writers: where the DET plot goes.")] = Path("det.png"),
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Measure accuracy through the running cluster, on writers that the model has not seen."""
    from inkveil.ink.datasets import read_dataset
    from inkveil.sdk import evaluation
    from inkveil.sdk.client import Client

    if not plot.parent.is_dir() or plot.suffix not in (".png", ".svg", ".pdf"):
        raise typer.BadParameter(
            "give a .png, .svg or .pdf file in a folder that exists", param_hint="--plot"
        )
    with Client.open(folder, identity) as client, progress_bar() as bar:
        published = model in {entry.name for entry in client.models()}
        if not published and model != WRITER_ENCODER:
            client.model(model)
        samples, progress = [sample for path in data for sample in read_dataset(path)], partial(bar, model)
        if published:
            recognition = evaluation.evaluate(
                client, model, samples, reference, include_seen, limit, progress
            )
            found, rows = dict(recognition), _recognition_rows(recognition)
        else:
            from inkveil.sdk.writer_evaluation import evaluate_writers

            writers = evaluate_writers(client, samples, plot, channels, probes, include_seen, progress)
            found, rows = dict(writers), _writer_rows(writers)
    if as_json:
        print_json(found)
    else:
        print_table(["", ""], [*rows, ("Cost", describe_cost(found["cost"]))])


def _interval(value: float, low: float, high: float) -> str:
    return f"{percent(value)} (95 % interval {percent(low)} to {percent(high)})"


def _recognition_rows(found: "Evaluation") -> list[tuple[str, str]]:
    return [
        ("Model", f"{found.model}, version {found.version}"),
        ("Samples", f"{found.samples:,} by {found.writers} writers"),
        (
            "Left out",
            f"{found.skipped_seen_writers:,} by training writers, {found.skipped_other_labels:,} with other labels",
        ),
        ("Private accuracy", _interval(found.accuracy, *found.accuracy_interval)),
        ("Plaintext accuracy", percent(found.plaintext_accuracy)),
        ("Same label", percent(found.agreement)),
    ]


def _writer_rows(found: "WriterEvaluation") -> list[tuple[str, str]]:
    rates = {
        "Top-1": found.top_1,
        "EER": found.eer,
        "False accepts": found.false_accepts,
        "False rejects": found.false_rejects,
    }
    return [
        ("Probes", f"{found.probes:,} by {found.writers} writers, on {found.channels}"),
        ("Left out", f"{found.skipped_seen_writers:,} samples by training writers"),
        ("Default threshold", f"{found.threshold:.3f}"),
        *((name, _interval(**dict(rate))) for name, rate in rates.items()),
        ("Same decision", f"{percent(found.agreement)} of {found.private_decisions:,} private ones"),
        ("DET plot", str(found.det_plot)),
    ]
