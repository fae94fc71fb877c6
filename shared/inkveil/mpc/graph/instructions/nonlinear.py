"""Instructions that compare, round or multiply secrets."""

from math import prod
from typing import Literal

import numpy as np

from inkveil.mpc.graph.instructions.base import Axis, Bits, Instruction, Scope, broadcast_rows, resized
from inkveil.mpc.ops import guards, pooling, ranking, softmax, splines
from inkveil.mpc.ops.windows import Size, Window
from inkveil.mpc.protocol import MAX_PRODUCT_BITS, Protocol
from inkveil.mpc.ring import ONE, Ring, Shape
from inkveil.mpc.secret import Secret
from inkveil.mpc.steps import Step, local, together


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


class Nonnegative(Instruction, frozen=True):
    """One or zero, in fixed point."""

    op: Literal["nonnegative"] = "nonnegative"
    bits: Bits

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        return (yield from scope.p.nonnegative(operands[0], self.bits)) * ONE


class Multiply(Instruction, frozen=True):
    """Two secrets, broadcast after they are opened."""

    op: Literal["multiply"] = "multiply"

    def result(self, *operands: Shape) -> Shape:
        x, y = operands
        return broadcast_rows(x, y)

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        x, y = yield from together(*map(scope.p.prepare, operands))
        return (yield from scope.p.multiply_prepared(x, y))


class Curve(Instruction, frozen=True):
    op: Literal["curve"] = "curve"
    spline: splines.Spline
    shift: Bits
    bits: Bits

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        return splines.evaluate(scope.p, self.spline, operands[0], self.shift, self.bits)

    def effort(self, operand: Shape, result: Shape) -> int:
        return prod(result) * self.spline.effort

    def steps(self, operand: Shape) -> int:
        return 7


class MaxPool(Instruction, frozen=True):
    op: Literal["max_pool"] = "max_pool"
    axis: Axis
    window: Window
    shift: Bits
    bits: Bits

    def result(self, *operands: Shape) -> Shape:
        return resized(operands[0], self.axis, self.window.positions)

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        field = self._field(*operands)
        # With a truncation pending the operand may be a product, whose widest differences only `larger` can take.
        if scope.rounded_at is None and not (self.shift and self.bits > MAX_PRODUCT_BITS):
            return pooling.largest(scope.p, field, self.shift, self.bits)
        return pooling.largest_product(
            scope.p, field, self.shift, max(self.bits, (scope.rounded_at or 0) + 1)
        )

    def effort(self, operand: Shape, result: Shape) -> int:
        return prod(result) * max(1, self.window.size - 1)

    def _field(self, x: Secret) -> Secret:
        return x.linear(lambda part: pooling.window_members(part, self.axis, self.window))


class RectifiedPool(MaxPool, frozen=True):
    """A pool and the `Rectify` after it. No program holds one: the two are merged when they run."""

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        return pooling.largest_rectified(scope.p, self._field(*operands), self.shift, self.bits)


class Limit(Instruction, frozen=True):
    """A clamp that delays nothing: it passes its operand on, and `faults` runs beside the later steps.

    Those steps take the values to be below 2^limit_bits. In a row where they are not, they give noise, and
    the gate withholds it, as it does for an input out of range.
    """

    op: Literal["limit"] = "limit"
    limit_bits: Bits
    of: Literal["value", "size", "sum"]
    """The sum is along the last axis, and bounds every term if none is negative."""
    bits: Bits

    @property
    def limit(self) -> int:
        return (1 << self.limit_bits) - 2

    def result(self, *operands: Shape) -> Shape:
        if self.of == "sum" and not operands[0]:
            raise ValueError("the sum would be over the rows")
        return operands[0]

    def _measures(self, x: Ring) -> Ring:
        if self.of == "sum":
            return np.asarray(x.sum(-1, keepdims=True))[..., None]
        return np.stack([x, -x], -1) if self.of == "size" else x[..., None]

    def run(self, scope: Scope, *operands: Secret) -> Step[Secret]:
        return local(
            scope.p.assume(operands[0], lambda x: np.asarray((self._measures(x) <= self.limit).all(-1)))
        )

    def faults(self, p: Protocol, x: Secret) -> Step[Secret]:
        return guards.count_above(p, x.linear(self._measures), self.limit, self.bits)

    def effort(self, operand: Shape, result: Shape) -> int:
        if self.of == "sum":
            return prod(result) // 8 + prod(result[:-1])
        return prod(result) * (1 + (self.of == "size"))


class Clamp(Instruction, frozen=True):
    """Holds values within 2^limit_bits, and counts a row that needed it as faulty. Stored programs have it."""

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
