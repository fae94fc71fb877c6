"""Commands that train and time. They need more than serving does."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from inkveil_services.cli.cluster import stop_on_signals
from inkveil_services.cli.output import (
    WRITER_ENCODER,
    AsJson,
    Data,
    percent,
    print_json,
    print_table,
    progress_bar,
)

app = typer.Typer()


def require(module: str, remedy: str) -> None:
    from inkveil.errors import NotFound

    if find_spec(module) is None:
        raise NotFound("not_installed", f"this command needs {module}; in the checkout, run {remedy}")


@app.command(epilog="Example: inkveil train digits --data unipen --data digilets --out models")
def train(
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder for the model files.")],
    names: Annotated[
        list[str] | None, typer.Argument(help=f"Recognisers, all by default, or `{WRITER_ENCODER}`.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="Fewer than the default, for a trial.")] = None,
    as_json: AsJson = False,
) -> None:
    """Train the bundled models."""
    require("torch", 'pip install ".[lab]"')
    from inkveil.lab.writers.train import train_writer_encoder

    from inkveil import bundled
    from inkveil.lab.recognizers import train_recognizers

    recognizers, figures = [name for name in names or bundled.NAMES if name != WRITER_ENCODER], {}
    with progress_bar() as progress:
        if recognizers:
            figures |= train_recognizers(data, out, recognizers, epochs, progress)
        if WRITER_ENCODER in (names or ()):
            figures[WRITER_ENCODER] = train_writer_encoder(data, out, epochs, progress)
    if as_json:
        print_json(figures)
    else:
        rows = [
            (name, what, percent(value)) for name, found in figures.items() for what, value in found.items()
        ]
        print_table(["Model", "On held-out writers", ""], rows)


@app.command(epilog="Example: inkveil bench --workload fcn --batch 1 --batch 32")
def bench(
    workload: Annotated[
        list[str] | None, typer.Option(help="fcn, resnet, cnn4 or search.", show_default="fcn")
    ] = None,
    batch: Annotated[
        list[int] | None, typer.Option(min=1, help="Networks: samples a request.", show_default="1")
    ] = None,
    templates: Annotated[
        list[int] | None, typer.Option(min=2, help="Search: gallery sizes.", show_default="100000")
    ] = None,
    spu: Annotated[
        Path | None, typer.Option(help="Search: a Python that has SecretFlow SPU, to time it too.")
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Timed requests to Inkveil; a peer gets a fifth.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Time Inkveil, through REST on a cluster of its own, and its peers, in one run."""
    names = workload or ["fcn"]
    networks = [name for name in names if name != "search"]
    require("crypten" if networks else "psutil", "make bench")
    from inkveil.bench.target import Comparison, Target
    from inkveil_services.common.folders import APP_KEY_FILE
    from inkveil_services.launch.supervisor import temporary_cluster

    stop_on_signals()
    found: list[Comparison] = []
    with temporary_cluster() as cluster:
        target = Target(cluster.folder, cluster.url, (cluster.folder / APP_KEY_FILE).read_text())
        if networks:
            from inkveil.bench.networks import compare_networks

            found += compare_networks(target, networks, batch or [1], repeats)
        if "search" in names:
            from inkveil.bench.search import compare_search

            found += [compare_search(target, size, spu, repeats) for size in templates or [100_000]]
    if as_json:
        print_json({"results": found})
        return
    rows = [
        (
            c.workload,
            name,
            f"{t.ms:.1f}",
            t.rounds or "",
            f"{t.bytes / 1e6:.2f}" if t.bytes else "",
            f"{t.error:.1e}",
        )
        for c in found
        for name, t in c.systems.items()
    ]
    print_table(["Workload", "System", "ms", "Rounds", "MB", "Error"], rows)
    for comparison in found:
        typer.echo(
            f"{comparison.workload}: "
            + ", ".join(f"{name} {value:.1f}" for name, value in comparison.summary.items())
        )
