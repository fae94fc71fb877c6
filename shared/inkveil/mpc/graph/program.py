"""A compiled model without its weights, and how one party runs it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from math import prod
from typing import Annotated, Self

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, model_validator

from inkveil.mpc.graph.instructions import (
    AnyInstruction,
    Bits,
    Clamp,
    Convolve,
    Limit,
    Scope,
    Softmax,
    TopK,
    Weighing,
    Weighted,
    weigh_together,
)
from inkveil.mpc.graph.widths import rounded_at
from inkveil.mpc.kernels.vectors import COLUMNS
from inkveil.mpc.ops import guards
from inkveil.mpc.ops.ranking import top_k
from inkveil.mpc.ops.softmax import softmax
from inkveil.mpc.ops.tiled_convolution import MAX_TILED_BITS, Tiling
from inkveil.mpc.ops.windows import Size
from inkveil.mpc.protocol import MAX_BITS, Protocol
from inkveil.mpc.ring import FRACTION, Shape
from inkveil.mpc.secret import Secret
from inkveil.mpc.sharing import Share
from inkveil.mpc.steps import Step, Task, local, schedule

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

Loaded = dict[int, Secret]
"""Each weighted node's weights, by the node's number."""


def even_runs(count: int, most: int) -> list[range]:
    """Cut `count` things into the fewest runs of at most `most`, of even size."""
    runs = -(-count // most)
    return [range(count * i // runs, count * (i + 1) // runs) for i in range(runs)]


class Node(BaseModel, frozen=True):
    instruction: AnyInstruction
    operands: tuple[NonNegativeInt, ...] = Field(min_length=1)
    """Earlier nodes. The input is number 0, and the first node is number 1."""
    weights_of: PositiveInt | None = None
    """An earlier node with the same instruction, whose weights this one uses."""


class Vote(BaseModel, frozen=True):
    """How several views of one sample are ranked together: by the sum of their probabilities."""

    scores: NonNegativeInt
    bits: Bits
    k: Size
    confidences: bool
    normalized: bool = False
    """Whether the scores are probabilities already."""

    @property
    def size(self) -> int:
        return self.k * (1 + self.confidences)

    def run(self, p: Protocol, views: int, scores: Secret) -> Step[Secret]:
        """The k best classes, followed by their sums if those are revealed."""
        probabilities = scores if self.normalized else (yield from softmax(p, scores, self.bits))
        sums = probabilities.reshape(-1, views, scores.shape[-1]).sum(1)
        best = yield from top_k(p, sums, self.k, FRACTION + views.bit_length() + 1)
        return best[:, ::-1] if self.confidences else best[:, 1]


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
        shape = self.shapes[self.vote.scores]
        each = self.effort + Softmax(log=False, bits=self.vote.bits).effort(shape, shape)
        return views * each + TopK(k=self.vote.k, probabilities=False, bits=self.vote.bits).effort(
            shape, shape
        )

    def pass_rows(self, views: int, overhead: int = 1) -> int:
        return max(1, PASS_EFFORT // overhead // self.row_effort(views))

    def passes(self, rows: int, views: int = 1, overhead: int = 1) -> list[range]:
        return even_runs(rows, self.pass_rows(views, overhead))

    @cached_property
    def _rounded_at(self) -> dict[int, int]:
        outputs = (*self.outputs, self.vote.scores) if self.vote else self.outputs
        return rounded_at([(node.instruction, node.operands) for node in self.nodes], outputs)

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

    def run(self, p: Protocol, loaded: Loaded, share: Share, views: int = 1) -> Step[Share]:
        """From a share of the rows to a share of (rows, 1 + outputs); see `guards.gate`.

        With several `views` in each row, the outputs are those of the vote. The check of the input's
        range is no part of the nodes, so that no model can go without it.
        """
        x, vote = p.from_share(share).reshape(-1, *self.input_shape), self.vote if views > 1 else None
        outputs, faults = (vote.scores,) if vote else self.outputs, list[Secret]()
        needed = self._needed(outputs)
        tasks = [Task(partial(local, x)), *[_SKIPPED] * len(self.nodes)]

        def added(task: Task) -> int:
            tasks.append(task)
            return len(tasks) - 1

        weights = {number: loaded.get(node.weights_of or number, Secret()) for number, node in needed}
        for number, node in needed:
            scope = Scope(p, weights[number], faults, self._rounded_at.get(number))
            tasks[number] = Task(partial(_run_node, node, self.shapes[number], scope), node.operands)
        for operand, users in _sharing_an_opening(needed, weights) if p.keeps_weights else ():
            pairs = [(instruction, weights[number]) for number, instruction in users.items()]
            products = added(Task(partial(weigh_together, p, pairs), (operand,)))
            for place, number in enumerate(users):
                tasks[number] = Task(partial(_pick, place), (products,))
        if vote:
            outputs = (added(Task(partial(vote.run, p, views), outputs)),)

        def check(step: Callable[..., Step[Secret]], *operands: Secret) -> Step[None]:
            faults.append((yield from step(p, *operands)))

        checks = [added(Task(partial(check, partial(guards.count_outside, limit=self.input_limit)), (0,)))]
        most = 2 * self.input_size
        for number, node in needed:
            if isinstance(clamp := node.instruction, Clamp | Limit):
                most += 2 * prod(self.shapes[number])
                checks.append(
                    added(Task(partial(check, clamp.faults), node.operands))
                    if isinstance(clamp, Limit)
                    else number
                )

        def validity(*_: object) -> Step[Secret]:
            return guards.no_faults(p, [count.reshape(-1, views, 1).sum(1) for count in faults], views * most)

        valid = added(Task(validity, checks))
        gated = added(Task(lambda bit, *results: guards.gate(p, bit, results), (valid, *outputs)))
        (result,) = yield from schedule(tasks, [gated])
        return p.to_share(result)

    def _needed(self, outputs: Sequence[int]) -> list[tuple[int, Node]]:
        needed = set(outputs)
        for number, node in reversed(self._numbered()):
            needed.update(node.operands if number in needed else ())
        return [(number, node) for number, node in self._numbered() if number in needed]


_SKIPPED = Task(partial(local, None))


def _sharing_an_opening(
    nodes: Sequence[tuple[int, Node]], weights: Loaded
) -> list[tuple[int, dict[int, Weighing]]]:
    """Each operand that several nodes weigh, and those of them that `weigh_together` can tell apart."""
    users: dict[int, dict[int, Weighing]] = defaultdict(dict)
    by_shape: dict[tuple[int, Shape], Weighing] = {}
    for number, node in nodes:
        instruction, operand = node.instruction, node.operands[0]
        if isinstance(instruction, Weighing) and instruction == by_shape.setdefault(
            (operand, weights[number].shape), instruction
        ):
            users[operand][number] = instruction
    return [(operand, group) for operand, group in users.items() if len(group) > 1]


def _pick(place: int, results: Sequence[Secret]) -> Step[Secret]:
    return local(results[place])


def _run_node(node: Node, shape: Shape, scope: Scope, *operands: Secret) -> Step[Secret]:
    result = yield from node.instruction.run(scope, *operands)
    if result.shape[1:] != shape:
        raise ValueError(f"{node.instruction.op} gave the shape {result.shape[1:]}, not {shape}")
    return result
