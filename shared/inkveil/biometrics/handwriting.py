"""Embeds handwriting as a unit vector that depends on the writer. The card is docs/writer-encoder.md."""

from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inkveil.biometrics.encoder import BUNDLED, DIMENSIONS, encode, network_path, unit
from inkveil.biometrics.frames import FEATURES_VERSION
from inkveil.biometrics.reading import CHANNEL_SETS, Channels, common, has_made_up_clock, read_all
from inkveil.errors import BadInput
from inkveil.ink.sample import Sample

__all__ = ["DIMENSIONS", "Channels", "Embedding", "channels_of", "embed", "encoder_version"]


class Embedding(NamedTuple):
    vector: NDArray[np.float64]
    """Of unit length, or zeros if the amount is 0."""
    amount: int
    """How many distinct characters it was made from."""


@cache
def encoder_version() -> str:
    """Vectors of different versions must never be compared."""
    weights = b"".join(network_path(BUNDLED, network).read_bytes() for network in CHANNEL_SETS)
    return f"ink{FEATURES_VERSION}-{sha256(weights).hexdigest()[:12]}"


def channels_of(samples: Sequence[Sample]) -> Channels:
    """What all the samples really have. Constant pressure and a stuck or made-up clock do not count."""
    reading = read_all(samples)
    return common(reading.channels if reading else "xy", "xyp" if has_made_up_clock(samples) else "xytp")


def embed(samples: Sequence[Sample], channels: Channels) -> Embedding:
    """The mean direction of the characters in the samples, from those of `channels` that they all have."""
    if channels not in CHANNEL_SETS:
        raise BadInput("unknown_channels", f"channels must be one of {', '.join(CHANNEL_SETS)}")
    reading = read_all(samples)
    if reading is None:
        return Embedding(np.zeros(DIMENSIONS), 0)
    vectors = encode(reading.pieces, common(channels, reading.channels))
    return Embedding(unit(vectors.sum(axis=0)), len(vectors))
