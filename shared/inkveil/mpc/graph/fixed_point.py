"""From layers in real numbers to a program that provably stays in range; `ranges.py` keeps the bounds."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil, floor, frexp, log2

import numpy as np

from inkveil.mpc.graph import instructions as ins
from inkveil.mpc.graph import layers
from inkveil.mpc.graph.curves import Name, fitted
from inkveil.mpc.graph.nodes import Vote
from inkveil.mpc.graph.program import Program
from inkveil.mpc.graph.ranges import MAX_FRACTION, RECIPROCAL_BITS, ROOM, Emitter, Tensor, peak_of, too_large
from inkveil.mpc.ops.convolution import convolve_floats
from inkveil.mpc.ops.pooling import window_members
from inkveil.mpc.ring import FRACTION, ONE, Floats, Ring

WEIGHT_BITS = 18
"""Significant bits of a typical filter's largest weight. At 16 fractional bits small weights have too few."""
SPARE_WEIGHT_BITS = 4

Bounds = tuple[Floats, Floats]


def plan(
    source: layers.Layer,
    input_range: float,
    outputs: list[layers.Layer],
    ballot: tuple[layers.Layer, Vote] | None,
) -> tuple[Program, Ring]:
    """The program, and its flat weights. `ballot` has the scores to vote on, and a vote to fill in.

    A model that needs clamps at all gets them after its ReLUs, where they cost least and narrow all that follows.
    """
    planned = _Planner(input_range, early_clamps=False).plan(source, outputs, ballot)
    return (
        _Planner(input_range, early_clamps=True).plan(source, outputs, ballot)
        if planned[0].clamps
        else planned
    )


