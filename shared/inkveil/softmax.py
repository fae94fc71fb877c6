"""From a classifier's scores to its probabilities, in the clear."""

import numpy as np
from numpy.typing import NDArray


def softmax[F: np.floating](scores: NDArray[F]) -> NDArray[F]:
    """Of each row, in the precision of the scores."""
    powers = np.exp(scores - scores.max(1, keepdims=True))
    return np.asarray(powers / powers.sum(1, keepdims=True))
