"""The instructions of a program. They are public: shapes, and bounds rounded up to powers of two.

Tensors have one leading axis for the rows of the batch, so axes count from the end.
"""

from math import prod
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from inkveil.mpc.kernels.dot import to_panels
from inkveil.mpc.ops import convolution, guards, pooling, ranking, softmax
from inkveil.mpc.ops.windows import Margin, Size, Window
from inkveil.mpc.protocol import MAX_BITS, Protocol
from inkveil.mpc.ring import Ring, Shape
from inkveil.mpc.secret import Secret
from inkveil.mpc.steps import Step, local

Bits = Annotated[int, Field(ge=0, le=MAX_BITS)]
Axis = Annotated[int, Field(ge=-32, lt=0)]
Array = NDArray[Any]


class Scope(NamedTuple):
    """What an instruction has besides its operands."""

    p: Protocol
    weights: Secret
    faults: list[Secret]


def resized(shape: Shape, axis: int, size: int) -> Shape:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def _broadcast(*shapes: Shape) -> Shape:
    if len(shapes[0]) < max(map(len, shapes)):
        raise ValueError("an operand would be broadcast across the rows")
    return np.broadcast_shapes(*shapes)


class Instruction(BaseModel, frozen=True, extra="forbid"):
    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        raise NotImplementedError

    def result(self, *operands: Shape) -> Shape:
        """One row's shape. The servers derive it, so that no program can understate its size."""
        return operands[0]

    def effort(self, operand: Shape, result: Shape) -> int:
        """Roughly how many values one row holds at once. It decides how many rows share a pass."""
        return prod(result)


class Move(Instruction, frozen=True):
    """A linear map with no negative coefficient, which therefore maps bounds to bounds."""

    def apply(self, *arrays: Array) -> Array:
        raise NotImplementedError

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        return local(operands[0].linear(self.apply, *operands[1:]))

    def effort(self, operand: Shape, result: Shape) -> int:
        return prod(result) // 8


class Reshape(Move, frozen=True):
    op: Literal["reshape"] = "reshape"
    shape: tuple[Size, ...]

    def result(self, *operands: Shape) -> Shape:
        return self.shape

    def apply(self, *arrays: Array) -> Array:
        return arrays[0].reshape(len(arrays[0]), *self.shape)


class Transpose(Move, frozen=True):
    op: Literal["transpose"] = "transpose"
    axes: tuple[Axis, ...]

    def result(self, *operands: Shape) -> Shape:
        return tuple(operands[0][axis] for axis in self.axes)

    def apply(self, *arrays: Array) -> Array:
        return arrays[0].transpose(0, *self.axes)


class Take(Move, frozen=True):
    op: Literal["take"] = "take"
    axis: Axis
    indices: tuple[int, ...]

    def result(self, *operands: Shape) -> Shape:
        return resized(operands[0], self.axis, len(self.indices))

    def apply(self, *arrays: Array) -> Array:
        return arrays[0].take(self.indices, self.axis)


class Pad(Move, frozen=True):
    op: Literal["pad"] = "pad"
    widths: tuple[tuple[Margin, Margin], ...]

    def result(self, *operands: Shape) -> Shape:
        return tuple(size + sum(margins) for size, margins in zip(operands[0], self.widths, strict=True))

    def apply(self, *arrays: Array) -> Array:
        return np.pad(arrays[0], ((0, 0), *self.widths))


class Concat(Move, frozen=True):
    op: Literal["concat"] = "concat"
    axis: Axis

    def result(self, *operands: Shape) -> Shape:
        if len({resized(shape, self.axis, 0) for shape in operands}) > 1:
            raise ValueError("the pieces differ in shape")
        return resized(operands[0], self.axis, sum(shape[self.axis] for shape in operands))

    def apply(self, *arrays: Array) -> Array:
        return np.concatenate(arrays, self.axis)


class Add(Move, frozen=True):
    op: Literal["add"] = "add"

    def result(self, *operands: Shape) -> Shape:
        return _broadcast(*operands)

    def apply(self, *arrays: Array) -> Array:
        total: Array = arrays[0] + arrays[1]
        return total


