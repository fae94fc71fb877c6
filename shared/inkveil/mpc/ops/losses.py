"""Softmax cross-entropy against public labels, for any scores that `bits` allows.

It takes more rounds than `softmax.softmax` and far fewer comparisons, which suits a batch of many classes.
"""

from typing import NamedTuple

import numpy as np

from inkveil.mpc.ops.pooling import largest
from inkveil.mpc.ops.softmax import FINE, divide, logarithm
from inkveil.mpc.protocol import Protocol
from inkveil.mpc.ring import FRACTION, Ring
from inkveil.mpc.secret import Secret, concatenate
from inkveil.mpc.steps import Step, together

_FLOOR = 18
_SQUARINGS = 7


class Scored(NamedTuple):
    """Rows of scores, each less its largest, and their exponentials with FINE fractional bits."""

    shifted: Secret
    powers: Secret
    fraction: int
    bits: int


def exponentiate(p: Protocol, scores: Secret, fraction: int, bits: int) -> Step[Scored]:
    """e^x ≈ (1 + t + t²/2)^128 with t = max(x, −18) / 128, within 2·10^-5. Needs 7 ≤ fraction ≤ 23."""
    peak = yield from largest(p, scores.swapaxes(0, 1), 0, bits + 1)
    shifted, floor = scores - peak[:, None], _FLOOR << fraction
    raised = yield from p.rectify(p.add_public(shifted, floor), 0, max(bits + 1, floor.bit_length()))
    point = fraction + _SQUARINGS
    t = p.add_public(raised, -floor)
    series = yield from p.multiply(t, p.add_public(t, 2 << point))
    powers = p.add_public((yield from p.truncate(series, 2 * point + 1 - FINE, 2 * point)), 1 << FINE)
    for _ in range(_SQUARINGS):
        prepared = yield from p.prepare(powers)
        powers = yield from p.truncate(
            (yield from p.multiply_prepared(prepared, prepared)), FINE, 2 * FINE + 1
        )
    return Scored(shifted, powers, fraction, bits + 1)


def errors(p: Protocol, scored: Scored, labels: Ring, fraction: int) -> Step[Secret]:
    """Each row's gradient by its scores: the softmax, less one at the label.

    The label's entry is minus the sum of the others, so that it keeps its relative accuracy near zero.
    """
    powers, classes = scored.powers, scored.powers.shape[1]
    probabilities = yield from divide(p, powers, powers.sum(1, keepdims=True), classes, fraction)
    at_label: Ring = (labels[:, None] == np.arange(classes)).astype(np.int64)
    return probabilities - probabilities.sum(1, keepdims=True) * at_label


def summary(p: Protocol, scored: Scored, labels: Ring) -> Step[Secret]:
    """The sum of the rows' losses, and the number of right answers, both in fixed point."""
    shifted, (rows, classes) = scored.shifted, scored.shifted.shape
    own = shifted[np.arange(rows), labels]

    def right() -> Step[Secret]:
        # Of equal scores the first wins, as it does in inference.
        margins = p.add_public(
            shifted - own[:, None], -(np.arange(classes) >= labels[:, None]).astype(np.int64)
        )
        defeats = (yield from p.nonnegative(margins, scored.bits + 1)).sum(1)
        return (yield from p.nonnegative(-defeats, classes.bit_length()))

    log_totals, below_peak, hits = yield from together(
        logarithm(p, scored.powers.sum(1), classes),
        p.truncate(own, scored.fraction - FRACTION, scored.bits),
        right(),
    )
    return concatenate([(log_totals - below_peak)[None], hits[None] * (1 << FRACTION)], 0).sum(1)
