"""Which rounds of a computation leave the event loop, which must keep its links alive.

Changing threads takes longer than a small round does. A job's work follows from its shapes, so a round that was
quick the last time is quick again.
"""

import asyncio
import time
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any

from inkveil.mpc.ring import Ring
from inkveil.mpc.steps import Finished, Round, Step, advance

HEAVY_EFFORT = 400_000
"""A computation of fewer values has only quick rounds."""
QUICK_SECONDS = 0.004
_PAUSE_SECONDS = 0.02


@lru_cache(32)
def _quick_rounds(job: Hashable) -> set[int]:
    return set()


class Pace:
    """Of one run of a step. Without a `job`, it learns nothing from other runs."""

    def __init__(self, effort: int, job: Hashable = None) -> None:
        self._is_light, self._round = effort <= HEAVY_EFFORT, 0
        self._quick = set[int]() if self._is_light or job is None else _quick_rounds(job)
        self._paused = time.perf_counter()

    async def advance(self, step: Step[Any], arrived: Sequence[Ring] | None) -> Round | Finished:
        # The dealer waits for nobody between its rounds, so its quick ones would add up.
        if time.perf_counter() - self._paused > _PAUSE_SECONDS:
            await asyncio.sleep(0)
            self._paused = time.perf_counter()
        if self._is_light:
            return advance(step, arrived)
        self._round += 1
        if self._round in self._quick:
            return self._timed(step, arrived)
        return await asyncio.to_thread(self._timed, step, arrived)

    def _timed(self, step: Step[Any], arrived: Sequence[Ring] | None) -> Round | Finished:
        started = time.perf_counter()
        outcome = advance(step, arrived)
        is_quick = time.perf_counter() - started < QUICK_SECONDS
        (self._quick.add if is_quick else self._quick.discard)(self._round)
        return outcome
