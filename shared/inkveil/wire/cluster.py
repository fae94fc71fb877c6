"""The cluster file: every address and public key, and who may ask for what. It holds no secret."""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator

from inkveil.errors import BadInput, Forbidden, NotFound, parse
from inkveil.files import write_whole
from inkveil.mpc.sharing import Sharing
from inkveil.names import Name
from inkveil.wire.protocols import PROTOCOLS, ProtocolName, Traits, checked_parties

CLUSTER_FILE = "cluster.json"

Scope = Literal["recognize", "classify", "publish", "enroll", "identify", "verify", "admin", "operate"]
LOOPBACK = "127.0.0.1"
SCOPES: tuple[Scope, ...] = get_args(Scope)
Key = Annotated[bytes, Field(min_length=32, max_length=32)]


def check_scopes(key: str, held: Sequence[Scope], one_of: Sequence[Scope]) -> None:
    if not set(held) & set(one_of):
        raise Forbidden("missing_scope", f"the key {key} lacks the {' or '.join(one_of)} scope")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_none(value: object) -> bool:
    """For a field's `exclude_if`."""
    return value is None


class Message(BaseModel):
    """JSON with no unknown fields, and with bytes in hexadecimal."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_bytes="hex", val_json_bytes="hex", defer_build=True
    )

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


class Address(Message):
    host: str
    port: int = Field(ge=1, le=65535)

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Service(Address):
    certificate: str


class Gateway(Service):
    tls: bool = False
    """Serve HTTPS on loopback too. Anywhere else it always does."""

    issuer: str | None = None
    """The `iss` of its tokens. By default it is derived from the key that signs them."""

    @property
    def uses_tls(self) -> bool:
        return self.tls or not is_loopback(self.host)

    @property
    def url(self) -> str:
        return f"{'https' if self.uses_tls else 'http'}://{self.authority}"


class ComputeServer(Service):
    seal_key: Key
    verify_key: Key


class Signer(Message):
    tenant: Name
    scopes: tuple[Scope, ...]
    verify_key: Key
    api_key_hash: Key | None = None
    """SHA-256. The key is 256 random bits, so its hash is no secret."""


class Group(Message):
    """Where a further set of servers listens. Each has the keys and the database of its namesake in the first."""

    servers: tuple[Address, ...]
    dealer: Address | None = None


class Cluster(Message):
    format: Literal[1] = 1
    protocol: ProtocolName = "additive"
    client: Address
    owner: Address
    gateway: Gateway
    dealer: Service | None = None
    servers: tuple[ComputeServer, ...]
    more_groups: tuple[Group, ...] = ()
    two_party: bool = False
    """The user runs compute-0 and the model's owner compute-1. Neither may then hold others' templates."""
    n_plus_one: bool = False
    """The writers and the provider run the servers. Any writer could then sway a match, so there are no tokens."""
    signers: dict[Name, Signer]

    @model_validator(mode="after")
    def _check(self) -> Self:
        try:
            checked_parties(self.protocol, len(self.servers))
        except BadInput as error:
            raise ValueError(error.detail) from None
        groups: list[Cluster | Group] = [self, *self.more_groups]
        for group in groups:
            if (group.dealer is not None) != self.traits.has_dealer:
                raise ValueError(f"{self.protocol} has {'a' if self.traits.has_dealer else 'no'} dealer")
            if len(group.servers) != len(self.servers):
                raise ValueError(f"every group needs {len(self.servers)} compute servers")
        if self.two_party and len(self.servers) != 2:
            raise ValueError("the two-party form has two compute servers and a dealer")
        if self.n_plus_one and (len(self.servers) < 3 or not self.traits.has_dealer):
            raise ValueError(
                "the n+1 form has a dealer, and a server for the provider and for two or more writers"
            )
        return self

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / CLUSTER_FILE
        if not path.is_file():
            raise NotFound(
                "no_cluster", f"there is no {path}; start a cluster with `inkveil up`, or pass --dir"
            )
        return parse(cls, path.read_bytes(), "invalid_cluster_file", str(path))

    @classmethod
    @contextmanager
    def editing(cls, folder: Path) -> Iterator[Self]:
        """The cluster file, locked against another command that would write it too."""
        cls.read(folder)  # so that no lock file is made where there is no cluster
        with (folder / ".edit.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield cls.read(folder)

    def write(self, folder: Path) -> None:
        write_whole(folder / CLUSTER_FILE, self.model_dump_json(indent=2).encode() + b"\n", 0o644)

    @property
    def server_roles(self) -> list[str]:
        return [f"compute-{index}" for index in range(len(self.servers))]

    @property
    def traits(self) -> Traits:
        return PROTOCOLS[self.protocol]

    @property
    def sharing(self) -> Sharing:
        return Sharing(len(self.servers), replicated=not self.traits.has_dealer)

    @property
    def overhead(self) -> int:
        """Roughly how many times the memory and time of two additive servers a value takes."""
        return 2 * len(self.servers) ** 2 if self.protocol == "crypten" else self.sharing.words

    @property
    def linked(self) -> dict[str, Service]:
        """The services that have a certificate, by role."""
        dealer = {"dealer": self.dealer} if self.dealer else {}
        return {"gateway": self.gateway, **dealer, **dict(zip(self.server_roles, self.servers, strict=True))}

    @property
    def groups(self) -> range:
        return range(1 + len(self.more_groups))

    def addresses(self, group: int) -> dict[str, Address]:
        """Of one group's compute servers and dealer, by role."""
        if group not in self.groups:
            raise BadInput(
                "unknown_group", f"the cluster file has groups 0 to {self.groups[-1]}, not {group}"
            )
        found: Cluster | Group = self.more_groups[group - 1] if group else self
        dealer = {"dealer": found.dealer} if found.dealer else {}
        return {**dealer, **dict(zip(self.server_roles, found.servers, strict=True))}

    @property
    def roles(self) -> list[str]:
        return ["client", "owner", *self.linked]


class ClusterFile:
    """For a service that follows the file, so that a key that is added or revoked counts from the next request."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._stamp: tuple[int, int] | None = None

    def if_changed(self) -> Cluster | None:
        status = (self._folder / CLUSTER_FILE).stat()
        if (stamp := (status.st_ino, status.st_mtime_ns)) == self._stamp:
            return None
        cluster, self._stamp = Cluster.read(self._folder), stamp
        return cluster
