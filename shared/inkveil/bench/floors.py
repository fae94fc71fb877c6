"""What this machine allows at best: the rate of the kernel, and those of a link."""

import asyncio
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import uvloop
from pydantic import BaseModel

from inkveil.bench.figures import Figures
from inkveil.mpc.kernels.dot import dot, to_panels
from inkveil.wire.cluster import LOOPBACK
from inkveil.wire.link import NO_CHANNEL, Kind, Link
from inkveil.wire.tls import create_certificate, pinned_context

_ROWS, _TERMS, _FILTERS, _LARGE_FRAME, _TRIES = 1024, 512, 128, 1 << 20, 100


class Rates(BaseModel):
    multiply_adds_a_second: float
    """On one core."""
    round_ms: float
    """An empty frame, from one end of a TLS link on loopback to the other."""
    bytes_a_second: float
    """With both ends on one core."""

    def with_floor(self, figures: Figures, multiply_adds: int) -> Figures:
        arithmetic = 1000 * multiply_adds / self.multiply_adds_a_second
        found = {
            "floor_ms": arithmetic + (figures.rounds or 0) * self.round_ms,
            "traffic_ms": 1000 * figures.bytes / self.bytes_a_second,
        }
        return figures.model_copy(update=found)


def measure_rates() -> Rates:
    x, panels = np.ones(_ROWS * _TERMS, np.int64), to_panels(np.ones((1, _TERMS, _FILTERS), np.int64))
    times = []
    for _ in range(_TRIES):
        started = time.perf_counter()
        dot(x, np.arange(_ROWS) * _TERMS, np.zeros(1, np.int64), panels, _FILTERS)
        times.append(time.perf_counter() - started)
    with tempfile.TemporaryDirectory() as folder:
        empty, large = uvloop.run(_frame_seconds(Path(folder), (0, _LARGE_FRAME)))
    return Rates(
        multiply_adds_a_second=_ROWS * _TERMS * _FILTERS / median(times),
        round_ms=1000 * empty,
        bytes_a_second=_LARGE_FRAME / large,
    )


async def _frame_seconds(folder: Path, sizes: tuple[int, ...]) -> list[float]:
    loop, trusted, ends = (
        asyncio.get_running_loop(),
        [create_certificate("bench", folder)],
        asyncio.Queue[Link](),
    )

    def link() -> Link:
        return Link(lambda certificate: "bench", ends.put_nowait, lambda link, frame: None)

    server = await loop.create_server(link, LOOPBACK, 0, ssl=pinned_context(trusted, folder, listening=True))
    port = server.sockets[0].getsockname()[1]
    await loop.create_connection(link, LOOPBACK, port, ssl=pinned_context(trusted, folder))
    sender, receiver = [(await ends.get()).open(NO_CHANNEL) for _ in range(2)]

    async def carry(payload: bytes) -> float:
        started = time.perf_counter()
        sender.send(Kind.WORDS, payload)
        await receiver.receive(Kind.WORDS)
        return time.perf_counter() - started

    found = [median([await carry(payload) for _ in range(_TRIES)]) for payload in map(bytes, sizes)]
    for end in (sender.link, receiver.link, server):
        end.close()
    return found
