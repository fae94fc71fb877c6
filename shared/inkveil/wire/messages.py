"""What clients and owners ask of the compute servers, and what they are told."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveInt

from inkveil.mpc.graph.signature import Signature
from inkveil.names import Name
from inkveil.wire.cluster import Key, Message, Scope

MAX_ROWS = 4096
MAX_VALUES = 1 << 22
"""In the input of one request, and again in its output."""
MAX_MODEL_BYTES = 160 << 20
"""One server's share of the weights, and the program."""

Digest = Key
Nonce = Annotated[bytes, Field(min_length=16, max_length=16)]


class Infer(Message):
    """Each seal holds a share of the rows."""

    op: Literal["infer"] = "infer"
    scope: ClassVar[Scope] = "recognize"
    model: Name
    model_id: Digest
    """The version whose description the client has read."""
    latest: bool
    """Refuse if a newer version has been published since."""
    rows: int = Field(ge=1, le=MAX_ROWS)


class Publish(Message):
    """Each seal holds the manifest, the program and a share of the weights."""

    op: Literal["publish"] = "publish"
    scope: ClassVar[Scope] = "publish"
    model: Name
    description_hash: Digest
    """Of the manifest and the program, which must be the same for every server."""


Operation = Annotated[Infer | Publish, Field(discriminator="op")]


class Header(Message):
    id: Nonce
    expires: int
    signer: Name
    reply_key: Key
    operation: Operation


class Manifest(Signature, Message):
    labels: tuple[str, ...] | None
    """One for each class."""
    features: str | None
    """The version of the ink features that the model takes, if it takes strokes."""
    bundled: str | None = None
    """The SHA-256 of the file, only for a bundled model: of a private one it would let a server test guesses."""


class Model(Manifest):
    name: Name
    version: PositiveInt
    id: str


class Listing(Message):
    """A tenant's models. The nonce shows that the listing is not an old one."""

    tenant: Name
    nonce: Nonce
    models: tuple[Model, ...] = ()


class Cost(Message):
    rounds: int = 0
    """How many times in sequence the compute servers waited for one another."""
    bytes: int = 0
    """What the compute servers and the dealer sent one another, material made ahead included."""
    ms: float = 0.0
    """Wall time on the servers."""

    def __add__(self, later: "Cost") -> "Cost":
        return Cost(
            rounds=self.rounds + later.rounds, bytes=self.bytes + later.bytes, ms=round(self.ms + later.ms, 3)
        )
