"""The same ONNX file and the same inputs through Inkveil's `/v2` route and through CrypTen."""

import json
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import httpx
import numpy as np
import torch
from pydantic import BaseModel

from inkveil.bench.crypten_peer import OPSET, Timing, time_crypten
from inkveil.bench.workloads import WORKLOADS, export, seeded_network
from inkveil.errors import BadInput
from inkveil.mpc.ring import Floats
from inkveil.sdk.owner import Owner

REST_SECONDS = 0.1
"""Long enough for the dealer to make the next request's material."""


class Figures(BaseModel):
    ms: float
    """The median."""
    rounds: int
    bytes: int
    error: float
    """The largest difference from torch's scores."""


class Comparison(BaseModel):
    workload: str
    batch: int
    inkveil: Figures
    """Requests back to back, so that the dealer's work is inside the time."""
    inkveil_rested: Figures
    crypten: Figures


def compare(
    folder: Path, url: str, token: str, names: Sequence[str], batches: Sequence[int], repeats: int
) -> list[Comparison]:
    if not set(names) <= set(WORKLOADS):
        raise BadInput("unknown_workload", f"the workloads are {', '.join(WORKLOADS)}")
    results = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        Owner.open(folder) as owner,
        httpx.Client(
            base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=None, trust_env=False
        ) as http,
    ):
        for name in names:
            network = seeded_network(name)
            for size in batches:
                x = torch.randn(size, *WORKLOADS[name].shape)
                expected, batch = network(x).detach().numpy(), x.numpy().astype(np.float64)
                path = export(network, x, Path(scratch, f"{name}.onnx"), dynamo=False, opset_version=OPSET)
                owner.publish(name, path, reveal="scores")
                count = max(3, repeats // size)
                timings = {
                    "inkveil": _time_inkveil(http, name, batch, count, 0),
                    "inkveil_rested": _time_inkveil(http, name, batch, count, REST_SECONDS),
                    "crypten": time_crypten(path, batch, max(3, count // 5)),
                }
                figures = {
                    system: Figures(
                        ms=t.ms, rounds=t.rounds, bytes=t.bytes, error=np.abs(t.outputs - expected).max()
                    )
                    for system, t in timings.items()
                }
                results.append(Comparison(workload=name, batch=size, **figures))
    return results


def _time_inkveil(http: httpx.Client, name: str, batch: Floats, repeats: int, pause: float) -> Timing:
    """From plain tensor to plain scores, as an app sees it: sharing, sealing, HTTP and TLS are all timed."""
    data = batch.astype("<f4").tobytes()
    tensor = {
        "name": "x",
        "shape": batch.shape,
        "datatype": "FP32",
        "parameters": {"binary_data_size": len(data)},
    }
    header = json.dumps({"inputs": [tensor]}).encode()
    headers = {"Inference-Header-Content-Length": str(len(header))}
    times = []
    for _ in range(1 + repeats):
        time.sleep(pause)
        started = time.perf_counter()
        answer = (
            http.post(f"/v2/models/{name}/infer", content=header + data, headers=headers)
            .raise_for_status()
            .json()
        )
        times.append(1000 * (time.perf_counter() - started))
    (output,), cost = answer["outputs"], answer["parameters"]
    return Timing(
        median(times[1:]), cost["rounds"], cost["bytes"], np.reshape(output["data"], output["shape"])
    )
