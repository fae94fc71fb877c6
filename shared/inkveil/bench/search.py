"""One probe against a gallery of 128-dimensional templates, through Inkveil's REST route and through SPU."""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from inkveil.bench.target import INKVEIL, Comparison, Figures, Target
from inkveil.errors import BadInput
from inkveil.sdk.client import Client

DIMENSIONS, THRESHOLD = 128, 0.6
SPU_LARGEST = 200_000
"""Its simulated parties share one process, which larger galleries would not fit."""


def compare_search(target: Target, size: int, spu: Path | None, repeats: int) -> Comparison:
    """An error of 1 is a wrong subject."""
    rng, wanted, name = np.random.default_rng(0), size * 2 // 3, f"search-{size}"
    templates = rng.standard_normal((size, DIMENSIONS), np.float32)
    templates /= np.linalg.norm(templates, axis=1, keepdims=True)
    probe = templates[wanted] + rng.normal(0, 0.03, DIMENSIONS).astype(np.float32)
    probe /= np.linalg.norm(probe)

    def check(answer: Any) -> tuple[Any, float]:
        return answer["cost"], answer["subject"] != str(wanted)

    with Client.open(target.folder) as client:
        gallery = client.gallery(name)
        gallery.create("vector", dimensions=DIMENSIONS, threshold=THRESHOLD, probes_per_hour=10**9)
        started = time.perf_counter()
        gallery.import_vectors(templates)
        summary = {"seconds to import": time.perf_counter() - started}
        body = {"samples": [{"vector": probe.tolist()}]}
        systems = target.measure(f"/v1/galleries/{name}/identify", repeats, check, json=body)
        servers = (psutil.Process(int(path.read_text())) for path in target.folder.glob("compute-*/pid"))
        summary["GB at the largest server"] = max(server.memory_info().rss for server in servers) / 1e9
        gallery.delete()
    if spu and size <= SPU_LARGEST:
        peers = _time_spu(spu, templates, probe, max(3, repeats // 5))
        systems |= {
            f"SPU, {protocol}": Figures(ms=ms, error=found != wanted)
            for protocol, (ms, found) in peers.items()
        }
        summary["times as fast"] = min(ms for ms, _ in peers.values()) / systems[INKVEIL].ms
    return Comparison(workload=f"best of {size:,}", systems=systems, summary=summary)


def _time_spu(python: Path, templates: Any, probe: Any, repeats: int) -> dict[str, tuple[float, int]]:
    with tempfile.TemporaryDirectory() as scratch:
        inputs, results = Path(scratch, "inputs.npz"), Path(scratch, "results.json")
        np.savez(inputs, templates=templates, probe=probe, threshold=THRESHOLD, repeats=repeats)
        # -P, or this folder's modules would hide the standard library's.
        command: list[str | Path] = [python, "-P", Path(__file__).with_name("spu_peer.py"), inputs, results]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        if run.returncode:
            raise BadInput("peer_failed", f"SPU did not run: {run.stderr.strip().rpartition(chr(10))[2]}")
        timings: dict[str, tuple[float, int]] = json.loads(results.read_text())
    return timings
