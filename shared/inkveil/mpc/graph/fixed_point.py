"""From real numbers to a program that provably stays in range.

Every tensor carries a lower and an upper bound on each of its integers, rounding included. The bounds
decide where to truncate, how many bits each comparison needs, and where a clamp is unavoidable.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, log2
from typing import Any

import numpy as np

from inkveil.errors import BadInput
from inkveil.mpc.graph import instructions as ins
from inkveil.mpc.graph import layers
from inkveil.mpc.graph.program import Node, Program, Vote
from inkveil.mpc.ops.convolution import convolve_floats
from inkveil.mpc.ops.pooling import window_members
from inkveil.mpc.ring import FRACTION, ONE, Floats, Ring, encode

ROOM = 2.0**59
"""Every integer stays below this, so that differences and margins stay below 2^62."""
MAX_FRACTION = 56
WEIGHT_BITS = 18
"""Significant bits of a typical filter's largest weight. At 16 fractional bits small weights have too few."""
SPARE_WEIGHT_BITS = 4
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

    @property
    def peak(self) -> float:
        return _peak(self.low, self.high)

    @property
    def shift(self) -> int:
        return self.fraction - FRACTION

    @property
    def bits(self) -> int:
        return max(self.shift, int(self.peak).bit_length())


def _peak(low: Floats, high: Floats) -> float:
    # The margin covers the rounding of the bounds' own floating-point arithmetic.
    return max(-float(low.min()), float(high.max()), 0.0) * (1 + 1e-9) + 1


def _too_large() -> BadInput:
    return BadInput(
        "values_too_large", "the model's weights or input range are too large for 64-bit fixed point"
    )


