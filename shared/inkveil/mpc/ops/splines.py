"""Functions that stay within ±1, as public cubic pieces.

Comparisons find the piece, and the powers of x are made in the same rounds. Only the sum of the terms
must fit the ring: the powers may wrap, so that any x is right, however far into a constant tail it lies.
"""

from functools import lru_cache
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from inkveil.mpc.ops.tables import edges_passed
from inkveil.mpc.protocol import MAX_BITS, MAX_PRODUCT_BITS, Protocol
from inkveil.mpc.ring import FRACTION, Ring
from inkveil.mpc.secret import Secret, concatenate
from inkveil.mpc.steps import Step, local, together

SUM_FRACTION = MAX_BITS - 1
Word = Annotated[int, Field(ge=-(1 << 63), lt=1 << 63)]


class Spline(BaseModel, frozen=True, extra="forbid"):
    """It is part of a program, since servers that each fitted their own could differ in a last bit."""

    grain: int = Field(ge=0, le=FRACTION)
    """The comparisons skip this many low bits of x, and may pick either piece within 2^grain below an edge."""
    edges: tuple[Annotated[int, Field(gt=-(1 << 32), lt=1 << 32)], ...] = Field(min_length=1, max_length=64)
    """Rising, in units of 2^grain."""
    pieces: tuple[tuple[Word, Word, Word, Word], ...]
    """The factors of 1, x, x² and x³ modulo 2^64. Their sum has SUM_FRACTION fractional bits."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.pieces) != len(self.edges) + 1:
            raise ValueError("a spline has one piece more than it has edges")
        return self

    @property
    def reach(self) -> int:
        """What `bits` must leave room for beside x: the farthest edge, and rounding."""
        return max(map(abs, self.edges)) + 2 << self.grain

    @property
    def effort(self) -> int:
        return 4 + len(self.edges) // 3


@lru_cache(64)
def _tables(spline: Spline) -> tuple[Ring, Ring, Ring]:
    pieces = np.array(spline.pieces, np.int64)
    return np.array(spline.edges, np.int64), pieces[0], np.diff(pieces, axis=0)


def evaluate(p: Protocol, spline: Spline, x: Secret, shift: int, bits: int) -> Step[Secret]:
    """Of x / 2^shift, which may be a product. Needs |x| + 2^shift · reach < 2^bits and |x| < 2^61."""
    fine, coarse = yield from rounded(p, x, shift, spline.grain, min(bits, MAX_PRODUCT_BITS))
    return (yield from evaluate_rounded(p, spline, fine, coarse, bits - shift - spline.grain))


def rounded(p: Protocol, x: Secret, shift: int, grain: int, bits: int) -> Step[list[Secret]]:
    """x truncated by `shift` bits, and by `grain` more, in the same rounds."""
    fine = p.truncate(x, shift, bits) if shift else local(x)
    if not grain:
        return [(yield from fine)] * 2
    return (yield from together(fine, p.truncate(x, shift + grain, bits)))


def evaluate_rounded(p: Protocol, spline: Spline, fine: Secret, coarse: Secret, bits: int) -> Step[Secret]:
    """Needs |coarse − edge| < 2^bits."""
    edges, first, changes = _tables(spline)
    passed, powers = yield from together(edges_passed(p, coarse, edges, bits), _powers(p, fine[..., None]))
    factors = p.add_public(passed @ changes, first)
    terms = yield from p.multiply(factors[..., 1:], powers, np.vecdot)
    return (yield from p.truncate(factors[..., 0] + terms, SUM_FRACTION - FRACTION, MAX_BITS))


def _powers(p: Protocol, x: Secret) -> Step[Secret]:
    square = yield from p.multiply(x, x)
    return concatenate([x, square, (yield from p.multiply(square, x))], -1)
