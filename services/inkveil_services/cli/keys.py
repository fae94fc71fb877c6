"""`inkveil keys`: identities for apps and owners."""

from pathlib import Path
from typing import Annotated

import typer

from inkveil_services.cli.options import DEFAULT_FOLDER, AsJson, Folder, checked_scopes
from inkveil_services.cli.output import note, print_json, print_table

app = typer.Typer(
    name="keys", help="Add, list, rotate and revoke the keys that may use the cluster.", no_args_is_help=True
)


@app.command(epilog="Example: inkveil keys add kiosk --scope identify --scope verify")
def add(
    name: str,
    scope: Annotated[list[str], typer.Option(help="What the key may do; give it once for each scope.")],
    tenant: Annotated[str, typer.Option(help="Whose data the key reaches.")] = "default",
    out: Annotated[
        Path | None, typer.Option(help="The identity file.", show_default="DIR/keys/NAME.json")
    ] = None,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Make an API key and a signing key, in one identity file for --identity or the SDK."""
    from inkveil.wire.cluster import Cluster
    from inkveil_services.launch.provision import Grant, add_key

    grant = Grant(name, tenant, checked_scopes(scope))
    Cluster.read(folder)
    if out is None:
        (folder / "keys").mkdir(0o700, exist_ok=True)
        out = folder / "keys" / f"{name}.json"
    add_key(folder, grant, out)
    typer.echo(out)


@app.command("list", epilog="Example: inkveil keys list --json")
def list_keys(folder: Folder = DEFAULT_FOLDER, as_json: AsJson = False) -> None:
    """Show each key's tenant and scopes."""
    from inkveil.wire.cluster import Cluster

    signers = Cluster.read(folder).signers.items()
    if as_json:
        print_json({"keys": [{"name": name, "tenant": s.tenant, "scopes": s.scopes} for name, s in signers]})
    else:
        print_table(
            ["Key", "Tenant", "Scopes"], [(name, s.tenant, ", ".join(s.scopes)) for name, s in signers]
        )


@app.command(epilog="Example: inkveil keys rotate .inkveil/keys/kiosk.json")
def rotate(
    identity: Annotated[Path, typer.Argument(help="A file from `inkveil keys add`.")],
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Replace the API key and the signing key in an identity file. The old ones are refused from now on."""
    from inkveil_services.launch.provision import rotate_key

    note(f"{rotate_key(folder, identity)} has new keys, in {identity}.")


@app.command(epilog="Example: inkveil keys revoke kiosk")
def revoke(name: str, folder: Folder = DEFAULT_FOLDER) -> None:
    """Make the gateway and the servers refuse a key from now on."""
    from inkveil_services.launch.provision import revoke_key

    revoke_key(folder, name)
    note(f"Revoked {name}.")
