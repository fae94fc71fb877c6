"""The parts of a program."""

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from inkveil.mpc.graph.instructions import AnyInstruction, Bits, Softmax, TopK
from inkveil.mpc.ops.ranking import top_k
from inkveil.mpc.ops.softmax import softmax
from inkveil.mpc.ops.windows import Size
from inkveil.mpc.protocol import Protocol
from inkveil.mpc.ring import FRACTION, Shape
from inkveil.mpc.secret import Secret
from inkveil.mpc.steps import Step


class Node(BaseModel, frozen=True):
    instruction: AnyInstruction
    operands: tuple[NonNegativeInt, ...] = Field(min_length=1)
    """Earlier nodes. The input is number 0, and the first node is number 1."""
    weights_of: PositiveInt | None = None
    """An earlier node with the same instruction, whose weights this one uses."""


class Vote(BaseModel, frozen=True):
    """How several views of one sample are ranked together: by the sum of their probabilities."""

    scores: NonNegativeInt
    bits: Bits
    k: Size
    confidences: bool
    normalized: bool = False
    """Whether the scores are probabilities already."""

    @property
    def size(self) -> int:
        return self.k * (1 + self.confidences)

    def run(self, p: Protocol, views: int, scores: Secret) -> Step[Secret]:
        """The k best classes, followed by their sums if those are revealed."""
        probabilities = scores if self.normalized else (yield from softmax(p, scores, self.bits))
        sums = probabilities.reshape(-1, views, scores.shape[-1]).sum(1)
        best = yield from top_k(p, sums, self.k, FRACTION + views.bit_length() + 1)
        return best[:, ::-1] if self.confidences else best[:, 1]

    def effort(self, views: int, scores: Shape) -> int:
        ranking = TopK(k=self.k, probabilities=False, bits=self.bits).effort(scores, scores)
        return views * Softmax(log=False, bits=self.bits).effort(scores, scores) + ranking
