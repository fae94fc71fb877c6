"""The cluster file: every address and public key, and who may ask for what. It holds no secret."""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field

from inkveil.errors import Forbidden, NotFound, parse
from inkveil.files import write_whole
from inkveil.names import Name

CLUSTER_FILE = "cluster.json"
MAX_SERVERS = 8

Scope = Literal["recognize", "classify", "publish", "enroll", "identify", "verify", "admin", "operate"]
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


class Message(BaseModel):
    """JSON with no unknown fields, and with bytes in hexadecimal."""

    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_bytes="hex", val_json_bytes="hex")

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


class Cluster(Message):
    format: Literal[1] = 1
    protocol: Literal["additive"] = "additive"
    client: Address
    owner: Address
    gateway: Gateway
    dealer: Service
    servers: tuple[ComputeServer, ...] = Field(min_length=2, max_length=MAX_SERVERS)
    signers: dict[Name, Signer]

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
        cls.read(folder)
        with (folder / ".edit.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield cls.read(folder)

    def write(self, folder: Path) -> None:
        write_whole(folder / CLUSTER_FILE, self.model_dump_json(indent=2).encode() + b"\n", 0o644)

    @property
    def server_roles(self) -> list[str]:
        return [f"compute-{index}" for index in range(len(self.servers))]

    @property
    def linked(self) -> dict[str, Service]:
        """The services that have a certificate, by role."""
        return {
            "gateway": self.gateway,
            "dealer": self.dealer,
            **dict(zip(self.server_roles, self.servers, strict=True)),
        }

    @property
    def roles(self) -> list[str]:
        return ["client", "owner", *self.linked]