class SumPool(Move, frozen=True):
    op: Literal["sum_pool"] = "sum_pool"
    axis: Axis
    window: Window

    def result(self, *operands: Shape) -> Shape:
        return resized(operands[0], self.axis, self.window.positions)

    def apply(self, *arrays: Array) -> Array:
        return pooling.window_sums(arrays[0], self.axis, self.window)

    def effort(self, operand: Shape, result: Shape) -> int:
        return prod(result) * (self.window.size + self.window.reach // self.window.positions) // 8


class Times(Instruction, frozen=True):
    """Multiply by public integers, one for all or one for each place along `axis`."""

    op: Literal["times"] = "times"
    factors: tuple[int, ...]
    axis: Axis = -1

    def result(self, *operands: Shape) -> Shape:
        return _broadcast(operands[0], self.array().shape)

    def array(self) -> Ring:
        factors = np.array(self.factors, np.int64)
        return factors.reshape(() if len(factors) == 1 else (-1, *[1] * (-self.axis - 1)))

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        return local(operands[0] * self.array())

    def effort(self, operand: Shape, result: Shape) -> int:
        return prod(result) // 8


class Weighted(Instruction, frozen=True):
    """An instruction that takes the next `weight`-shaped piece of the model's secret weights."""

    weight: tuple[Size, ...]
    multiplies: ClassVar[bool] = True

    def result(self, *operands: Shape) -> Shape:
        return _broadcast(operands[0], self.weight)

    def arrange(self, weights: Ring) -> Ring:
        # A copy, so that the model's flat weights can be freed.
        return weights.reshape(self.weight).copy()


class Bias(Weighted, frozen=True):
    op: Literal["bias"] = "bias"
    multiplies: ClassVar[bool] = False

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        return local(operands[0] + scope.weights)

    def effort(self, operand: Shape, result: Shape) -> int:
        return prod(result) // 8


class Scale(Weighted, frozen=True):
    op: Literal["scale"] = "scale"

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        return (yield from scope.p.weigh(operands[0], [scope.weights], np.multiply))[0]


class Convolve(Weighted, frozen=True):
    """`weight` is (groups, taps × channels, filters of a group)."""

    op: Literal["convolve"] = "convolve"
    weight: tuple[Size, Size, Size]
    windows: tuple[Window, ...]

    def result(self, *operands: Shape) -> Shape:
        groups, terms, filters = self.weight
        if groups * terms != operands[0][-1] * prod(window.size for window in self.windows):
            raise ValueError("the weights do not fit the channels")
        return convolution.result_shape(operands[0], self.windows, groups * filters)

    def arrange(self, weights: Ring) -> Ring:
        return to_panels(weights.reshape(self.weight))

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        groups, _, filters = self.weight
        return convolution.convolve(scope.p, operands[0], scope.weights, self.windows, groups * filters)

    def effort(self, operand: Shape, result: Shape) -> int:
        return (prod(convolution.padded_shape(operand, self.windows)) + prod(result)) // 8


class Truncate(Instruction, frozen=True):
    op: Literal["truncate"] = "truncate"
    shift: Bits
    bits: Bits

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        return scope.p.truncate(operands[0], self.shift, self.bits)


class Rectify(Instruction, frozen=True):
    op: Literal["rectify"] = "rectify"
    shift: Bits
    bits: Bits

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        return scope.p.rectify(operands[0], self.shift, self.bits)


class MaxPool(Instruction, frozen=True):
    op: Literal["max_pool"] = "max_pool"
    axis: Axis
    window: Window
    shift: Bits
    bits: Bits

    def result(self, *operands: Shape) -> Shape:
        return resized(operands[0], self.axis, self.window.positions)

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        return pooling.max_pool(scope.p, operands[0], self.axis, self.window, self.shift, self.bits)

    def effort(self, operand: Shape, result: Shape) -> int:
        return prod(result) * (self.window.size - 1)


class Clamp(Instruction, frozen=True):
    """Holds values within 2^limit_bits, and counts a row that needed it as faulty."""

    op: Literal["clamp"] = "clamp"
    limit_bits: Bits
    both_sides: bool
    bits: Bits

    @property
    def limit(self) -> int:
        return (1 << self.limit_bits) - 2

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        held, changed = yield from guards.clamp(scope.p, operands[0], self.limit, self.both_sides, self.bits)
        scope.faults.append(changed)
        return held

    def effort(self, operand: Shape, result: Shape) -> int:
        return prod(result) * (1 + self.both_sides)


def _ranking_effort(operand: Shape, k: int, exponentials: bool) -> int:
    pairs = prod(operand) * (ranking.heat_size(operand[-1], k) + k)
    intervals = prod(operand) * len(softmax.EXP_CENTRES) + prod(operand[:-1]) * 256
    return pairs + intervals * exponentials


class Softmax(Instruction, frozen=True):
    op: Literal["softmax"] = "softmax"
    log: bool
    bits: Bits

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        return (softmax.log_softmax if self.log else softmax.softmax)(scope.p, operands[0], self.bits)

    def effort(self, operand: Shape, result: Shape) -> int:
        return _ranking_effort(operand, 1, True)


class TopK(Instruction, frozen=True):
    """(…, n) to (…, 2, k): the largest values, or their softmax probabilities, and their indices."""

    op: Literal["top_k"] = "top_k"
    k: Size
    probabilities: bool
    bits: Bits

    def result(self, *operands: Shape) -> Shape:
        return (*operands[0][:-1], 2, self.k)

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        function = softmax.top_probabilities if self.probabilities else ranking.top_k
        return function(scope.p, operands[0], self.k, self.bits)

    def effort(self, operand: Shape, result: Shape) -> int:
        return _ranking_effort(operand, self.k, self.probabilities)


AnyInstruction = Annotated[
    Reshape | Transpose | Take | Pad | Concat | Add | SumPool | Times | Bias | Scale | Convolve | Truncate
    | Rectify | MaxPool | Clamp | Softmax | TopK,
    Field(discriminator="op"),
]  # fmt: skip
