"""Commands that train and measure."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from inkveil_services.cli.cluster import stop_on_signals
from inkveil_services.cli.output import (
    DEFAULT_FOLDER,
    AsJson,
    Folder,
    IdentityFile,
    describe_cost,
    percent,
    print_json,
    print_table,
    progress_bar,
)

app = typer.Typer()

Data = Annotated[list[Path], typer.Option(help="A data set; give it again for more.")]


def require(module: str, remedy: str) -> None:
    from inkveil.errors import NotFound

    if find_spec(module) is None:
        raise NotFound("not_installed", f"this command needs {module}; in the checkout, run {remedy}")


@app.command(epilog="Example: inkveil evaluate --model digits --data unipen/data/1a")
def evaluate(
    data: Data,
    model: Annotated[str, typer.Option(help="A published model.")] = "alnum",
    reference: Annotated[
        Path | None, typer.Option(help="The model's ONNX file, to compare with plaintext.")
    ] = None,
    include_seen: Annotated[
        bool, typer.Option("--include-seen", help="Keep writers that it was trained on.")
    ] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Use this many samples, evenly spread.")] = None,
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Measure a model's accuracy through the running cluster, on writers that it has not seen."""
    from inkveil.ink.datasets import read_dataset
    from inkveil.sdk import evaluation
    from inkveil.sdk.client import Client

    with Client.open(folder, identity) as client, progress_bar() as progress:
        client.model(model)
        samples = [sample for path in data for sample in read_dataset(path)]
        found = evaluation.evaluate(
            client, model, samples, reference, include_seen, limit, partial(progress, model)
        )
    if as_json:
        print_json(found)
        return
    low, high = found.accuracy_interval
    rows = [
        ("Model", f"{found.model}, version {found.version}"),
        ("Samples", f"{found.samples:,} by {found.writers} writers"),
        (
            "Left out",
            f"{found.skipped_seen_writers:,} by training writers, {found.skipped_other_labels:,} with other labels",
        ),
        ("Private accuracy", f"{percent(found.accuracy)} (95 % interval {percent(low)} to {percent(high)})"),
        ("Plaintext accuracy", percent(found.plaintext_accuracy)),
        ("Same label", percent(found.agreement)),
        ("Cost", describe_cost(found.cost)),
    ]
    print_table(["", ""], rows)


@app.command(epilog="Example: inkveil train digits --data unipen --data digilets --out models")
def train(
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder for the ONNX files.")],
    names: Annotated[
        list[str] | None, typer.Argument(help="Bundled models to rebuild; all by default.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="Fewer than the default, for a trial.")] = None,
    as_json: AsJson = False,
) -> None:
    """Train the bundled models."""
    require("torch", 'pip install ".[lab]"')
    from inkveil.lab.recognizers import train_recognizers

    from inkveil import bundled

    with progress_bar() as progress:
        figures = train_recognizers(data, out, names or bundled.NAMES, epochs, progress)
    if as_json:
        print_json(figures)
    else:
        rows = [
            (name, what, percent(value)) for name, found in figures.items() for what, value in found.items()
        ]
        print_table(["Model", "Held-out writers", "Accuracy"], rows)


@app.command()
def bench(
    workload: Annotated[
        list[str] | None, typer.Option(help="fcn, resnet or cnn4.", show_default="fcn")
    ] = None,
    batch: Annotated[
        list[int] | None, typer.Option(min=1, help="Samples a request.", show_default="1")
    ] = None,
    repeats: Annotated[
        int, typer.Option(min=1, help="Timed requests to Inkveil; CrypTen gets a fifth.")
    ] = 50,
    as_json: AsJson = False,
) -> None:
    """Time Inkveil, through /v2 on a cluster of its own, and CrypTen, in one run."""
    require("crypten", "make bench")
    from inkveil.bench.comparison import compare
    from inkveil_services.common.folders import APP_KEY_FILE
    from inkveil_services.launch.supervisor import temporary_cluster

    stop_on_signals()
    with temporary_cluster() as cluster:
        token = (cluster.folder / APP_KEY_FILE).read_text()
        found = compare(cluster.folder, cluster.url, token, workload or ["fcn"], batch or [1], repeats)
    if as_json:
        print_json({"results": found})
        return
    rows = [
        (
            f"{c.workload} × {c.batch}",
            name,
            f"{t.ms:.1f}",
            f"{c.crypten.ms / t.ms:.1f}",
            t.rounds,
            f"{t.bytes / 1e6:.2f}",
            f"{t.error:.1e}",
        )
        for c in found
        for name, t in (
            ("Inkveil, back to back", c.inkveil),
            ("Inkveil, after a pause", c.inkveil_rested),
            ("CrypTen", c.crypten),
        )
    ]
    print_table(["Workload", "System", "ms", "Speed-up", "Rounds", "MB", "Error"], rows)
