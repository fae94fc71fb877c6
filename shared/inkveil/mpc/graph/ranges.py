"""Tensors of integers with proven bounds, and the steps that keep them in range.

Every tensor carries a lower and an upper bound on each of its integers, rounding included. The bounds
decide where to truncate, how many bits each comparison needs, and where a clamp is unavoidable.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np

from inkveil.errors import BadInput
from inkveil.mpc.graph import instructions as ins
from inkveil.mpc.graph.nodes import Node
from inkveil.mpc.ring import FRACTION, ONE, Floats, Ring, encode

ROOM = 2.0**59
"""Every integer stays below this, so that differences and margins stay below 2^62."""
MAX_FRACTION = 56
RECIPROCAL_BITS = 20
CLAMP_BITS = 14
"""A clamp allows ±2^14, or 256 times the input range if that is more."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """Stands for integers / (2^fraction × divisor)."""

    number: int
    low: Floats
    high: Floats
    fraction: int = FRACTION
    divisor: int = 1
    mass: int | None = None
    """If no integer is negative, perhaps a bound on their sums along the last axis."""

    @cached_property
    def peak(self) -> float:
        return peak_of(self.low, self.high)

    @property
    def shift(self) -> int:
        return self.fraction - FRACTION

    @property
    def bits(self) -> int:
        return max(self.shift, int(self.peak).bit_length())

    def shifted(self) -> tuple[Floats, Floats]:
        """The bounds after truncation."""
        return np.floor(self.low / 2.0**self.shift), np.ceil(self.high / 2.0**self.shift)


def peak_of(low: Floats, high: Floats) -> float:
    # The margin covers the rounding of the bounds' own floating-point arithmetic.
    return max(-float(low.min()), float(high.max()), 0.0) * (1 + 1e-9) + 1


def too_large() -> BadInput:
    return BadInput(
        "values_too_large", "the model's weights or input range are too large for 64-bit fixed point"
    )


class Emitter:
    """Collects a program's nodes and weights."""

    def __init__(self, input_range: float) -> None:
        self.input_limit = ceil(input_range * ONE)
        self.nodes: list[Node] = []
        self.weights: dict[int, Ring] = {}
        self._clamp_bits = max(FRACTION + CLAMP_BITS, (self.input_limit << 8).bit_length())
        self._numbers: dict[Node, int] = {}
        self._owners: dict[tuple[ins.Weighted, bytes], int] = {}

    def emit(
        self, instruction: Any, operands: Sequence[Tensor], low: Floats, high: Floats, **units: int
    ) -> Tensor:
        """What has no weights is computed once, however many layers ask for it."""
        node = Node(instruction=instruction, operands=tuple(operand.number for operand in operands))
        if node not in self._numbers:
            self.nodes.append(node)
            self._numbers[node] = len(self.nodes)
        return _tensor(self._numbers[node], operands[0], low, high, units)

    def emit_weighted(
        self,
        instruction: Any,
        integers: Floats,
        operands: Sequence[Tensor],
        low: Floats,
        high: Floats,
        **units: int,
    ) -> Tensor:
        """A matrix that is used again, as in an unrolled loop, is stored once."""
        number, weights = len(self.nodes) + 1, encode(integers, 0)
        owner = number
        if isinstance(instruction, ins.Convolve):
            owner = self._owners.setdefault((instruction, weights.tobytes()), number)
        if owner == number:
            self.weights[number] = weights
        self.nodes.append(
            Node(
                instruction=instruction,
                operands=tuple(operand.number for operand in operands),
                weights_of=None if owner == number else owner,
            )
        )
        return _tensor(number, operands[0], low, high, units)

    def truncated(self, x: Tensor) -> Tensor:
        if not x.shift:
            return x
        return self.emit(ins.Truncate(shift=x.shift, bits=x.bits), [x], *x.shifted(), fraction=FRACTION)

    def clamped_in_sum(self, x: Tensor) -> Tensor:
        """If no value is negative, one comparison limits a whole last axis, to what its values may each have."""
        terms = x.high.shape[-1]
        limit_bits = self._clamp_bits + (x.divisor * terms - 1).bit_length()
        total = peak_of(np.zeros(1), x.high.sum(-1))
        if x.mass or x.low.min() < 0 or not 2.0**limit_bits < total < 4 * ROOM:
            return x
        clamp = ins.Limit(limit_bits=limit_bits, of="sum", bits=int(total).bit_length())
        return self.emit(clamp, [x], np.zeros_like(x.low), np.minimum(x.high, clamp.limit), mass=clamp.limit)

    def clamped(self, x: Tensor) -> Tensor:
        limit_bits = self._clamp_bits + (x.divisor - 1).bit_length()
        if x.bits <= limit_bits:
            return x
        both_sides = x.low.min() <= -(2.0**limit_bits) + 2
        clamp = ins.Limit(limit_bits=limit_bits, of="size" if both_sides else "value", bits=x.bits)
        held = self.emit(clamp, [x], np.clip(x.low, -clamp.limit, 0), np.clip(x.high, 0, clamp.limit))
        return replace(held, mass=x.mass)

    def reduced(self, x: Tensor, fits: Callable[[Tensor], bool]) -> Tensor:
        """x as it is if that fits, or else after the first of these steps that makes it fit, or after all."""
        for reduce in (self.truncated, self.clamped_in_sum, self.clamped):
            if fits(x):
                break
            x = reduce(x)
        return x

    def times(self, x: Tensor, factors: Sequence[int], fraction: int = 0, axis: int = -1) -> Tensor:
        """By public numbers with `fraction` fractional bits."""
        times, largest = ins.Times(factors=tuple(factors), axis=axis), max(map(abs, factors))
        x = self.reduced(x, lambda t: t.peak * largest < ROOM and t.fraction + fraction <= MAX_FRACTION)
        if largest >= ROOM or x.fraction + fraction > MAX_FRACTION + FRACTION // 4:
            raise too_large()
        ends = x.low * times.array(), x.high * times.array()
        return self.emit(times, [x], np.minimum(*ends), np.maximum(*ends), fraction=x.fraction + fraction)

    def divided(self, x: Tensor, counts: Sequence[int], axis: int) -> Tensor:
        """Multiply by the reciprocals of the counts and of the pending divisor."""
        divisors = [count * x.divisor for count in counts]
        extra = min(RECIPROCAL_BITS + min(divisors).bit_length(), MAX_FRACTION - FRACTION + 4)
        return replace(self.times(x, [round(2**extra / d) for d in divisors], extra, axis), divisor=1)

    def undivided(self, x: Tensor) -> Tensor:
        return x if x.divisor == 1 else self.divided(x, [1], -1)

    def settled(self, x: Tensor) -> Tensor:
        return self.truncated(self.undivided(x))

    def raised(self, x: Tensor, fraction: int) -> Tensor:
        """With more fractional bits. The caller has made sure of the room."""
        if (factor := 1 << fraction - x.fraction) == 1:
            return x
        return self.emit(
            ins.Times(factors=(factor,)), [x], x.low * factor, x.high * factor, fraction=fraction
        )

    def aligned(self, operands: Sequence[Tensor]) -> list[Tensor]:
        """The operands at one scale, with room for the sum of two."""
        fraction = max(x.fraction for x in operands)
        if any(x.peak * 2.0 ** (fraction - x.fraction) >= ROOM / 2 for x in operands):
            return [self.reduced(self.truncated(x), lambda t: t.peak < ROOM / 2) for x in operands]
        return [self.raised(x, fraction) for x in operands]


def _tensor(number: int, like: Tensor, low: Floats, high: Floats, units: dict[str, int]) -> Tensor:
    tensor = Tensor(number, low, high, **{"fraction": like.fraction, "divisor": like.divisor, **units})
    if not tensor.peak < 4 * ROOM:
        raise too_large()
    return tensor