class Planner:
    def __init__(self, input_range: float) -> None:
        self._limit = ceil(input_range * ONE)
        self._clamp_bits = max(FRACTION + CLAMP_BITS, (self._limit << 8).bit_length())
        self._nodes: list[Node] = []
        self._weights: dict[int, Ring] = {}
        self._made: dict[tuple[int, str], Tensor] = {}

    def plan(
        self,
        source: layers.Layer,
        outputs: list[layers.Layer],
        scores: layers.Layer | None,
        k: int,
        confidences: bool,
    ) -> tuple[Program, Ring]:
        """The program, and its flat weights. With `scores` it can also vote; see `Vote`."""
        edge = np.full((1, *source.shape), float(self._limit))
        tensors = {source: Tensor(0, -edge, edge)}
        for layer in layers.ancestry([*outputs, scores or source]):
            if layer is not source:
                tensors[layer] = self._lower(layer.action, *(tensors[operand] for operand in layer.operands))
        numbers, vote = tuple(self._settled(tensors[layer]).number for layer in outputs), None
        if scores:
            settled = self._settled(tensors[scores])
            vote = Vote(scores=settled.number, bits=settled.bits, k=k, confidences=confidences)
        nodes = tuple(self._nodes)
        program = Program(
            input_shape=source.shape, input_limit=self._limit, nodes=nodes, outputs=numbers, vote=vote
        )
        pieces = [self._weights[number].ravel() for number, _ in program.weighted]
        return program, np.concatenate([np.empty(0, np.int64), *pieces])

    def _lower(self, action: layers.Action, x: Tensor, *others: Tensor) -> Tensor:
        match action:
            case ins.Move():
                return self._move(action, x, *others)
            case layers.Convolution(windows, weight):
                instruction = ins.Convolve(weight=weight.shape, windows=windows)
                return self._weigh(instruction, x, weight, lambda a, w: convolve_floats(a, w, windows))
            case layers.Scaling(factor):
                return self._weigh(ins.Scale(weight=factor.shape), x, factor, np.multiply)
            case layers.Offset(amount):
                return self._offset(x, amount)
            case layers.Division(counts, _) if len(set(counts)) == 1:
                # Free if the next convolution's weights can take it over.
                return replace(x, divisor=x.divisor * counts[0])
            case layers.Division(counts, axis):
                return self._divide(x, counts, axis)
            case layers.Negation():
                return self._emit(ins.Times(factors=(-1,)), [x], -x.high, -x.low)
            case layers.Relu():
                low, high = (np.maximum(bound, 0) for bound in _shifted(x))
                return self._emit(ins.Rectify(shift=x.shift, bits=x.bits), [x], low, high, fraction=FRACTION)
            case layers.Maximum(axis, window):
                slack = window.size.bit_length() * 2.0**x.shift
                bits = max(x.shift, int(_peak(x.low.min() - x.high, np.zeros(1)) + 2 * slack).bit_length())
                low, high = (window_members(bound, axis, window).max(0) for bound in (x.low, x.high))
                pool = ins.MaxPool(axis=axis, window=window, shift=x.shift, bits=bits)
                return self._emit(pool, [x], low - slack, high + slack)
            case layers.Normalization(log):
                x = self._settled(x)
                least = -2 * x.peak - 32 * ONE if log else -2
                bounds = (np.full_like(x.low, bound) for bound in (least, 1.01 * ONE))
                return self._emit(ins.Softmax(log=log, bits=x.bits), [x], *bounds)
            case layers.Ranking(k, probabilities):
                x = self._settled(x)
                high = np.empty((*x.low.shape[:-1], 2, k))
                high[..., 0, :] = 1.01 * ONE if probabilities else x.peak
                high[..., 1, :] = x.low.shape[-1] * ONE
                return self._emit(ins.TopK(k=k, probabilities=probabilities, bits=x.bits), [x], -high, high)
        raise TypeError(f"{action} cannot be lowered")

    def _emit(
        self, instruction: Any, operands: Sequence[Tensor], low: Floats, high: Floats, **units: int
    ) -> Tensor:
        if _peak(low, high) >= 4 * ROOM:
            raise _too_large()
        numbers = tuple(operand.number for operand in operands)
        self._nodes.append(Node(instruction=instruction, operands=numbers))
        return replace(operands[0], number=len(self._nodes), low=low, high=high, **units)

    def _once(self, x: Tensor, what: str, make: Callable[[], Tensor]) -> Tensor:
        """Share one truncation or clamp among all users of a tensor."""
        if (x.number, what) not in self._made:
            self._made[x.number, what] = make()
        return replace(self._made[x.number, what], divisor=x.divisor)

    def _truncated(self, x: Tensor) -> Tensor:
        if not x.shift:
            return x
        instruction = ins.Truncate(shift=x.shift, bits=x.bits)
        return self._once(
            x, "truncated", lambda: self._emit(instruction, [x], *_shifted(x), fraction=FRACTION)
        )

    def _clamped(self, x: Tensor) -> Tensor:
        x = self._truncated(x)
        limit_bits = self._clamp_bits + (x.divisor - 1).bit_length()
        if x.bits <= limit_bits:
            return x
        clamp = ins.Clamp(
            limit_bits=limit_bits, both_sides=x.low.min() <= -(2.0**limit_bits) + 2, bits=x.bits
        )
        low, high = (np.clip(bound, -clamp.limit, clamp.limit) for bound in (x.low, x.high))
        return self._once(x, "clamped", lambda: self._emit(clamp, [x], low, high))

    def _reduced(self, x: Tensor, fits: Callable[[Tensor], bool]) -> Tensor:
        """x as it is if that fits, or else truncated, or else clamped too."""
        if not fits(x):
            x = self._truncated(x)
        return x if fits(x) else self._clamped(x)

    def _divide(self, x: Tensor, counts: Sequence[int], axis: int) -> Tensor:
        """Multiply by the reciprocals of the counts and of the pending divisor."""
        divisors = [count * x.divisor for count in counts]
        extra = RECIPROCAL_BITS + min(divisors).bit_length()
        times = ins.Times(factors=tuple(round(2**extra / divisor) for divisor in divisors), axis=axis)
        x = self._reduced(
            x, lambda t: t.peak * max(times.factors) < ROOM and t.fraction + extra <= MAX_FRACTION
        )
        factors = times.array()
        return self._emit(
            times, [x], x.low * factors, x.high * factors, fraction=x.fraction + extra, divisor=1
        )

    def _undivided(self, x: Tensor) -> Tensor:
        return x if x.divisor == 1 else self._divide(x, [1], -1)

    def _settled(self, x: Tensor) -> Tensor:
        return self._truncated(self._undivided(x))

    def _move(self, how: ins.Move, *operands: Tensor) -> Tensor:
        if len(operands) > 1:
            operands = self._aligned([self._undivided(x) for x in operands])
        elif isinstance(how, ins.SumPool):
            operands = (self._reduced(operands[0], lambda t: t.peak * how.window.size < ROOM),)
        return self._emit(
            how, operands, how.apply(*(x.low for x in operands)), how.apply(*(x.high for x in operands))
        )

    def _aligned(self, operands: list[Tensor]) -> tuple[Tensor, ...]:
        """The operands at one scale, with room for the sum of two."""
        fraction = max(x.fraction for x in operands)
        if any(x.peak * 2.0 ** (fraction - x.fraction) >= ROOM / 2 for x in operands):
            return tuple(self._reduced(self._truncated(x), lambda t: t.peak < ROOM / 2) for x in operands)

        def raised(x: Tensor, factor: int) -> Tensor:
            if factor == 1:
                return x
            return self._emit(
                ins.Times(factors=(factor,)), [x], x.low * factor, x.high * factor, fraction=fraction
            )

        return tuple(raised(x, 1 << fraction - x.fraction) for x in operands)

    def _offset(self, x: Tensor, amount: Floats) -> Tensor:
        largest = float(np.abs(amount).max())
        x = self._reduced(self._undivided(x), lambda t: t.peak + largest * 2.0**t.fraction < ROOM)
        integers = np.rint(amount * 2.0**x.fraction)
        result = self._emit(ins.Bias(weight=amount.shape), [x], x.low + integers, x.high + integers)
        self._weights[result.number] = encode(integers, 0)
        return result

    def _weigh(
        self,
        instruction: ins.Weighted,
        x: Tensor,
        weight: Floats,
        product: Callable[[Floats, Floats], Floats],
    ) -> Tensor:
        """Multiply by the weights. To stay in range it gives up their spare bits, and only then clamps."""
        weight, wanted = weight / x.divisor, _weight_fraction(weight / x.divisor)

        def bounds(t: Tensor, integers: Floats) -> tuple[Floats, Floats]:
            centre = product((t.high + t.low) / 2, integers)
            radius = product((t.high - t.low) / 2 + 1e-12 * t.peak, np.abs(integers))
            return centre - radius, centre + radius

        def excess_bits(t: Tensor) -> int:
            scaled = weight * 2.0**wanted
            return max(0, ceil(log2(max(_peak(*bounds(t, scaled)), np.abs(scaled).max()) / ROOM)))

        x = self._reduced(self._truncated(x), lambda t: excess_bits(t) <= SPARE_WEIGHT_BITS)
        if (excess := excess_bits(x)) > 2 * SPARE_WEIGHT_BITS:
            raise _too_large()
        integers = np.rint(weight * 2.0 ** (wanted - excess))
        result = self._emit(
            instruction, [x], *bounds(x, integers), fraction=FRACTION + wanted - excess, divisor=1
        )
        self._weights[result.number] = encode(integers, 0)
        return result


def _shifted(x: Tensor) -> tuple[Floats, Floats]:
    return np.floor(x.low / 2.0**x.shift), np.ceil(x.high / 2.0**x.shift)


def _weight_fraction(weight: Floats) -> int:
    """Fractional bits for a layer's weights: never fewer than the activations have."""
    largest = np.abs(weight).max(-2) if weight.ndim == 3 else np.abs(weight)
    typical = float(np.median(largest[largest > 0])) if largest.any() else 1.0
    return min(max(FRACTION, WEIGHT_BITS - 1 - floor(log2(typical))), MAX_FRACTION - FRACTION)
