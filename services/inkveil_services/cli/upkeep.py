"""Commands that look after one service's keys and state."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, cast

import typer

from inkveil_services.cli.options import DEFAULT_FOLDER, Folder, Role
from inkveil_services.cli.output import note

app = typer.Typer()

STANDARD_STREAM = Path("-")


@app.command(epilog="Example: inkveil rotate gateway --only token --now")
def rotate(
    role: Role,
    only: Annotated[
        list[str] | None,
        typer.Option(help="tls, signing, token, api or app; once for each.", show_default="all that it has"),
    ] = None,
    finish: Annotated[
        bool, typer.Option("--finish", help="Switch to the new keys, once the cluster file pins them.")
    ] = False,
    now: Annotated[
        bool, typer.Option("--now", help="Make, pin and switch in one go, in this folder's cluster file.")
    ] = False,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Make new keys for one role, and write their public part. Shares are untouched."""
    from inkveil.wire.cluster import Cluster
    from inkveil_services.launch import assembly, rotation
    from inkveil_services.launch.key_files import KeyKind

    if finish and (now or only):
        raise typer.BadParameter("it goes with neither --now nor --only", param_hint="--finish")
    Cluster.read(folder)
    if not finish:
        part = rotation.begin(folder, role, cast(list[KeyKind], only or []))
        if not now:
            typer.echo(part.write(folder))
            note(f"Have this pinned. With the new cluster file here, run `inkveil rotate {role} --finish`.")
            return
        assembly.pin(folder, [part])
    rotation.finish(folder, role)
    note(f"{role} has its new keys. Restart the services with the new cluster file.")


@app.command(epilog="Example: inkveil install-keys compute-0 /run/secrets")
def install_keys(
    role: Role,
    source: Annotated[
        Path, typer.Argument(help="A folder with the role's key files, such as a mounted secret.")
    ],
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Copy a role's keys into its own folder. A compute server keeps the sealing key that it has."""
    from inkveil_services.launch import key_files

    key_files.install_keys(folder, role, key_files.keys_in(source, role))


@app.command(epilog="Example: inkveil backup compute-0 monday.zip")
def backup(
    role: Role,
    file: Annotated[Path, typer.Argument(help="A new file, or - for standard output.")],
    with_keys: Annotated[
        bool, typer.Option("--with-keys", help="Its own private keys too; never the subjects' keys.")
    ] = False,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Copy one service's database, while it runs or not."""
    from inkveil_services.launch.backup import back_up

    if file == STANDARD_STREAM:
        saved = back_up(folder, role, sys.stdout.buffer, with_keys)
    else:
        with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as out:
            try:
                saved = back_up(folder, role, out, with_keys)
                out.flush()
                os.fsync(out.fileno())
            except BaseException:
                file.unlink()
                raise
    note(f"Backed up {', '.join(saved)} of {role}.")


@app.command(epilog="Example: inkveil restore compute-0 monday.zip --replace")
def restore(
    role: Role,
    file: Annotated[Path, typer.Argument(help="From `inkveil backup`, or - for standard input.")],
    replace: Annotated[bool, typer.Option("--replace", help="Discard the database that is there.")] = False,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Put back a stopped service's database, and any keys that it has lost."""
    from inkveil_services.launch import backup as backups

    with nullcontext(sys.stdin.buffer) if file == STANDARD_STREAM else file.open("rb") as source:
        manifest, restored = backups.restore(folder, role, source, replace)
    note(
        f"Restored {', '.join(restored) or 'nothing'} of {role}, as of {manifest.made:%Y-%m-%d %H:%M:%S} UTC."
    )
