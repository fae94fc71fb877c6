"""The instructions of a program. They are public: shapes, and bounds rounded up to powers of two.

Tensors have one leading axis for the rows of the batch, so axes count from the end.
"""

from typing import Annotated

from pydantic import Field

from inkveil.mpc.graph.instructions.base import Bits, Instruction, Scope, resized
from inkveil.mpc.graph.instructions.moves import (
    Add,
    Concat,
    Mask,
    Move,
    Pad,
    Reshape,
    SumPool,
    Take,
    Times,
    Transpose,
    Zeros,
)  # fmt: skip
from inkveil.mpc.graph.instructions.nonlinear import (
    Clamp,
    Curve,
    Limit,
    MaxPool,
    Multiply,
    Nonnegative,
    RectifiedPool,
    Rectify,
    Softmax,
    TopK,
    Truncate,
)  # fmt: skip
from inkveil.mpc.graph.instructions.weighted import (
    Bias,
    Convolve,
    Recur,
    Scale,
    Weighing,
    Weighted,
    weigh_together,
)

AnyInstruction = Annotated[
    Reshape | Transpose | Take | Pad | Concat | Add | Zeros | Mask | SumPool | Times
    | Bias | Scale | Convolve | Recur
    | Truncate | Rectify | Nonnegative | Multiply | Curve | MaxPool | Limit | Clamp | Softmax | TopK,
    Field(discriminator="op"),
]  # fmt: skip

__all__ = [
    "Add", "AnyInstruction", "Bias", "Bits", "Clamp", "Concat", "Convolve", "Curve", "Instruction", "Limit", "Mask",
    "MaxPool", "Move", "Multiply", "Nonnegative", "Pad", "RectifiedPool",
    "Rectify", "Recur", "Reshape", "Scale", "Scope", "Softmax",
    "SumPool", "Take", "Times", "TopK", "Transpose", "Truncate", "Weighing", "Weighted", "Zeros", "resized", "weigh_together",
]  # fmt: skip
