"""The command line."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import httpx
import typer

from inkveil.errors import InkveilError
from inkveil.wire.protocols import ProtocolName, checked_parties
from inkveil_services.cli.cluster import stop_on_signals
from inkveil_services.cli.output import note, printable
from loadtest import report
from loadtest.parts import soak
from loadtest.plan import OWN_CLUSTER_ONLY, Part, Plan
from loadtest.results import Report, Section
from loadtest.sites import prepared
from loadtest.swarm import USERS
from loadtest.usage import compose_meter

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command(epilog="Example: python -m loadtest scenarios faults --protocol replicated")
def loadtest(
    parts: Annotated[
        list[Part] | None, typer.Argument(help="By default all that can run, but for soak.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for the report.")] = Path("loadtest-report"),
    seconds: Annotated[
        float | None, typer.Option(min=0.1, help="Of each timed load.", show_default="each part's own")
    ] = None,
    soak_seconds: Annotated[float, typer.Option(min=5, help="Of the soak.")] = soak.SECONDS,
    users: Annotated[
        list[int] | None, typer.Option(min=1, help="Scenarios: users at once.", show_default=f"1, {USERS}")
    ] = None,
    delay: Annotated[
        list[float] | None,
        typer.Option(min=0, help="Scenarios: ms each way between servers; 0 for none.", show_default="1, 20"),
    ] = None,
    spu: Annotated[
        Path | None, typer.Option(exists=True, help="Peer, distance: a Python that has SPU.")
    ] = None,
    protocol: Annotated[ProtocolName, typer.Option(help="Of its own cluster.")] = "additive",
    parties: Annotated[int | None, typer.Option(help="Compute servers of its own cluster.")] = None,
    url: Annotated[str | None, typer.Option(help="An existing cluster's client service.")] = None,
    token: Annotated[str | None, typer.Option(envvar="INKVEIL_TOKEN", help="Its bearer token.")] = None,
    project: Annotated[str | None, typer.Option(help="Its compose project, to meter the containers.")] = None,
) -> None:
    """Load a cluster through REST, check every answer, and write a report. A failed check gives status 1."""
    impossible = dict.fromkeys(OWN_CLUSTER_ONLY, "needs a cluster of its own, and no --url") if url else {}
    if not spu:
        impossible = dict.fromkeys((Part.peer, Part.distance), "needs --spu") | impossible
    if url and not project:
        impossible[Part.soak] = "needs --project, to read the services' memory"
    for part in parts or ():
        if part in impossible:
            raise typer.BadParameter(f"{part} {impossible[part]}")
    if (url and not token) or (project and not url):
        raise typer.BadParameter("an existing cluster needs both --url and --token")
    chosen = set(parts or set(Part) - {Part.soak, *impossible})
    note(f"Running {', '.join(part for part in Part if part in chosen)}.")
    delays = [ms for ms in delay or (1, 20) if ms]
    plan = Plan(chosen, users or (1, USERS), delays, seconds, soak_seconds, spu)

    stop_on_signals()
    out.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if url and token:
            meter = compose_meter(project) if project else lambda: {}
            site = stack.enter_context(prepared(url, token.strip(), meter))
            cluster, sections = f"The cluster at {url}.", plan.on_existing(site)
        else:
            servers = checked_parties(protocol, parties)
            cluster = f"{protocol} on {servers} servers. Cores, which the users share: {_cores()}."
            sections = stack.enter_context(closing(plan.on_own(protocol, servers)))
        passed = _gather(Report(cluster=cluster, sections=[]), sections, out)
    raise typer.Exit(0 if passed else 1)


def _gather(found: Report, sections: Iterator[Section], out: Path) -> bool:
    """The report is written even if a later part breaks off."""
    try:
        for section in sections:
            found.sections.append(section)
            for check in section.checks:
                verdict = "passed" if check.passed else "FAILED"
                typer.echo(printable(f"{verdict}  {section.part}: {check.claim}: {check.found}"))
        found.complete = True
    finally:
        found.sections.sort(key=lambda section: list(Part).index(Part(section.part)))
        note(f"The report is {report.write(found, out)}.")
    return found.passed


def _cores() -> int | None:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()


if __name__ == "__main__":
    try:
        app(prog_name="python -m loadtest")
    except (InkveilError, OSError, httpx.TransportError) as error:
        note(f"loadtest: {error}")
        sys.exit(1)
