"""What is fixed when a gallery is made: its admin's choices, and the calibration that follows from them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from inkveil.names import Name
from inkveil.wire.cluster import Message, is_none

DEFAULT_PROBES_PER_HOUR = 200

Modality = Literal["handwriting", "motion", "voice", "vector"]
Method = Literal["template", "trained"]
Dimensions = Annotated[int, Field(ge=2, le=4096)]
Cosine = Annotated[float, Field(ge=-1, le=1)]
Window = Annotated[tuple[Annotated[int, Field(ge=1, le=1000)], ...], Field(min_length=1, max_length=3)]
Channels = Annotated[tuple[Annotated[str, Field(max_length=32)], ...], Field(min_length=1, max_length=64)]


class Settings(Message):
    """What a gallery's admin chose."""

    modality: Modality
    method: Method = "template"
    dimensions: Dimensions | None = None
    threshold: Cosine | None = None
    closed_set: bool = False
    probes_per_hour: int = Field(DEFAULT_PROBES_PER_HOUR, ge=1, le=10**9)
    channels: Channels | Name | None = Field(None, exclude_if=is_none)
    """For motion: the names of a series' columns, or a known pen."""
    rate: float | None = Field(None, ge=1, le=10_000, exclude_if=is_none)
    """For motion: rows a second."""
    remove_gravity: bool = Field(False, exclude_if=lambda value: not value)
    """For motion: leave out each window's mean acceleration, which tells how the pen is held."""

    @model_validator(mode="before")
    @classmethod
    def _defaults(cls, given: Any) -> Any:
        """Motion is always trained, and one network for all can only name the likeliest of its subjects."""
        if not isinstance(given, dict):
            return given
        method = given.get("method") or ("trained" if given.get("modality") == "motion" else "template")
        is_closed = method == "trained" and given.get("modality") != "voice"
        return {**given, "method": method, **({"closed_set": True} if is_closed else {})}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.modality, self.method) in (("motion", "template"), ("vector", "trained")):
            raise ValueError(f"a {self.modality} gallery has no {self.method} method")
        if self.modality != "motion" and (self.channels or self.rate or self.remove_gravity):
            raise ValueError("only a motion gallery has `channels`, `rate` and `remove_gravity`")
        if self.method == "trained" and self.closed_set and (self.modality == "voice" or self.threshold):
            raise ValueError("a trained gallery is either closed, or is of voices and has a threshold")
        return self


class Calibration(Message):
    """What follows from the settings and the encoder. Only the servers' copy is ever applied."""

    encoder: Name | None
    dimensions: Dimensions
    needed: PositiveInt
    """The amount that completes an enrolment."""
    sizes: tuple[PositiveInt, ...] = Field(min_length=1, max_length=16)
    thresholds: tuple[tuple[Cosine, ...], ...] = Field(min_length=1, max_length=4)
    """For each variant, one for each gallery size. In a trained gallery it is a probability."""
    window: Window | None = Field(None, exclude_if=is_none)
    """In a trained gallery, the shape of what its networks take."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        is_rising = self.sizes == tuple(sorted(self.sizes))
        if not is_rising or any(len(row) != len(self.sizes) for row in self.thresholds):
            raise ValueError("each variant needs a threshold for each of the rising sizes")
        return self
