"""From a gradient to new weights. Each column is one unit, and is updated without regard to the others.

A unit's weights keep a norm of at most WEIGHT_NORM = 8: above 7 they shrink by an eighth, and no
update is longer than MAX_UPDATE.
"""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from inkveil.mpc.learning.bounds import (
    GRADIENT_FRACTION,
    WEIGHT_FRACTION,
    WEIGHT_NORM,
    batch_bits,
    bits_of,
    units,
)
from inkveil.mpc.learning.plan import ADAM_EPSILON, ADAM_MEMORY_BITS, Plan
from inkveil.mpc.ops.norms import clip_norms, squares
from inkveil.mpc.ops.roots import RADICAND_BITS, over_root
from inkveil.mpc.protocol import Protocol
from inkveil.mpc.secret import Secret
from inkveil.mpc.steps import Step, together

MAX_UPDATE = 0.9
ADAM_GRADIENT_NORM = 32
_RATE_FRACTION = 32
_DECAY_FRACTION = 16
_RATIO_BITS = 6
"""By Cauchy-Schwarz Adam's |m| / √v is at most 32 at any decay of m, and rounding adds less than 2."""


class Gradient(NamedTuple):
    """The sum over a batch, divided by 2^batch_bits."""

    product: Secret
    shift: int
    """What leaves GRADIENT_FRACTION."""
    peak: float

    @property
    def norm(self) -> float:
        return (self.peak + 2.0**-GRADIENT_FRACTION) * sqrt(self.product.shape[0])


def update(
    p: Protocol, plan: Plan, number: int, prepared: Secret, moments: Sequence[Secret], gradient: Gradient
) -> Step[list[Secret]]:
    """The new weights, followed by the new moments."""
    if plan.optimizer == "adam":
        # Both corrections of bias, folded into the rate as in section 2 of Kingma and Ba (ICLR 2015).
        scale = sqrt(1 - (1 - 2.0**-ADAM_MEMORY_BITS) ** (number + 1)) / (1 - plan.momentum ** (number + 1))
        widest, rule = max(1, 2 ** (-ADAM_MEMORY_BITS / 2) / (1 - plan.momentum)), _adam
    else:
        scale = widest = 2 ** batch_bits(plan.batch_size) / plan.batch_size
        rule = _momentum
    limit = int(MAX_UPDATE / (plan.peak_rate * widest) * 2**GRADIENT_FRACTION)
    shrunk, (direction, *moments) = yield from together(
        _shrink(p, prepared), rule(p, plan.momentum, moments, gradient, limit)
    )
    point = GRADIENT_FRACTION + _RATE_FRACTION
    rate = round(plan.rate_at(number) * min(scale, widest) * 2**_RATE_FRACTION)
    moved = shrunk * (1 << point - WEIGHT_FRACTION - 3) - direction * rate
    return [(yield from p.truncate(moved, point - WEIGHT_FRACTION, bits_of(WEIGHT_NORM, point))), *moments]


def _shrink(p: Protocol, prepared: Secret) -> Step[Secret]:
    """8 times the weights, or 7 times those of a unit whose norm has reached 7. Gives a product."""
    excess = p.add_public((yield from squares(p, prepared, 0)), -((WEIGHT_NORM - 1 << WEIGHT_FRACTION) ** 2))
    large = yield from p.nonnegative(excess, bits_of(WEIGHT_NORM**2, 2 * WEIGHT_FRACTION))
    return (yield from p.multiply_prepared(prepared, (yield from p.prepare(p.add_public(-large, 8)))))


def _momentum(
    p: Protocol, decay: float, moments: Sequence[Secret], gradient: Gradient, limit: int
) -> Step[list[Secret]]:
    """v ← clip(decay · v + g), which is also the direction."""
    # The old velocity is lifted to the product's format, so that one truncation serves both.
    shift, limit = gradient.shift, min(limit, 1 << 60 - gradient.shift)
    factor = round(decay * 2**shift)
    total = moments[0] * factor + gradient.product
    peak = (limit * factor >> shift) + 1 + units(gradient.peak, GRADIENT_FRACTION)
    velocity = yield from p.truncate(total, shift, peak.bit_length() + shift)
    velocity = yield from clip_norms(p, velocity, 0, limit, limit + units(gradient.norm, GRADIENT_FRACTION))
    return [velocity, velocity]


def _adam(
    p: Protocol, decay: float, moments: Sequence[Secret], gradient: Gradient, limit: int
) -> Step[list[Secret]]:
    """The direction m / √(v + ε²), and the new m and v. The latter has twice the fractional bits."""
    (mean, variance), most = moments, ADAM_GRADIENT_NORM << GRADIENT_FRACTION
    bits = bits_of(gradient.peak, GRADIENT_FRACTION + gradient.shift)
    g = yield from p.truncate(gradient.product, gradient.shift, bits)
    g = yield from clip_norms(p, g, 0, most, units(gradient.norm, GRADIENT_FRACTION))
    square = yield from p.multiply(g, g)
    # Each moment moves towards its target and never past it, so it stays within the targets' range.
    pull = (g - mean) * round((1 - decay) * 2**_DECAY_FRACTION)
    to_mean, to_variance = yield from together(
        p.truncate(pull, _DECAY_FRACTION, most.bit_length() + 1 + _DECAY_FRACTION),
        p.truncate(square - variance, ADAM_MEMORY_BITS, RADICAND_BITS),
    )
    mean, variance = mean + to_mean, variance + to_variance
    # ε² is more than the rounding of v can lose, so the bound on the ratio holds for the integers too.
    radicand = p.add_public(variance, round(ADAM_EPSILON * 2**GRADIENT_FRACTION) ** 2)
    direction = yield from over_root(p, mean, radicand, GRADIENT_FRACTION, _RATIO_BITS)
    longest = units(2**_RATIO_BITS * sqrt(mean.shape[0]), GRADIENT_FRACTION)
    return [(yield from clip_norms(p, direction, 0, limit, longest)), mean, variance]
