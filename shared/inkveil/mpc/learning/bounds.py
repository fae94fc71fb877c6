"""Number formats, and where to clip, such that no input and no weights can break a promise of `bits`.

All follows from one invariant: each unit's weights, bias included, have a norm of at most WEIGHT_NORM.
By Cauchy-Schwarz its sum is then at most that times the norm of its inputs. Norms are Euclidean.
"""

from collections.abc import Sequence
from math import floor, hypot, log2, prod, sqrt
from typing import NamedTuple

from inkveil.mpc.learning.network import Block, Network
from inkveil.mpc.ring import FRACTION

WEIGHT_FRACTION = 22
ACTIVATION_FRACTION = 18
ERROR_FRACTION = 24
"""At most. An error is the gradient of one window's loss by a block's output."""
GRADIENT_FRACTION = 24

WEIGHT_NORM = 8
ACTIVATION_RMS = 32
ERROR_NORM = 16
ROUNDING = 2.0**-12
"""More than rounding adds to an activation, over all levels of a pool."""
_ROOM = 60
"""A gradient stays below this many bits, so that it is still a product with the velocity added."""


class Stage(NamedTuple):
    """A block, with bounds in real numbers on what one window makes of it."""

    block: Block
    input_fraction: int
    input_peak: float
    input_norm: float
    peak: float
    """Of a sum, and of the output."""
    norm: float
    """Of the output."""
    limit: float
    """The norm that the output is clipped to, if that is less than `norm`."""

    @property
    def shift(self) -> int:
        return self.input_fraction + WEIGHT_FRACTION - ACTIVATION_FRACTION

    @property
    def output_bits(self) -> int:
        return bits_of(self.peak, ACTIVATION_FRACTION)


class Errors(NamedTuple):
    """The format of the errors at a block's output, and what follows from it."""

    fraction: int
    norm: float
    """For one window."""
    limit: float
    gradient_peak: float
    """Of one window's gradient by one weight."""


def bits_of(bound: float, fraction: int) -> int:
    return units(bound, fraction).bit_length()


def units(bound: float, fraction: int) -> int:
    return int(bound * 2.0**fraction) + 1


def batch_bits(batch_size: int) -> int:
    """Gradients are divided by 2^this in place of the batch size, and the rate makes up the difference."""
    return (batch_size - 1).bit_length()


def stages(network: Network, classes: int) -> list[Stage]:
    blocks, found = network.blocks(classes), list[Stage]()
    fraction, peak = FRACTION, network.input_range + ROUNDING
    norm = peak * sqrt(network.input_size)
    for block in blocks:
        size = prod(block.output_shape)
        # The bias meets an input of 1, and each input lies in at most `taps` patches.
        patch = hypot(min(norm, peak * sqrt(block.terms)), 1)
        patches = hypot(norm * sqrt(block.taps), sqrt(block.positions))
        sum_peak = WEIGHT_NORM * patch + ROUNDING
        sum_norm = min(
            sum_peak * sqrt(size), WEIGHT_NORM * sqrt(block.filters) * patches + ROUNDING * sqrt(size)
        )
        # Past 2^17.5 the difference of two sums of the next block would not fit 62 bits.
        fits = block is blocks[-1] or sum_norm <= min(16 * ACTIVATION_RMS * sqrt(size), 2**17.5)
        limit = sum_norm if fits else min(sum_norm, ACTIVATION_RMS * sqrt(size))
        found.append(Stage(block, fraction, peak, norm, sum_peak, sum_norm, limit))
        fraction, peak, norm = ACTIVATION_FRACTION, min(sum_peak, limit), limit
    return found


def errors(forward: Sequence[Stage], batch_size: int) -> list[Errors]:
    """For each stage. Errors are clipped only where their bound would leave them too few fractional bits."""
    # Probabilities less a one-hot vector: their absolute values add up to at most 2, and a little rounding.
    found, norm = list[Errors](), 2.2
    for stage in reversed(forward):
        block = stage.block
        size = prod(block.output_shape)
        met = max(min(stage.input_norm, stage.input_peak * sqrt(block.positions)), sqrt(block.positions))
        gain = WEIGHT_NORM * sqrt(block.taps * block.filters if found else 1)
        growth = max(met * 2 ** (stage.input_fraction + batch_bits(batch_size)), gain * 2**WEIGHT_FRACTION)
        # Rounding noise grows with the root of the size, and should stay near 2^-11 of a norm of 1.
        precise = _ROOM - log2(norm * growth) >= 11 + log2(size) / 2
        measurable = norm * met * sqrt(block.terms + 1) < 2 ** (58 - GRADIENT_FRACTION)
        limit = norm if precise and measurable else min(norm, ERROR_NORM)
        fraction = min(ERROR_FRACTION, floor(_ROOM - log2(limit * growth)))
        if fraction < max(13, log2(size) / 2 + 1):
            raise ValueError("the gradients of so large a batch would not fit 64 bits; use a smaller one")
        found.append(Errors(fraction, norm, limit, limit * met))
        norm = limit * gain + sqrt(prod(block.input_shape)) * 2.0**-14
    return found[::-1]
