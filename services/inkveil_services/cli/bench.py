"""The command that times Inkveil beside its peers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from inkveil_services.cli import interface_times, training_tables
from inkveil_services.cli.cluster import stop_on_signals
from inkveil_services.cli.extras import require
from inkveil_services.cli.options import AsJson
from inkveil_services.cli.output import note, print_json, print_table

if TYPE_CHECKING:
    from inkveil.bench.comparison import Case, Comparison, Setup
    from inkveil.bench.target import Target

app = typer.Typer()

STANDARD = ("fcn", "resnet", "cnn4", "training", "search")


@app.command(epilog="Example: inkveil bench --workload fcn --protocol replicated --protocol malicious")
def bench(
    workload: Annotated[
        list[str] | None,
        typer.Option(
            help="fcn, resnet, cnn4, search, training; `standard` for those five at their usual sizes; odd-channels, "
            "long-series, large-kernels; voice, or one voice model, as in voice-logistic.",
            show_default="fcn",
        ),
    ] = None,
    batch: Annotated[
        list[int] | None, typer.Option(min=1, help="Networks: samples a request.", show_default="1")
    ] = None,
    templates: Annotated[
        list[int] | None, typer.Option(min=2, help="Search: gallery sizes.", show_default="100000")
    ] = None,
    protocol: Annotated[
        list[str] | None,
        typer.Option(
            help="As for `up`; give it again for more.",
            show_default="additive; for voice, replicated and malicious",
        ),
    ] = None,
    parties: Annotated[
        list[int] | None,
        typer.Option(help="Compute servers, where the protocol has a choice.", show_default="the fewest"),
    ] = None,
    spu: Annotated[
        Path | None, typer.Option(exists=True, help="A Python that has SecretFlow SPU, to time it too.")
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Timed requests to Inkveil; a peer gets a fifth.")] = 50,
    alone: Annotated[bool, typer.Option("--alone", help="Time no peer.")] = False,
    out: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="A folder for the tables and plots.")
    ] = None,
    only_interfaces: interface_times.Wanted = False,
    only_tables: training_tables.Wanted = False,
    as_json: AsJson = False,
) -> None:
    """Time Inkveil, through REST on clusters of its own, and its peers, in one run."""
    require("torch", "make bench")
    from inkveil.bench.comparison import compare, setups
    from inkveil.bench.floors import measure_rates
    from inkveil.bench.voice_tables import THESIS_SETUPS, thesis_tables
    from inkveil.wire.protocols import PROTOCOLS, ProtocolName

    if only_tables:
        if workload or protocol or spu:
            raise typer.BadParameter("--training-tables takes only --parties and --json")
        return training_tables.show(_cluster, parties or [], as_json)
    if not set(protocol or ()) <= set(PROTOCOLS):
        raise typer.BadParameter(f"the protocols are {', '.join(PROTOCOLS)}", param_hint="--protocol")
    if not protocol and workload and all(name.startswith("voice") for name in workload):
        protocol = [setup.protocol for setup in THESIS_SETUPS]
    wanted = setups(cast(list[ProtocolName], protocol or ["additive"]), parties or [])
    if only_interfaces:
        if workload or spu or out or len(wanted) > 1:
            raise typer.BadParameter(
                "--interfaces takes only --batch, one --protocol or --parties, and --json"
            )
        return interface_times.show(wanted[0], batch or [1, 32, 1024], as_json)
    if not alone:
        require("crypten", "make bench")
    cases = [case for name in workload or ["fcn"] for case in _cases(name, batch, templates)]
    stop_on_signals()
    rates = measure_rates()
    found = compare(cases, wanted, _cluster, rates, repeats, spu, alone)
    if out:
        from inkveil.bench.report import write_report

        note(f"The report is {write_report(found, rates, out)}.")
    tables = thesis_tables(found)
    if as_json:
        print_json({"rates": rates, "results": found} | ({"thesis_tables": tables} if tables else {}))
    else:
        for comparison in found:
            _print(comparison)
        for title, rows in tables.items():
            cells = [(r.model, r.setup, f"{r.inkveil:,.3f}", r.thesis or "not run") for r in rows]
            typer.echo(f"Table {title}")
            print_table(["Model", "Servers", "Inkveil", "Thesis"], cells)


def _cases(name: str, batches: list[int] | None, templates: list[int] | None) -> list[Case]:
    if name == "standard":
        return [
            case
            for each in STANDARD
            for case in _cases(each, batches or [1, 32], templates or [1000, 100_000])
        ]
    if name == "search":
        from inkveil.bench.search import Search

        return [Search(size) for size in templates or [100_000]]
    if name.startswith("voice"):
        from inkveil.bench.voice import VoiceModel
        from inkveil.bench.voice_tables import PREFIX, THESIS

        return [VoiceModel(model) for model in (THESIS if name == "voice" else [name.removeprefix(PREFIX)])]
    if name == "training":
        from inkveil.bench.training import TrainingStep

        return [TrainingStep()]
    from inkveil.bench.networks import Network

    return [Network(name, size) for size in batches or [1]]


@contextmanager
def _cluster(setup: Setup) -> Iterator[Target]:
    from inkveil.bench.target import Target
    from inkveil_services.launch.supervisor import temporary_cluster

    note(f"Timing {setup} servers.")
    with temporary_cluster(setup.parties, setup.protocol) as cluster:
        yield Target(cluster.folder, cluster.url, cluster.token)


def _print(comparison: Comparison) -> None:
    rows = [
        (
            name,
            *(
                "" if ms is None else f"{ms:.1f}"
                for ms in (found.ms, found.server_ms, found.rested_ms, found.floor_ms)
            ),
            found.rounds or "",
            f"{found.bytes / 1e6:.2f}",
            f"{found.error:.1e}",
        )
        for name, found in (comparison.inkveil | comparison.peers).items()
    ]
    print_table([comparison.workload, "ms", "On servers", "Rested", "Floor", "Rounds", "MB", "Error"], rows)
    if comparison.faster_peer:
        typer.echo(f"The faster peer is {comparison.faster_peer}.")
    notes = {name: found.notes for name, found in comparison.inkveil.items() if found.notes}
    for subject, values in (comparison.summary | notes).items():
        typer.echo(f"{subject}: " + ", ".join(f"{value:.2f} {what}" for what, value in values.items()))
    typer.echo()
