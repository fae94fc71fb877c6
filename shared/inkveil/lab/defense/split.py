"""The random split, and the record of what the classifiers were trained on. Both go by a sample's ink alone."""

from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

from inkveil.defense.series import XY
from inkveil.defense.transforms import Series
from inkveil.ink.traces import Mask

Marks = NDArray[np.uint64]

SEEN_FILE = "seen.npy"

_TEST_ONE_IN = 10
# An odd grid keeps round coordinates off its edges, so a moved or rescaled copy has the same mark.
_GRID = 100.37


def ink_marks(series: Series) -> Marks:
    """A 64-bit hash of each resampled character."""
    cells = np.rint(series[:, :XY] * _GRID).astype(np.int8)
    return np.frombuffer(b"".join(blake2b(row.tobytes(), digest_size=8).digest() for row in cells), "<u8")


def in_random_test(marks: Marks) -> Mask:
    chosen: Mask = marks % _TEST_ONE_IN == 0
    return chosen
