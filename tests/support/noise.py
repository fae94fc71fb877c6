"""Telling noise from data."""

import numpy as np


def looks_uniform(words, bits=64):
    """Each of the low `bits` is set half of the time, within six standard deviations."""
    words = np.asarray(words).ravel()
    shares = (words[:, None] >> np.arange(bits) & 1).mean(0)
    return bool(np.abs(shares - 0.5).max() < 3 / np.sqrt(len(words)))


def holds_any(recording, values):
    """Whether any of the 8-byte `values` occurs in `recording`, at any offset."""
    wanted = np.unique(np.frombuffer(np.ascontiguousarray(values).tobytes(), np.int64))
    return any(
        np.isin(np.frombuffer(recording, np.int64, (len(recording) - offset) // 8, offset), wanted).any()
        for offset in range(8)
    )
