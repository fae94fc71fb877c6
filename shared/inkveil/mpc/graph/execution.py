"""How one party runs a program: the nodes that its outputs need, and the checks that gate them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from math import prod
from typing import NamedTuple

from inkveil.mpc.graph.instructions import (
    Clamp,
    Instruction,
    Limit,
    MaxPool,
    RectifiedPool,
    Rectify,
    Scope,
    Weighing,
    weigh_together,
)
from inkveil.mpc.graph.nodes import Node, Vote
from inkveil.mpc.ops import guards
from inkveil.mpc.protocol import MAX_PRODUCT_BITS, Protocol
from inkveil.mpc.ring import Shape
from inkveil.mpc.secret import Secret
from inkveil.mpc.sharing import Share
from inkveil.mpc.steps import Step, Task, local, schedule

Loaded = dict[int, Secret]
"""Each weighted node's weights, by the node's number."""

_NO_WEIGHTS = Secret()
_SKIPPED = Task(partial(local, None))


class _Call(NamedTuple):
    instruction: Instruction
    operands: tuple[int, ...]
    weights_of: int


class Execution:
    """Made once, for any number of runs."""

    def __init__(
        self,
        nodes: Sequence[Node],
        shapes: Sequence[Shape],
        rounded_at: dict[int, int],
        input_limit: int,
        outputs: Sequence[int],
        vote: Vote | None = None,
    ) -> None:
        self._shapes, self._rounded_at, self._input_limit = shapes, rounded_at, input_limit
        self._outputs, self._vote = outputs, vote
        self._calls = _with_pools_merged(_needed(nodes, outputs), outputs)
        self._clamps = {
            number: call.instruction
            for number, call in self._calls.items()
            if isinstance(call.instruction, Clamp | Limit)
        }
        self._most_faults = 2 * sum(prod(shapes[number]) for number in (0, *self._clamps))
        weighings: dict[int, dict[int, Weighing]] = defaultdict(dict)
        for number, call in self._calls.items():
            if isinstance(call.instruction, Weighing):
                weighings[call.operands[0]][number] = call.instruction
        self._weighed_often = {operand: users for operand, users in weighings.items() if len(users) > 1}

    def run(self, p: Protocol, loaded: Loaded, share: Share, views: int) -> Step[Share]:
        """The check of the input's range is no part of the nodes, so that no model can go without it."""
        x, faults = p.from_share(share).reshape(-1, *self._shapes[0]), list[Secret]()
        tasks = [Task(partial(local, x)), *[_SKIPPED] * (len(self._shapes) - 1)]

        def added(task: Task) -> int:
            tasks.append(task)
            return len(tasks) - 1

        weights = {number: loaded.get(call.weights_of, _NO_WEIGHTS) for number, call in self._calls.items()}
        for number, (instruction, operands, _) in self._calls.items():
            scope = Scope(p, weights[number], faults, self._rounded_at.get(number))
            tasks[number] = Task(partial(_run_node, instruction, self._shapes[number], scope), operands)
        for operand, users in self._sharing_an_opening(weights) if p.keeps_weights else ():
            pairs = [(instruction, weights[number]) for number, instruction in users.items()]
            products = added(Task(partial(weigh_together, p, pairs), (operand,)))
            for place, number in enumerate(users):
                tasks[number] = Task(partial(_pick, place), (products,))
        outputs = self._outputs
        if self._vote:
            outputs = (added(Task(partial(self._vote.run, p, views), outputs)),)

        def check(step: Callable[..., Step[Secret]], *operands: Secret) -> Step[None]:
            faults.append((yield from step(p, *operands)))

        checks = [added(Task(partial(check, partial(guards.count_outside, limit=self._input_limit)), (0,)))]
        for number, clamp in self._clamps.items():
            if isinstance(clamp, Limit):
                checks.append(added(Task(partial(check, clamp.faults), self._calls[number].operands)))
            else:
                checks.append(number)

        def validity(*_: object) -> Step[Secret]:
            counts = [count.reshape(-1, views, 1).sum(1) for count in faults]
            return guards.no_faults(p, counts, views * self._most_faults)

        valid = added(Task(validity, checks))
        gated = added(Task(lambda bit, *results: guards.gate(p, bit, results), (valid, *outputs)))
        (result,) = yield from schedule(tasks, [gated])
        return p.to_share(result)

    def _sharing_an_opening(self, weights: Loaded) -> Iterator[tuple[int, dict[int, Weighing]]]:
        """Each operand that several nodes weigh, and those of them that `weigh_together` can tell apart."""
        for operand, users in self._weighed_often.items():
            by_shape: dict[Shape, Weighing] = {}
            apart = {
                n: each for n, each in users.items() if each == by_shape.setdefault(weights[n].shape, each)
            }
            if len(apart) > 1:
                yield operand, apart


def _needed(nodes: Sequence[Node], outputs: Sequence[int]) -> dict[int, _Call]:
    needed, calls = set(outputs), {}
    for number, node in reversed(list(enumerate(nodes, 1))):
        if number in needed:
            needed.update(node.operands)
            calls[number] = _Call(node.instruction, node.operands, node.weights_of or number)
    return dict(reversed(calls.items()))


def _with_pools_merged(calls: dict[int, _Call], outputs: Sequence[int]) -> dict[int, _Call]:
    """A pool that only a ReLU reads becomes part of it."""
    uses = Counter([*outputs, *(operand for call in calls.values() for operand in call.operands)])
    merged = dict(calls)
    for number, (relu, (operand, *_), _) in calls.items():
        if not (
            isinstance(relu, Rectify) and relu.bits <= MAX_PRODUCT_BITS and operand and uses[operand] == 1
        ):
            continue
        pool = calls[operand].instruction
        if isinstance(pool, MaxPool) and pool.shift == relu.shift and pool.window.size > 1:
            both = RectifiedPool(**dict(pool) | {"bits": max(pool.bits, relu.bits + 1)})
            merged[number] = merged.pop(operand)._replace(instruction=both)
    return merged


def _pick(place: int, results: Sequence[Secret]) -> Step[Secret]:
    return local(results[place])


def _run_node(instruction: Instruction, shape: Shape, scope: Scope, *operands: Secret) -> Step[Secret]:
    result = yield from instruction.run(scope, *operands)
    if result.shape[1:] != shape:
        raise ValueError(f"{type(instruction).__name__} gave the shape {result.shape[1:]}, not {shape}")
    return result
