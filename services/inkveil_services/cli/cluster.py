"""Commands that make and run a cluster."""

import signal
from contextlib import suppress
from typing import Annotated

import typer

from inkveil.wire.protocols import ProtocolName
from inkveil_services.cli.options import DEFAULT_FOLDER, AsJson, Folder, IdentityFile, Parties, Port, Role
from inkveil_services.cli.output import note, print_json

app = typer.Typer()


def stop_on_signals() -> None:
    """Both become KeyboardInterrupt, once; a shell starts background jobs with SIGINT ignored."""

    def interrupt(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)


@app.command(epilog="Example: inkveil up --dir cluster --port 9000 --parties 3")
def up(
    folder: Folder = DEFAULT_FOLDER,
    port: Port = 8700,
    protocol: Annotated[
        ProtocolName | None, typer.Option(help="How the servers compute.", show_default="additive")
    ] = None,
    parties: Parties = None,
    groups: Annotated[
        int | None, typer.Option(min=1, max=8, help="Groups of compute servers.", show_default="1")
    ] = None,
) -> None:
    """Run every service on this machine until interrupted, and restart any that dies."""
    from inkveil_services.common.folders import APP_KEY_FILE
    from inkveil_services.launch.supervisor import running_cluster

    stop_on_signals()
    note("Starting. The first start also compiles the kernels and publishes the bundled models.")
    starting = running_cluster(folder, port, parties, protocol, note, groups)
    with suppress(KeyboardInterrupt), starting as supervisor:
        cluster = supervisor.cluster
        dealer = " and a dealer" if cluster.dealer else ""
        typer.echo(f"Inkveil is ready: {cluster.protocol}, {len(cluster.servers)} compute servers{dealer}.")
        typer.echo(f"  page     {supervisor.url}/#token={supervisor.token}")
        typer.echo(f"  REST     {supervisor.url}")
        typer.echo(f"  token    {folder / APP_KEY_FILE}")
        typer.echo(f"  gateway  {cluster.gateway.url}")
        typer.echo("On one machine the services separate no one. Press Ctrl-C to stop.")
        while True:
            supervisor.tend()


@app.command(epilog="Example: inkveil serve compute-0 --dir cluster")
def serve(
    role: Role,
    folder: Folder = DEFAULT_FOLDER,
    host: Annotated[
        str | None, typer.Option(help="Listen here, not at the host in the cluster file.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(help="Listen here, not at the port in the cluster file.")
    ] = None,
    group: Annotated[
        int | None, typer.Option(help="Of a compute server or dealer.", show_default="0")
    ] = None,
    monitor_port: Annotated[int | None, typer.Option(help="Serve /live, /ready and /metrics here.")] = None,
    supervised: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Run one service. It needs only the cluster file and its own folder."""
    from inkveil_services.common.settings import Settings
    from inkveil_services.launch import serve as launcher

    launcher.serve(
        role, folder, Settings.read(host=host, port=port, group=group, monitor_port=monitor_port), supervised
    )


@app.command(epilog="Example: inkveil refresh --dir cluster")
def refresh(
    keep_keys: Annotated[
        bool, typer.Option("--keep-keys", help="Keep the sealing keys that are pinned now.")
    ] = False,
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Replace every share, mask and sealing key, so that earlier thefts do not add up with later ones."""
    from inkveil.sdk import refresh as refreshing
    from inkveil.sdk.client import Client

    with Client.open(folder, identity) as client:
        done = refreshing.refresh(client, folder, keep_keys)
    if as_json:
        print_json(done)
    else:
        typer.echo(
            f"Refreshed {done.models} model versions, and {done.subjects:,} subjects in {done.galleries} galleries."
        )
    if done.skipped:
        note(f"inkveil: the servers differ on these, which keep their old shares: {'; '.join(done.skipped)}")
        raise typer.Exit(1)
