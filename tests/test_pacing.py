import asyncio
import threading
import time

from inkveil.mpc.steps import Finished, Round
from inkveil.wire import pacing
from inkveil.wire.pacing import HEAVY_EFFORT, Pace


def rounds_on_the_loop(pace, seconds):
    def step():
        places = []
        for pause in seconds:
            yield Round()
            time.sleep(pause)
            places.append(threading.current_thread() is loop_thread)
        return places

    async def drive(running):
        outcome = await pace.advance(running, None)
        while not isinstance(outcome, Finished):
            outcome = await pace.advance(running, [])
        return outcome.result

    loop_thread = threading.current_thread()
    return asyncio.run(drive(step()))


def test_only_rounds_that_were_quick_in_the_same_job_stay_on_the_loop(monkeypatch):
    monkeypatch.setattr(pacing, "QUICK_SECONDS", 0.3)
    heavy = HEAVY_EFFORT + 1
    assert rounds_on_the_loop(Pace(heavy, "job"), [0, 0.3]) == [False, False]
    assert rounds_on_the_loop(Pace(heavy, "job"), [0.3, 0]) == [True, False]
    assert rounds_on_the_loop(Pace(heavy, "job"), [0, 0]) == [False, True]
    assert rounds_on_the_loop(Pace(heavy, "other job"), [0, 0]) == [False, False]
    assert rounds_on_the_loop(Pace(HEAVY_EFFORT), [0, 0]) == [True, True]


def test_a_step_that_waits_for_nobody_still_lets_the_loop_turn():
    async def walk():
        pace, turned = Pace(1), asyncio.Event()
        asyncio.get_running_loop().call_soon(turned.set)
        step = (time.sleep(0.01) or Round() for _ in range(10))
        while not isinstance(await pace.advance(step, None), Finished):
            pass
        return turned.is_set()

    assert asyncio.run(walk())
