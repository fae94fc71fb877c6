"""What all instructions have in common."""

from math import prod
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from inkveil.mpc.protocol import MAX_BITS, Protocol
from inkveil.mpc.ring import Shape
from inkveil.mpc.secret import Secret
from inkveil.mpc.steps import Step

Bits = Annotated[int, Field(ge=0, le=MAX_BITS)]
Axis = Annotated[int, Field(ge=-32, lt=0)]


class Scope(NamedTuple):
    """What an instruction has besides its operands."""

    p: Protocol
    weights: Secret
    faults: list[Secret]
    rounded_at: int | None = None
    """The most `bits` of the steps that round its result, if nothing else reads it."""


def resized(shape: Shape, axis: int, size: int) -> Shape:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def broadcast(*shapes: Shape) -> Shape:
    if len(shapes[0]) < max(map(len, shapes)):
        raise ValueError("an operand would be broadcast across the rows")
    return np.broadcast_shapes(*shapes)


def broadcast_rows(x: Shape, y: Shape) -> Shape:
    """Of two secrets. With ranks that differ, one's rows would be spread over every row of the other."""
    if len(x) != len(y):
        raise ValueError("the operands differ in rank")
    return np.broadcast_shapes(x, y)


class Instruction(BaseModel, frozen=True, extra="forbid"):
    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        raise NotImplementedError

    def result(self, *operands: Shape) -> Shape:
        """One row's shape. The servers derive it, so that no program can understate its size."""
        return operands[0]

    def effort(self, operand: Shape, result: Shape) -> int:
        """Roughly how many values one row holds at once. It decides how many rows share a pass."""
        return prod(result)

    def steps(self, operand: Shape) -> int:
        """Roughly how many calls of the protocol it makes. Each takes time, however few values it has."""
        return 1
