"""Interactive computations without I/O.

A step is a generator. It yields what it sends and awaits in one round, and is resumed with what
arrived. Whoever drives it supplies the transport, so any number of steps can share their rounds.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple, TypeVar

from inkveil.mpc.ring import Ring


class Round(NamedTuple):
    send: Sequence[tuple[int, Ring]] = ()
    """(party, words) to send."""
    receive: Sequence[tuple[int, int]] = ()
    """(party, number of words) to wait for."""


T = TypeVar("T")
Step = Generator[Round, Sequence[Ring], T]


class Finished(NamedTuple):
    result: Any


def advance(step: Step[Any], arrived: Sequence[Ring] | None) -> Round | Finished:
    """Run `step` to its next round. `arrived` is None the first time."""
    try:
        return next(step) if arrived is None else step.send(arrived)
    except StopIteration as stop:
        return Finished(stop.value)


def local(result: T) -> Step[T]:
    """A step that needs no round."""
    yield from ()
    return result


class Task(NamedTuple):
    start: Callable[..., Step[Any]]
    needs: Sequence[int] = ()
    """Earlier tasks, whose results are the arguments of `start`."""


def schedule(tasks: Sequence[Task], wanted: Sequence[int]) -> Step[list[Any]]:
    """Run each task as soon as its arguments exist, and return the results of the `wanted` ones.

    Tasks that run at the same time share rounds. The order depends on the tasks alone, so every
    party draws its masks in the same order. A result is dropped after its last use.
    """
    uses = [0] * len(tasks)
    for index in [*wanted, *(need for task in tasks for need in task.needs)]:
        uses[index] += 1
    results: dict[int, Any] = {}
    running: dict[int, tuple[Step[Any], Round]] = {}

    def resume(index: int, step: Step[Any], arrived: Sequence[Ring] | None) -> None:
        outcome = advance(step, arrived)
        if isinstance(outcome, Finished):
            results[index] = outcome.result
        else:
            running[index] = step, outcome

    def consume(index: int) -> Any:
        uses[index] -= 1
        return results[index] if uses[index] else results.pop(index)

    unstarted = list(enumerate(tasks))
    while True:
        blocked = []
        for index, task in unstarted:
            if all(need in results for need in task.needs):
                resume(index, task.start(*map(consume, task.needs)), None)
            else:
                blocked.append((index, task))
        unstarted = blocked
        if not running:
            return [results[index] for index in wanted]
        current, running = running, {}
        arrived = yield Round(
            [message for _, turn in current.values() for message in turn.send],
            [message for _, turn in current.values() for message in turn.receive],
        )
        position = 0
        for index, (step, turn) in current.items():
            resume(index, step, arrived[position : position + len(turn.receive)])
            position += len(turn.receive)


def together(*steps: Step[Any]) -> Step[list[Any]]:
    """Run independent steps in the rounds of the longest."""
    return schedule([Task(step.__iter__) for step in steps], range(len(steps)))
