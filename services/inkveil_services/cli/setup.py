"""Commands that make a cluster's keys and its cluster file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inkveil.wire.protocols import ProtocolName
from inkveil_services.cli.options import DEFAULT_FOLDER, AsJson, Folder, Parties, Port, Role, checked_scopes
from inkveil_services.cli.output import note, print_json, print_table

if TYPE_CHECKING:
    from inkveil.wire.cluster import Address, Cluster

app = typer.Typer()

Protocol = Annotated[ProtocolName, typer.Option(help="How the servers compute.")]
Parts = Annotated[list[Path], typer.Argument(help="Files from `inkveil keygen` or `inkveil rotate`.")]


@app.command(epilog="Example: inkveil init --dir cluster")
def init(
    folder: Folder = DEFAULT_FOLDER,
    port: Port = 8700,
    protocol: Protocol = "additive",
    parties: Parties = None,
    groups: Annotated[int, typer.Option(min=1, help="Sets of compute servers that share the load.")] = 1,
    containers: Annotated[
        bool, typer.Option("--containers", help="Give each service its role as its host, not loopback.")
    ] = False,
    keep: Annotated[
        bool, typer.Option("--keep", help="Succeed if the folder already has this cluster.")
    ] = False,
) -> None:
    """Make every service's keys and the cluster file on this machine, for `serve`."""
    from inkveil.wire.cluster import CLUSTER_FILE, Cluster
    from inkveil.wire.protocols import checked_parties
    from inkveil_services.launch.provision import check_shape, create_cluster

    if keep and (folder / CLUSTER_FILE).exists():
        check_shape(folder, Cluster.read(folder), checked_parties(protocol, parties), protocol, groups)
        note(f"Kept the cluster in {folder}.")
    else:
        cluster = create_cluster(folder, port, parties, protocol, groups, containers)
        note(f"Made {folder} for {', '.join(cluster.roles)}.")


@app.command(epilog="Example: inkveil keygen compute-0 --address mpc.example.org:8703")
def keygen(
    role: Role,
    address: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST:PORT", help="Where the others reach it; once for each group of servers."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="A client's or an owner's name.", show_default="its role")
    ] = None,
    tenant: Annotated[str | None, typer.Option(help="Whose data it reaches.", show_default="default")] = None,
    scope: Annotated[
        list[str] | None,
        typer.Option(
            help="What it may do; once for each scope.",
            show_default="an owner: publish; a client: all but publish and operate",
        ),
    ] = None,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Make one role's keys, unless it has them, and write the public part to hand over."""
    from inkveil_services.launch.provision import introduce

    scopes = checked_scopes(scope) if scope else None
    typer.echo(
        introduce(folder, role, list(map(_address, address or ())), name, tenant, scopes).write(folder)
    )


@app.command(epilog="Example: inkveil assemble parts/*.public.json --protocol replicated")
def assemble(
    parts: Parts,
    protocol: Protocol = "additive",
    two_party: Annotated[
        bool, typer.Option("--two-party", help="The user runs compute-0, and the model's owner compute-1.")
    ] = False,
    n_plus_one: Annotated[
        bool, typer.Option("--n-plus-one", help="The writers and the provider run the servers; no tokens.")
    ] = False,
    issuer: Annotated[str | None, typer.Option(help="The `iss` of the gateway's tokens.")] = None,
    folder: Folder = DEFAULT_FOLDER,
    as_json: AsJson = False,
) -> None:
    """Put the cluster file together from every operator's public part."""
    from inkveil_services.launch import assembly
    from inkveil_services.launch.public_part import PublicPart

    given = list(map(PublicPart.read, parts))
    _describe(assembly.assemble(folder, given, protocol, two_party, issuer, n_plus_one), as_json)


@app.command(epilog="Example: inkveil pin compute-0.public.json")
def pin(parts: Parts, folder: Folder = DEFAULT_FOLDER, as_json: AsJson = False) -> None:
    """Put new keys, new addresses, or a further client or owner in the cluster file."""
    from inkveil_services.launch import assembly
    from inkveil_services.launch.public_part import PublicPart

    _describe(assembly.pin(folder, list(map(PublicPart.read, parts))), as_json)


@app.command(epilog="Example: inkveil fingerprint --dir cluster")
def fingerprint(
    expect: Annotated[str | None, typer.Option(help="Fail unless the fingerprint is this.")] = None,
    folder: Folder = DEFAULT_FOLDER,
    as_json: AsJson = False,
) -> None:
    """Check that the cluster file pins this folder's keys, and show what to compare with other operators."""
    from inkveil.errors import Conflict
    from inkveil.wire.cluster import Cluster
    from inkveil_services.launch import fingerprint as checks

    cluster = Cluster.read(folder)
    if expect is not None and expect.strip().lower() != (found := checks.fingerprint(cluster)):
        raise Conflict(
            "other_cluster", f"the cluster file in {folder} is another one: its fingerprint is {found}"
        )
    _describe(cluster, as_json, checks.checked_roles(folder, cluster))


def _address(text: str) -> Address:
    from inkveil.wire.cluster import Address

    host, _, port = text.rpartition(":")
    if not host or set(host) & set("/@ ") or not port.isdecimal() or not 0 < int(port) < 65536:
        raise typer.BadParameter(f"{text} is not HOST:PORT", param_hint="--address")
    return Address(host=host.strip("[]"), port=int(port))


def _describe(cluster: Cluster, as_json: bool, own: list[str] | None = None) -> None:
    from inkveil_services.launch.fingerprint import fingerprint

    services = {"gateway": [cluster.gateway.authority]}
    for group in cluster.groups:
        for role, address in cluster.addresses(group).items():
            services.setdefault(role, []).append(address.authority)
    if as_json:
        print_json(
            {
                "fingerprint": fingerprint(cluster),
                "protocol": cluster.protocol,
                "two_party": cluster.two_party,
                "n_plus_one": cluster.n_plus_one,
                "services": services,
                "keys": [
                    {"name": name, "tenant": s.tenant, "scopes": s.scopes}
                    for name, s in cluster.signers.items()
                ],
                **({} if own is None else {"own": own}),
            }
        )
        return
    rows = [("protocol", cluster.protocol + ", two-party" * cluster.two_party + ", n+1" * cluster.n_plus_one)]
    rows += [(role, ", ".join(addresses)) for role, addresses in services.items()]
    rows += [
        (f"key {name}", f"tenant {s.tenant}: {', '.join(s.scopes)}") for name, s in cluster.signers.items()
    ]
    if own is not None:
        rows.append(("own keys pinned", ", ".join(own) or "this folder holds none"))
    print_table(["", ""], rows)
    typer.echo(f"Fingerprint: {fingerprint(cluster)}")
