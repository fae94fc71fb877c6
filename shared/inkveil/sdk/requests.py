"""The bodies of `/v1/recognize` and `/v1/classify`, which are also the SDK's checks of its arguments."""

from typing import Literal

from pydantic import BaseModel, Field, PositiveInt

from inkveil.defense.kinds import Defense
from inkveil.ink.sample import Sample
from inkveil.names import Name

MAX_BODY_BYTES = 64 << 20


class _Request(BaseModel, extra="forbid"):
    """An unknown field is refused, so that a misspelt option is never silently without effect."""

    model: Name
    samples: list[Sample] = Field(fail_fast=True)
    alternatives: int = Field(5, ge=0, strict=True)


class RecognizeRequest(_Request):
    version: PositiveInt | None = None
    defense: Literal["none", "tta"] = "none"
    split: bool = False
    show_share: bool = False


class ClassifyRequest(_Request):
    defense: Defense = "tta"
