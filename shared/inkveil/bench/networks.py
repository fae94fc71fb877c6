"""The same ONNX file and the same inputs through Inkveil's `/v2` route and through CrypTen."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from inkveil.bench.crypten_peer import OPSET, time_crypten
from inkveil.bench.target import INKVEIL, Comparison, Figures, Target
from inkveil.bench.workloads import WORKLOADS, export, seeded_network
from inkveil.errors import BadInput
from inkveil.sdk.owner import Owner


def compare_networks(
    target: Target, names: Sequence[str], batches: Sequence[int], repeats: int
) -> list[Comparison]:
    if not set(names) <= set(WORKLOADS):
        raise BadInput("unknown_workload", f"the workloads are {', '.join(WORKLOADS)} and search")
    with tempfile.TemporaryDirectory() as scratch:
        return [
            _compare(target, name, size, max(3, repeats // size), Path(scratch, "model.onnx"))
            for name in names
            for size in batches
        ]


def _compare(target: Target, name: str, size: int, repeats: int, path: Path) -> Comparison:
    network, x = seeded_network(name), torch.randn(size, *WORKLOADS[name].shape)
    expected = network(x).detach().numpy()
    with Owner.open(target.folder) as owner:
        owner.publish(name, export(network, x, path, dynamo=False, opset_version=OPSET), reveal="scores")
    data = x.numpy().astype("<f4").tobytes()
    tensor = {
        "name": "x",
        "shape": x.shape,
        "datatype": "FP32",
        "parameters": {"binary_data_size": len(data)},
    }
    header = json.dumps({"inputs": [tensor]}).encode()

    def check(answer: Any) -> tuple[Any, float]:
        return answer["parameters"], np.abs(answer["outputs"][0]["data"] - expected.ravel()).max()

    headers = {"Inference-Header-Content-Length": str(len(header))}
    systems = target.measure(
        f"/v2/models/{name}/infer", repeats, check, content=header + data, headers=headers
    )
    peer = time_crypten(path, x.numpy().astype(np.float64), max(3, repeats // 5))
    error = np.abs(peer.outputs - expected).max()
    systems["CrypTen"] = Figures(ms=peer.ms, rounds=peer.rounds, bytes=peer.bytes, error=error)
    summary = {
        "times as fast": peer.ms / systems[INKVEIL].ms,
        "times fewer bytes": peer.bytes / (systems[INKVEIL].bytes or 1),
    }
    return Comparison(workload=f"{name}, batch {size}", systems=systems, summary=summary)
