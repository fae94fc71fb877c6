"""Runs the encoder's networks, and lays their outputs side by side in one unit vector.

Each block of the vector has a network of its own. A block whose channels are missing is zero, so ink
with fewer channels lies in the same space and can only score nearer to zero.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inkveil.biometrics.frames import frames
from inkveil.biometrics.pieces import Pieces
from inkveil.biometrics.reading import Channels
from inkveil.ink.traces import Reals
from inkveil.onnx_session import open_session

BUNDLED = Path(__file__).parents[1] / "bundled"
DIMENSIONS = 128

_BATCH = 64


class Block(NamedTuple):
    start: int
    stop: int
    weight: float
    """Its part in a score, relative to the other blocks that are present."""


BLOCKS: dict[Channels, Block] = {
    "xy": Block(0, 32, 1),
    "xyt": Block(32, 72, 1.5),
    "xyp": Block(72, DIMENSIONS, 4),
    "xytp": Block(72, DIMENSIONS, 6),
}
"""By the channels that the block's network reads. The two with pressure are aligned, and share a place."""

_NETWORKS: dict[Channels, tuple[Channels, ...]] = {
    "xy": ("xy",),
    "xyt": ("xy", "xyt"),
    "xyp": ("xy", "xyp"),
    "xytp": ("xy", "xyt", "xytp"),
}


def network_path(folder: Path, network: Channels) -> Path:
    return folder / f"writers.{network}.onnx"


def encode(pieces: Pieces, channels: Channels) -> Reals:
    """A unit vector for each piece, from the bundled networks."""
    outputs = {network: run(_bundled_session(network), pieces, network) for network in _NETWORKS[channels]}
    return assemble(outputs, channels)


def assemble(outputs: dict[Channels, Reals], channels: Channels) -> Reals:
    vectors = np.zeros((len(outputs["xy"]), DIMENSIONS))
    for network in _NETWORKS[channels]:
        start, stop, weight = BLOCKS[network]
        vectors[:, start:stop] = unit(outputs[network]) * weight**0.5
    return unit(vectors)


def unit(vectors: Reals) -> Reals:
    scaled: Reals = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-30)
    return scaled


def run(session: Any, pieces: Pieces, network: Channels) -> Reals:
    batches = np.split(np.arange(len(pieces)), range(_BATCH, len(pieces), _BATCH))
    outputs = [session.run(None, {"frames": frames(pieces.take(rows), network)})[0] for rows in batches]
    return np.concatenate(outputs, dtype=np.float64)


@cache
def _bundled_session(network: Channels) -> Any:
    return open_session(network_path(BUNDLED, network).read_bytes())