class _Planner(Emitter):
    def __init__(self, input_range: float, early_clamps: bool) -> None:
        super().__init__(input_range)
        self._early_clamps = early_clamps

    def plan(
        self, source: layers.Layer, outputs: list[layers.Layer], ballot: tuple[layers.Layer, Vote] | None
    ) -> tuple[Program, Ring]:
        edge = np.full((1, *source.shape), float(self.input_limit))
        tensors = {source: Tensor(0, -edge, edge)}
        graph = layers.ancestry([*outputs, ballot[0] if ballot else source])
        ahead = _convolutions_ahead(graph)
        for layer in graph:
            if layer is not source:
                tensors[layer] = self._lower(layer.action, *(tensors[operand] for operand in layer.operands))
            if self._early_clamps and isinstance(layer.action, layers.Relu) and ahead[layer] > 1:
                tensors[layer] = self.clamped_in_sum(tensors[layer])
        numbers, vote = tuple(self.settled(tensors[layer]).number for layer in outputs), None
        if ballot:
            scores = self.settled(tensors[ballot[0]])
            vote = ballot[1].model_copy(update={"scores": scores.number, "bits": scores.bits})
        nodes = tuple(self.nodes)
        program = Program(
            input_shape=source.shape, input_limit=self.input_limit, nodes=nodes, outputs=numbers, vote=vote
        )
        pieces = [self.weights[number].ravel() for number, _ in program.weighted]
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
                return self.divided(x, counts, axis)
            case layers.Multiple(factor):
                fraction = min(max(0, RECIPROCAL_BITS - frexp(factor)[1]), MAX_FRACTION - FRACTION)
                whole, unit = (round(factor * 2**fraction) / 2**fraction).as_integer_ratio()
                return self.times(x, [whole], unit.bit_length() - 1)
            case layers.Product():
                return self._multiply(x, *others)
            case layers.Relu():
                low, high = (np.maximum(bound, 0) for bound in x.shifted())
                return self.emit(ins.Rectify(shift=x.shift, bits=x.bits), [x], low, high, fraction=FRACTION)
            case layers.Nonnegative():
                x, low = self.truncated(x), np.zeros_like(x.low)
                return self.emit(ins.Nonnegative(bits=x.bits), [x], low, low + ONE, divisor=1)
            case layers.Curve(name):
                return self._curve(x, name)
            case layers.Recurrence():
                return self._recur(action, x, *others)
            case layers.Maximum(axis, window):
                slack = window.size.bit_length() * 2.0**x.shift if x.shift else 0
                bits = max(x.shift, int(peak_of(x.low.min() - x.high, np.zeros(1)) + 2 * slack).bit_length())
                low, high = (window_members(bound, axis, window).max(0) for bound in (x.low, x.high))
                pool = ins.MaxPool(axis=axis, window=window, shift=x.shift, bits=bits)
                return self.emit(pool, [x], low - slack, high + slack)
            case layers.Normalization(log):
                x = self.settled(x)
                least = -2 * x.peak - 32 * ONE if log else -2
                bounds = (np.full_like(x.low, bound) for bound in (least, 1.01 * ONE))
                return self.emit(ins.Softmax(log=log, bits=x.bits), [x], *bounds)
            case layers.Ranking(k, probabilities):
                x = self.settled(x)
                high = np.empty((*x.low.shape[:-1], 2, k))
                high[..., 0, :] = 1.01 * ONE if probabilities else x.peak
                high[..., 1, :] = x.low.shape[-1] * ONE
                return self.emit(ins.TopK(k=k, probabilities=probabilities, bits=x.bits), [x], -high, high)
        raise TypeError(f"{action} cannot be lowered")

    def _move(self, how: ins.Move, *operands: Tensor) -> Tensor:
        if len(operands) > 1:
            operands = tuple(self.aligned([self.undivided(x) for x in operands]))
        elif isinstance(how, ins.SumPool):
            operands = (self.reduced(operands[0], lambda t: t.peak * how.window.size < ROOM),)
        return self.emit(
            how, operands, how.apply(*(x.low for x in operands)), how.apply(*(x.high for x in operands))
        )

    def _offset(self, x: Tensor, amount: Floats) -> Tensor:
        largest = float(np.abs(amount).max())
        x = self.reduced(self.undivided(x), lambda t: t.peak + largest * 2.0**t.fraction < ROOM)
        if largest * 2.0**x.fraction >= 4 * ROOM:
            raise too_large()
        integers = np.rint(amount * 2.0**x.fraction)
        return self.emit_weighted(
            ins.Bias(weight=amount.shape), integers, [x], x.low + integers, x.high + integers
        )

    def _weigh(
        self,
        instruction: ins.Weighted,
        x: Tensor,
        weight: Floats,
        product: Callable[[Floats, Floats], Floats],
    ) -> Tensor:
        """Multiply by the weights. To stay in range it gives up their spare bits, and only then clamps."""
        weight, wanted = weight / x.divisor, _weight_fraction(weight / x.divisor)

        def bounds(t: Tensor, integers: Floats) -> Bounds:
            centre = product((t.high + t.low) / 2, integers)
            radius = product((t.high - t.low) / 2 + 1e-12 * t.peak, np.abs(integers))
            if t.mass is None or not isinstance(instruction, ins.Convolve):
                return centre - radius, centre + radius
            least, most = _under_mass(t.mass, integers, t.high.shape[-1])
            return np.maximum(centre - radius, least), np.minimum(centre + radius, most)

        def excess_bits(t: Tensor) -> int:
            scaled = weight * 2.0**wanted
            return max(0, ceil(log2(max(peak_of(*bounds(t, scaled)), np.abs(scaled).max()) / ROOM)))

        x = self.reduced(self.truncated(x), lambda t: excess_bits(t) <= SPARE_WEIGHT_BITS)
        if (excess := excess_bits(x)) > 2 * SPARE_WEIGHT_BITS:
            raise too_large()
        integers, fraction = np.rint(weight * 2.0 ** (wanted - excess)), FRACTION + wanted - excess
        return self.emit_weighted(
            instruction, integers, [x], *bounds(x, integers), fraction=fraction, divisor=1
        )

    def _multiply(self, x: Tensor, y: Tensor) -> Tensor:
        small, large = sorted((self.settled(x), self.settled(y)), key=lambda t: t.peak)
        large = self.reduced(large, lambda t: t.peak * small.peak < ROOM)
        small = self.reduced(small, lambda t: t.peak * large.peak < ROOM)
        corners = [a * b for a in (large.low, large.high) for b in (small.low, small.high)]
        bounds = np.min(corners, 0), np.max(corners, 0)
        return self.emit(ins.Multiply(), [large, small], *bounds, fraction=2 * FRACTION)

    def _curve(self, x: Tensor, name: Name) -> Tensor:
        spline, low, high = fitted(name)
        x = self.reduced(self.undivided(x), lambda t: t.peak + (spline.reach << t.shift) < 8 * ROOM)
        curve = ins.Curve(
            spline=spline, shift=x.shift, bits=int(x.peak + (spline.reach << x.shift)).bit_length()
        )
        return self.emit(curve, [x], np.full_like(x.low, low), np.full_like(x.low, high), fraction=FRACTION)

    def _recur(self, layer: layers.Recurrence, inputs: Tensor, states: Tensor) -> Tensor:
        sigmoid, inputs, states = fitted("sigmoid"), self.undivided(inputs), self.settled(states)
        steps = inputs.low.shape[2]
        # A lane of a stack that has finished computes one step more, and drops it.
        outputs, memory = _state_bounds(layer, states, steps + layer.stacked)
        weighed = (np.abs(layer.weight) + 1 / ONE).sum(1).max() * outputs / ONE

        def largest_sum(t: Tensor, fraction: int) -> float:
            """A GRU adds two inputs, one of them through a gate that may be a little above 1."""
            own = t.peak / 2.0**t.fraction * (2 if layer.cell == "gru" else 1)
            return float(1.001 * (own + weighed) + sigmoid.spline.reach / ONE) * 2.0**fraction

        # No weight needs to be finer than the sigmoid that follows it.
        least = max(FRACTION, _weight_fraction(layer.weight) - SPARE_WEIGHT_BITS)
        wide = layer.cell == "lstm" and largest_sum(inputs, max(inputs.fraction, 2 * FRACTION + least)) < ROOM
        unit = ONE if wide else 1
        if not wide:
            inputs = self.reduced(inputs, lambda t: largest_sum(t, max(t.fraction, FRACTION + least)) < ROOM)
        fraction = max(inputs.fraction, FRACTION * (1 + wide) + least)
        if not max(largest := largest_sum(inputs, fraction), memory * 2 * ONE) < 4 * ROOM:
            raise too_large()
        recur = ins.Recur(
            weight=layer.weight.shape,
            cell=layer.cell,
            backward=layer.backward,
            sigmoid=sigmoid.spline,
            shift=fraction - FRACTION,
            bits=int(largest).bit_length(),
            state_bits=int(memory + sigmoid.spline.reach).bit_length(),
            wide=wide,
            stacked=layer.stacked,
        )
        high = np.full((1, *recur.result(inputs.low.shape[1:], states.low.shape[1:])), outputs * unit)
        high[:, :, steps + 1 :] = memory * unit
        integers = np.rint(layer.weight * 2.0**recur.shift / unit)
        operands = [self.raised(inputs, fraction), states]
        return self.emit_weighted(recur, integers, operands, -high, high, fraction=FRACTION * (1 + wide))


