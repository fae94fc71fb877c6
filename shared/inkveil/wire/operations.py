"""What clients and owners can ask of the compute servers. Each request is one of these, signed."""

import secrets
from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveInt

from inkveil.mpc.learning.network import Network
from inkveil.names import Name
from inkveil.wire.cluster import Key, Message, Scope
from inkveil.wire.gallery_settings import Calibration, Modality, Settings

MAX_ROWS = 4096
MAX_VALUES = 1 << 22
"""In the input of one request, and again in its output."""
MAX_MODEL_BYTES = 160 << 20
"""One server's share of the weights, and the program."""
MAX_IMPORT_VALUES = 1 << 19
MAX_PAGE = 1000
MAX_STRETCH = 1000
"""Steps of a training between two checkpoints."""
STRETCH_SECONDS = 1800
WINDOW_RANGE = 8

Digest = Key
Nonce = Annotated[bytes, Field(min_length=16, max_length=16)]
Views = Annotated[int, Field(ge=1, le=8)]
Variant = Annotated[int, Field(ge=0, le=3)]
"""Which optional channels an embedding was made from, a bit for each."""
TokenNonce = Annotated[str, Field(min_length=1, max_length=256)]
UNITS: dict[Modality, str] = {
    "handwriting": "characters",
    "motion": "windows",
    "voice": "seconds of speech",
    "vector": "vectors",
}
"""What an amount counts."""

GALLERY = "/v1/galleries/{gallery}"
SUBJECT = GALLERY + "/subjects/{subject}"
ANY_GALLERY_SCOPE: tuple[Scope, ...] = ("enroll", "identify", "verify", "admin")


def new_nonce() -> bytes:
    return secrets.token_bytes(16)


class Request(Message):
    route: ClassVar[tuple[str, str]]
    """At the gateway: the method, and the path in terms of the fields."""
    scopes: ClassVar[tuple[Scope, ...]] = ("admin",)
    """The signer needs one of these."""
    share_bytes: ClassVar[int] = 1 << 18
    seconds: ClassVar[int] = 300
    """How long it may run."""
    is_queued: ClassVar[bool] = False
    """The gateway answers with a job, and the replies are fetched from that."""

    @property
    def path(self) -> str:
        return self.route[1].format_map(dict(self))


class Once(Request):
    """Refusals are not signed, so a gateway could have a client send a write again under a new id."""

    intent: Nonce = Field(default_factory=new_nonce)
    """The same in every try, and spent by the first that writes."""


class Infer(Request):
    """Each seal holds a share of the rows."""

    op: Literal["infer"] = "infer"
    route, scopes, share_bytes = ("POST", "/v1/recognize"), ("recognize",), 8 * MAX_VALUES
    model: Name
    model_id: Digest
    """The version whose description the client has read."""
    latest: bool
    """Refuse if a newer version has been published since."""
    rows: int = Field(ge=1, le=MAX_ROWS)
    views: Views = 1
    """In each row. More than one are ranked together, by the sum of their probabilities."""


class Publish(Once):
    """Each seal holds the manifest, the program and a share of the weights."""

    op: Literal["publish"] = "publish"
    route, scopes, share_bytes = ("PUT", "/v1/models/{model}"), ("publish",), MAX_MODEL_BYTES
    model: Name
    description_hash: Digest
    """Of the manifest and the program, which must be the same for every server."""


class Paged(Request):
    after: Name | None = None
    limit: int = Field(100, ge=1, le=MAX_PAGE)


class ListGalleries(Paged):
    op: Literal["list_galleries"] = "list_galleries"
    route, scopes = ("GET", "/v1/galleries"), ANY_GALLERY_SCOPE


class OnGallery(Request):
    gallery: Name


class CreateGallery(OnGallery, Once):
    op: Literal["create_gallery"] = "create_gallery"
    route = ("PUT", GALLERY)
    settings: Settings
    calibration: Calibration


class ReadGallery(OnGallery):
    op: Literal["read_gallery"] = "read_gallery"
    route, scopes = ("GET", GALLERY), ANY_GALLERY_SCOPE


class DeleteGallery(OnGallery, Once):
    op: Literal["delete_gallery"] = "delete_gallery"
    route = ("DELETE", GALLERY)


