"""A compiled model without its weights, and what it costs to run."""

from functools import cached_property
from math import prod
from typing import Annotated, Self

from pydantic import BaseModel, Field, NonNegativeInt, model_validator

from inkveil.mpc.graph.execution import Execution, Loaded
from inkveil.mpc.graph.instructions import (
    Clamp,
    Convolve,
    Limit,
    Weighted,
)
from inkveil.mpc.graph.nodes import Node, Vote
from inkveil.mpc.graph.widths import rounded_at
from inkveil.mpc.kernels.vectors import COLUMNS
from inkveil.mpc.ops.tiled_convolution import MAX_TILED_BITS, Tiling
from inkveil.mpc.ops.windows import Size
from inkveil.mpc.protocol import MAX_BITS, Protocol
from inkveil.mpc.ring import Shape
from inkveil.mpc.sharing import Share
from inkveil.mpc.steps import Step

MAX_WEIGHTS = 1 << 24
MAX_TILED_WEIGHTS = MAX_WEIGHTS // 4
"""Tiles take up to three times the memory."""
MAX_HELD_WEIGHTS = 4 * MAX_WEIGHTS
MAX_EFFORT = 1 << 23
MAX_STEPS = 1 << 16
MAX_RECURRENT_STEPS = MAX_STEPS // 16
PASS_EFFORT = 3 << 20
"""A batch is cut into passes of about this many values, so that memory does not grow with it."""
_COPIES_A_VALUE = 64


