"""Interactive computations without I/O.

A step is a generator. It yields what it sends and awaits in one round, and is resumed with what
arrived. Whoever drives it supplies the transport, so any number of steps can share their rounds.
"""

from collections.abc import Callable, Generator, Sequence
from heapq import heappop, heappush
from typing import Any, NamedTuple

from inkveil.mpc.ring import Ring


class Round(NamedTuple):
    send: Sequence[tuple[int, Ring]] = ()
    """(party, words) to send."""
    receive: Sequence[tuple[int, int]] = ()
    """(party, number of words) to wait for."""


type Step[T] = Generator[Round, Sequence[Ring], T]


class Finished(NamedTuple):
    result: Any


def advance(step: Step[Any], arrived: Sequence[Ring] | None) -> Round | Finished:
    """Run `step` to its next round. `arrived` is None the first time."""
    try:
        return next(step) if arrived is None else step.send(arrived)
    except StopIteration as stop:
        return Finished(stop.value)


def local[T](result: T) -> Step[T]:
    """A step that needs no round."""
    yield from ()
    return result


class Task(NamedTuple):
    start: Callable[..., Step[Any]]
    needs: Sequence[int] = ()
    """Other tasks, whose results are the arguments of `start`."""


def schedule(tasks: Sequence[Task], wanted: Sequence[int]) -> Step[list[Any]]:
    """Run each task as soon as its arguments exist, and return the results of the `wanted` ones.

    Tasks that run at the same time share rounds. The order depends on the tasks alone, so every
    party draws its masks in the same order. A result is dropped after its last use.
    """
    uses, users = [0] * len(tasks), [list[int]() for _ in tasks]
    for index in wanted:
        uses[index] += 1
    for index, task in enumerate(tasks):
        for need in task.needs:
            uses[need] += 1
            users[need].append(index)
    missing = [len(task.needs) for task in tasks]
    ready = [index for index, count in enumerate(missing) if not count]
    results: dict[int, Any] = {}
    running: list[tuple[int, Step[Any], Round]] = []

    def resume(index: int, step: Step[Any], arrived: Sequence[Ring] | None) -> None:
        outcome = advance(step, arrived)
        if not isinstance(outcome, Finished):
            running.append((index, step, outcome))
            return
        results[index] = outcome.result
        for user in users[index]:
            missing[user] -= 1
            if not missing[user]:
                heappush(ready, user)

    def consume(index: int) -> Any:
        uses[index] -= 1
        return results[index] if uses[index] else results.pop(index)

    while True:
        while ready:
            task = tasks[index := heappop(ready)]
            resume(index, task.start(*map(consume, task.needs)), None)
        if not running:
            return [results[index] for index in wanted]
        current, running = running, []
        if len(current) == 1:
            index, step, turn = current[0]
            resume(index, step, (yield turn))
            continue
        arrived = yield Round(
            [message for _, _, turn in current for message in turn.send],
            [message for _, _, turn in current for message in turn.receive],
        )
        position = 0
        for index, step, turn in current:
            resume(index, step, arrived[position : position + len(turn.receive)])
            position += len(turn.receive)


def together(*steps: Step[Any]) -> Step[list[Any]]:
    """Run independent steps in the rounds of the longest."""
    return schedule([Task(step.__iter__) for step in steps], range(len(steps)))