class ListSubjects(OnGallery, Paged):
    op: Literal["list_subjects"] = "list_subjects"
    route = ("GET", GALLERY + "/subjects")


class ReadSubject(OnGallery):
    op: Literal["read_subject"] = "read_subject"
    route, scopes = ("GET", SUBJECT), ANY_GALLERY_SCOPE
    subject: Name


class DeleteSubject(OnGallery, Once):
    op: Literal["delete_subject"] = "delete_subject"
    route = ("DELETE", SUBJECT)
    subject: Name


class WithVectors(OnGallery):
    """The servers refuse it unless these are true of the gallery, so the gateway may rely on them too."""

    gallery_id: Nonce
    probes_per_hour: PositiveInt
    encoder: Name | None


class WithProbe(WithVectors):
    """Each seal holds a share of one unit vector for each of `variants`, or else of so many `windows`."""

    share_bytes = 8 * MAX_VALUES
    variants: tuple[Variant, ...] = Field(min_length=1, max_length=4)
    windows: int = Field(0, ge=0, le=MAX_VALUES)


class Identify(WithProbe):
    op: Literal["identify"] = "identify"
    route, scopes = ("POST", GALLERY + "/identify"), ("identify",)


class Verify(WithProbe):
    op: Literal["verify"] = "verify"
    route, scopes = ("POST", SUBJECT + "/verify"), ("verify",)
    subject: Name
    nonce: TokenNonce | None = None


class Enroll(WithProbe, Once):
    """The first variant has every channel that the samples have."""

    op: Literal["enroll"] = "enroll"
    route, scopes = ("POST", SUBJECT + "/enrollments"), ("enroll",)
    subject: Name
    amount: int = Field(ge=1, le=1 << 20)
    as_attempt: bool = False
    """The samples must match the template to be added, and count as an attempt to verify."""


class AddImpostors(WithProbe, Once):
    op: Literal["add_impostors"] = "add_impostors"
    route = ("POST", GALLERY + "/impostors")


class Recipe(Message):
    """How the owner wants a gallery trained."""

    network: Network
    epochs: int | None = Field(None, ge=1, le=100_000)
    optimizer: Literal["sgd", "adam"] = "sgd"
    rate: float | None = Field(None, ge=1e-6, le=100)
    batch_size: int = Field(ge=1, le=1024)
    seed: Nonce = Field(default_factory=new_nonce)
    """For the first weights, the order of the batches and dropout, none of which is secret."""
    report: bool = False
    """Keep shares of the last epoch's loss and accuracy, for an admin to read."""


class Train(OnGallery, Once):
    op: Literal["train"] = "train"
    route = ("POST", GALLERY + "/train")
    gallery_id: Nonce
    recipe: Recipe
    subject: Name | None = None
    """In a voice gallery, whose model to train. By default, everyone's who needs it."""


class ReadReport(OnGallery):
    op: Literal["read_report"] = "read_report"
    route = ("GET", GALLERY + "/report")
    subject: Name | None = None


class Import(WithVectors, Once):
    """Each seal holds the subjects' names, a line each, and a share of their unit vectors."""

    op: Literal["import"] = "import"
    route, share_bytes = ("POST", GALLERY + "/import"), 8 * MAX_IMPORT_VALUES + 129 * MAX_ROWS
    names_hash: Digest
    skip_existing: bool
    last: bool
    """The last batch: mask the gallery now, and not in its first search."""


class RotateKey(Request):
    op: Literal["rotate_key"] = "rotate_key"
    route, scopes = ("POST", "/v1/sealing-keys"), ("operate",)


class Refresh(Request):
    op: Literal["refresh"] = "refresh"
    route, scopes, seconds = ("POST", "/v1/refresh"), ("operate",), 86_400
    is_queued = True


AnyRequest = (
    Infer | Publish | ListGalleries | CreateGallery | ReadGallery | DeleteGallery | ListSubjects | ReadSubject
    | DeleteSubject | Identify | Verify | Enroll | Import | AddImpostors | Train | ReadReport | RotateKey | Refresh
)  # fmt: skip
Erasure = DeleteGallery | DeleteSubject


class Header(Message):
    id: Nonce
    expires: int
    signer: Name
    reply_key: Key
    operation: AnyRequest = Field(discriminator="op")