def even_runs(count: int, most: int) -> list[range]:
    """Cut `count` things into the fewest runs of at most `most`, of even size."""
    runs = -(-count // most)
    return [range(count * i // runs, count * (i + 1) // runs) for i in range(runs)]


class Program(BaseModel, frozen=True):
    input_shape: tuple[Size, ...]
    input_limit: Annotated[int, Field(ge=1, lt=1 << 60)]
    nodes: tuple[Node, ...]
    outputs: tuple[NonNegativeInt, ...] = Field(min_length=1)
    vote: Vote | None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if max(*self.outputs, self.vote.scores if self.vote else 0) > len(self.nodes) or any(
            max(n.operands) >= i for i, n in self._numbered()
        ):
            raise ValueError("a node is used before it is computed")
        if self.vote and self.shapes[self.vote.scores][-1:] < (self.vote.k,):
            raise ValueError("the vote has fewer classes than it ranks")
        for number, node in self._numbered():
            if node.weights_of and (
                node.weights_of >= number
                or (owner := self.nodes[node.weights_of - 1]).weights_of
                or owner.instruction != node.instruction
            ):
                raise ValueError(f"node {number} cannot use the weights of node {node.weights_of}")
        if self.weight_count > MAX_WEIGHTS:
            raise ValueError(f"the model has {self.weight_count:,} weights; the limit is {MAX_WEIGHTS:,}")
        if (held := self._held_directly) > MAX_HELD_WEIGHTS:
            counted = f"{held:,} weights, with each layer's filters padded to {COLUMNS} for each group"
            raise ValueError(f"the model has {counted}; the limit is {MAX_HELD_WEIGHTS:,}")
        if self.effort > MAX_EFFORT:
            raise ValueError(f"one sample makes {self.effort:,} secret values; the limit is {MAX_EFFORT:,}")
        if (steps := sum(n.instruction.steps(self.shapes[n.operands[0]]) for n in self.nodes)) > MAX_STEPS:
            counted = f"{steps:,} operations, counting 16 for each step of a recurrent layer"
            raise ValueError(f"the model has {counted}; the limit is {MAX_STEPS:,}")
        return self

    def _numbered(self) -> list[tuple[int, Node]]:
        return list(enumerate(self.nodes, 1))

    @cached_property
    def shapes(self) -> list[Shape]:
        """Of one row, by node number."""
        shapes: list[Shape] = [self.input_shape]
        for number, node in self._numbered():
            try:
                shapes.append(node.instruction.result(*(shapes[operand] for operand in node.operands)))
                node.instruction.effort(shapes[node.operands[0]], shapes[-1])
            except IndexError, OverflowError:
                raise ValueError(f"node {number} does not fit its operands") from None
            if 0 in shapes[-1]:
                raise ValueError(f"node {number} gives no values")
        return shapes

    @cached_property
    def weighted(self) -> list[tuple[int, Weighted]]:
        """In the order of the flat weights: all that multiply, then all that are added."""
        found = [
            (i, n.instruction)
            for i, n in self._numbered()
            if isinstance(n.instruction, Weighted) and not n.weights_of
        ]
        return sorted(found, key=lambda entry: not entry[1].multiplies)

    @cached_property
    def weight_count(self) -> int:
        return sum(prod(instruction.weight) for _, instruction in self.weighted)

    @property
    def _held_directly(self) -> int:
        return sum(instruction.held for _, instruction in self.weighted)

    @cached_property
    def held(self) -> int:
        """At most so many values are in each part of the loaded weights."""
        tiled = self._tilings()
        return self._held_directly + sum(2 * each.held for number, each in self.weighted if number in tiled)

    @property
    def clamps(self) -> int:
        return sum(isinstance(node.instruction, Clamp | Limit) for node in self.nodes)

    @property
    def input_size(self) -> int:
        return prod(self.input_shape)

    @cached_property
    def output_size(self) -> int:
        return sum(prod(self.shapes[number]) for number in self.outputs)

    @cached_property
    def effort(self) -> int:
        work = 0
        for number, node in self._numbered():
            operand = self.shapes[node.operands[0]]
            # However little it gives, it may copy all of its operand first.
            work += max(
                node.instruction.effort(operand, self.shapes[number]), prod(operand) // _COPIES_A_VALUE
            )
        return work + 3 * self.input_size + self.output_size

    def row_effort(self, views: int) -> int:
        if views == 1 or self.vote is None:
            return self.effort
        return views * self.effort + self.vote.effort(views, self.shapes[self.vote.scores])

    def pass_rows(self, views: int, overhead: int = 1) -> int:
        return max(1, PASS_EFFORT // overhead // self.row_effort(views))

    def passes(self, rows: int, views: int = 1, overhead: int = 1) -> list[range]:
        return even_runs(rows, self.pass_rows(views, overhead))

    @cached_property
    def _rounded_at(self) -> dict[int, int]:
        outputs = (*self.outputs, self.vote.scores) if self.vote else self.outputs
        return rounded_at(self.nodes, outputs)

    def _tilings(self) -> dict[int, Tiling]:
        found = {
            number: Tiling.of(each.windows[0], each.weight[-1])
            for number, node in self._numbered()
            if isinstance(each := node.instruction, Convolve)
            and Tiling.pays(each.windows, each.weight)
            and self._rounded_at.get(number, MAX_BITS) <= MAX_TILED_BITS
            and self.weight_count <= MAX_TILED_WEIGHTS
        }
        needed_whole = {node.weights_of for number, node in self._numbered() if number not in found}
        return {number: tiling for number, tiling in found.items() if number not in needed_whole}

    def load(self, p: Protocol, share: Share) -> Step[Loaded]:
        """Prepare a share of the flat weights, in one opening."""
        boundary = sum(prod(instruction.weight) for _, instruction in self.weighted if instruction.multiplies)
        weights = p.from_share(share)
        factors = (yield from p.load(weights[:boundary])) if boundary else weights
        loaded, start, tiled = {}, 0, self._tilings() if p.keeps_weights else {}
        for number, instruction in self.weighted:
            end = start + prod(instruction.weight)
            arrange = tiled[number].panels if number in tiled else instruction.arrange
            loaded[number] = (factors if instruction.multiplies else weights)[start:end].linear(arrange)
            start = end
        return loaded

    @cached_property
    def _executions(self) -> tuple[Execution, Execution]:
        """For one view in each row, and for several."""
        parts = self.nodes, self.shapes, self._rounded_at, self.input_limit
        alone = Execution(*parts, self.outputs)
        return alone, Execution(*parts, (self.vote.scores,), self.vote) if self.vote else alone

    def run(self, p: Protocol, loaded: Loaded, share: Share, views: int = 1) -> Step[Share]:
        """From a share of the rows to a share of (rows, 1 + outputs); see `guards.gate`.

        With several `views` in each row, the outputs are those of the vote.
        """
        return self._executions[views > 1].run(p, loaded, share, views)
