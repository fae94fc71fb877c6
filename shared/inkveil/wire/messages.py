"""What clients and owners are told, and what the gateway adds on the way."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field, PositiveInt

from inkveil.errors import Problem
from inkveil.ink.preprocessing import Preprocessing
from inkveil.mpc.graph.signature import Signature
from inkveil.names import Name
from inkveil.wire.cluster import Message, is_none
from inkveil.wire.gallery_settings import Calibration, Settings
from inkveil.wire.operations import MAX_STRETCH, Nonce, Variant


class Manifest(Signature, Message):
    labels: tuple[str, ...] | None
    """One for each class."""
    features: str | None
    """The version of the ink features that the model takes, if it takes strokes."""
    bundled: str | None = None
    """The SHA-256 of the file, only for a bundled model: of a private one it would let a server test guesses."""
    preprocessing: Preprocessing | None = Field(None, exclude_if=is_none)
    """What a client does to a raw series, for a model of the lab."""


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

    def part(self, fraction: float) -> Cost:
        """What one request bears of a batch: all of its rounds and time, and its part of the bytes."""
        return self.model_copy(update={"bytes": round(self.bytes * fraction)})

    @classmethod
    def of_all(cls, servers: Sequence[Cost]) -> Cost:
        return cls(
            rounds=max(cost.rounds for cost in servers),
            bytes=sum(cost.bytes for cost in servers),
            ms=max(cost.ms for cost in servers),
        )

    def __add__(self, later: Cost) -> Cost:
        return Cost(
            rounds=self.rounds + later.rounds, bytes=self.bytes + later.bytes, ms=round(self.ms + later.ms, 3)
        )


class JobState(Message):
    id: str
    state: Literal["queued", "running", "done", "failed", "cancelled"]
    progress: float
    """From 0 to 1."""
    cost: Cost
    error: Problem | None = None


class JobAnswer(JobState):
    """At the gateway, with the servers' signed replies once it is done."""

    replies: bytes | None = None

    @property
    def public(self) -> JobState:
        return JobState(**{name: getattr(self, name) for name in JobState.model_fields})


class Accepted(Message):
    job: str


class GalleryEntry(Settings):
    name: Name


class GalleryPage(Message):
    galleries: list[GalleryEntry]
    next: str | None
    """Pass it as `after` for the next page."""


class TrainingNeeds(Message):
    models: int
    outdated: int
    """Enrolled subjects with samples that no model has learnt."""
    impostors: int | None
    """Clips, in a voice gallery."""


class GalleryState(GalleryEntry):
    id: Nonce
    calibration: Calibration
    subjects: int
    enrolled: int
    variants: tuple[Variant, ...]
    """Those that its subjects have."""
    needs_training: bool | None = Field(None, exclude_if=is_none)
    training: TrainingNeeds | None = Field(None, exclude_if=is_none)
    created: bool = False
    """Whether the request that this answers made it."""


class SubjectState(Message):
    subject: Name
    status: Literal["enrolling", "enrolled"]
    remaining: int
    """Characters, or seconds of speech, still needed."""


class SubjectPage(Message):
    subjects: list[SubjectState]
    next: str | None


class Imported(Message):
    imported: int
    skipped: int


class Refreshed(Message):
    models: int
    galleries: int
    subjects: int
    skipped: list[str] = Field(default_factory=list)
    """What the servers do not hold alike, and so still has its old shares."""


class Advice(Message):
    """From the gateway to the servers, unsigned. At worst it turns an accept into a reject."""

    locked: tuple[Name, ...] = ()
    some_absent: bool = False
    request_id: Name | None = None
    """For the logs."""


class Resume(Message):
    """From the gateway to the servers, unsigned: go on with a run for so many steps, or with none drop it."""

    tenant: Name
    gallery: Name
    run: Nonce
    steps: int = Field(ge=0, le=MAX_STRETCH)
    nonce: Nonce


class Progress(Message):
    state: Literal["running", "done", "gone"]
    progress: float = Field(ge=0, le=1)
    cost: Cost = Cost()


class Report(Message):
    """From a server to the gateway, beside its reply, for the metrics."""

    cost: Cost
    queued_ms: float


class Remark(Message):
    """From the gateway to the client, beside the servers' signed replies."""

    token: str | None = None
    job: str | None = None
    failures: int = 0
    locked: bool = False
