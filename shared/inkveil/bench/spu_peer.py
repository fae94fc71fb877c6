"""SecretFlow SPU 0.9.5 at its best on a search. A script, since SPU needs an environment of its own.

Compiling and sharing are not timed, the parties talk through memory, and argmax is a tournament.
"""

import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import jax.numpy as jnp
import numpy as np
from spu import api, libspu
from spu.utils import frontend

PARTIES = {"ABY3": 3, "SEMI2K": 2}
INPUTS = ["templates", "probe", "threshold"]


def search(templates: Any, probe: Any, threshold: Any) -> Any:
    scores, places = templates @ probe, jnp.arange(len(templates))
    while (half := len(scores) // 2) > 0:
        first_wins = scores[:half] > scores[half : 2 * half]
        scores, places = (
            jnp.concatenate([jnp.where(first_wins, row[:half], row[half : 2 * half]), row[2 * half :]])
            for row in (scores, places)
        )
    return jnp.where(scores[0] >= threshold, places[0], -1)


def time_protocol(protocol: str, arguments: list[Any], repeats: int) -> tuple[float, int]:
    """The median milliseconds, and the place that was found."""
    parties, secret = PARTIES[protocol], libspu.Visibility.VIS_SECRET
    config = libspu.RuntimeConfig(
        protocol=getattr(libspu.ProtocolKind, protocol), field=libspu.FieldType.FM64
    )
    program, _ = frontend.compile(
        frontend.Kind.JAX, search, arguments, {}, INPUTS, [secret] * 3, lambda _: ["place"]
    )
    io, network, together = api.Io(parties, config), libspu.link.Desc(), threading.Barrier(parties)
    shares = [io.make_shares(argument, secret) for argument in arguments]
    for rank in range(parties):
        network.add_party(f"{protocol}-{rank}", f"{protocol}-{rank}")

    def party(rank: int) -> tuple[float, Any]:
        runtime, times = api.Runtime(libspu.link.create_mem(network, rank), config), []
        for name, share in zip(INPUTS, shares, strict=True):
            runtime.set_var(name, share[rank])
        for _ in range(1 + repeats):
            together.wait()
            started = time.perf_counter()
            runtime.run(program)
            times.append(1000 * (time.perf_counter() - started))
        return median(times[1:]), runtime.get_var("place")

    with ThreadPoolExecutor(parties) as pool:
        times, outputs = zip(*pool.map(party, range(parties)), strict=True)
    return max(times), int(io.reconstruct(outputs))


if __name__ == "__main__":
    given = np.load(sys.argv[1])
    values = [given[name].astype(np.float32) for name in INPUTS]
    timings = {protocol: time_protocol(protocol, values, int(given["repeats"])) for protocol in PARTIES}
    Path(sys.argv[2]).write_text(json.dumps(timings))