def _state_bounds(layer: layers.Recurrence, first: Tensor, steps: int) -> tuple[float, float]:
    """Of a recurrent layer's outputs and of all its states, at any step, with 16 fractional bits.

    Neither a sigmoid nor a tanh exceeds `gain`, nor does |z| + |1 − z| for a sigmoid z. Each step rounds by a unit.
    """
    _, low, high = fitted("sigmoid")
    gain = max(2 * high - ONE, ONE - 2 * low, ONE) / ONE
    outputs = max(peak_of(first.low[:, :, 0], first.high[:, :, 0]), gain**2 * ONE + 1)
    if layer.cell == "lstm":
        return outputs, gain**steps * (first.peak + steps * (gain**2 * ONE + 1))
    if layer.cell == "gru":
        outputs = gain**steps * (outputs + steps)
    return outputs, outputs


def _under_mass(mass: int, weight: Floats, channels: int) -> Bounds:
    """Each filter's bounds, when each tap reads values that are not negative and add up to at most `mass`."""
    groups, _, filters = weight.shape
    by_tap = weight.reshape(groups, -1, channels // groups, filters)
    return mass * by_tap.min(2, initial=0).sum(1).ravel(), mass * by_tap.max(2, initial=0).sum(1).ravel()


def _convolutions_ahead(graph: list[layers.Layer]) -> dict[layers.Layer, int]:
    """How many follow each layer, on the path that has most."""
    ahead = dict.fromkeys(graph, 0)
    for layer in reversed(graph):
        for operand in layer.operands:
            ahead[operand] = max(ahead[operand], ahead[layer] + isinstance(layer.action, layers.Convolution))
    return ahead


def _weight_fraction(weight: Floats) -> int:
    """Fractional bits for a layer's weights: never fewer than the activations have."""
    largest = np.abs(weight).max(-2) if weight.ndim == 3 else np.abs(weight)
    typical = float(np.median(largest[largest > 0])) if largest.any() else 1.0
    return min(max(FRACTION, WEIGHT_BITS - 1 - floor(log2(typical))), MAX_FRACTION - FRACTION)
