"""Reading the row that a program gives for each sample."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inkveil.errors import BadInput
from inkveil.mpc.graph.signature import Signature
from inkveil.mpc.ring import FRACTION, ONE, Ring, decode

Outputs = dict[str, NDArray[Any]]


def read_outputs(signature: Signature, rows: Ring, views: int = 1) -> Outputs:
    """Named arrays from the joined shares; indices are int64 and all else float32. A vote's sums become means."""
    if (invalid := np.flatnonzero(rows[:, 0] != ONE)).size:
        raise BadInput(
            "value_out_of_range",
            f"the servers withheld the answer for sample {invalid[0]}: it lies beyond the model's input range "
            f"of ±{signature.input_range:g}, or drives a value inside the model past its clamp",
        )
    outputs: Outputs = {}
    start = 1
    for output in signature.outputs_for(views):
        values = rows[:, start : start + output.size].reshape(len(rows), *output.shape)
        outputs[output.name] = (
            values >> FRACTION if output.kind == "indices" else (decode(values) / views).astype(np.float32)
        )
        start += output.size
    return outputs
