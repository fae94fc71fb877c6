"""What a model takes and gives. Clients need this much of it and no more."""

from math import prod
from typing import Literal

from pydantic import BaseModel

Reveal = Literal["label", "top-k", "scores"]
OutputKind = Literal["scores", "probabilities", "indices"]


class Port(BaseModel, frozen=True):
    name: str
    shape: tuple[int, ...]
    """Of one sample, without the batch axis."""

    @property
    def size(self) -> int:
        return prod(self.shape)


class Output(Port, frozen=True):
    kind: OutputKind


class Signature(BaseModel):
    input: Port
    input_range: float
    channels_first: bool
    """Whether the model slides along the last axis of its input, as a 1-D convolution does."""
    reveal: Reveal
    classes: int | None
    """None if the outputs do not rank one list of classes."""
    outputs: tuple[Output, ...]
    voted: tuple[Output, ...]
    """What it gives in their place for several views of each sample; nothing if it allows no such vote."""

    def outputs_for(self, views: int) -> tuple[Output, ...]:
        return self.outputs if views == 1 else self.voted

    def output_size(self, views: int = 1) -> int:
        return sum(output.size for output in self.outputs_for(views))
