"""Products and comparisons by CrypTen (Knott et al., NeurIPS 2021). Truncation stays ours: CrypTen's can fail."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from inkveil.mpc.additive.protocol import Additive
from inkveil.mpc.crypten.adapter import MatmulAs, call, crypten
from inkveil.mpc.protocol import MAX_BITS, Bilinear, Protocol
from inkveil.mpc.ring import nothing
from inkveil.mpc.secret import Secret, concatenate
from inkveil.mpc.steps import Step, local


class CrypTen(Additive):
    """The side of a server or of the dealer, which runs CrypTen too and so deals just what it asks for."""

    keeps_weights = False

    def load(self, weights: Secret) -> Step[Secret]:
        """CrypTen masks both factors afresh in every product."""
        return local(weights)

    def weigh(self, x: Secret, loaded: Sequence[Secret], product: Bilinear) -> Step[list[Secret]]:
        """One after another: a large gallery, opened at once, would fit neither memory nor a frame."""
        products = []
        for weights in loaded:
            products.append((yield from self.multiply(x, weights, product)))
        return products

    def multiply(self, x: Secret, y: Secret, product: Bilinear = np.multiply) -> Step[Secret]:
        def beaver(left: Any, right: Any) -> Any:
            with MatmulAs(product):
                return left.matmul(right)

        return self._by_crypten(beaver, x, y)

    def nonnegative(self, x: Secret, bits: int) -> Step[Secret]:
        """CrypTen always adds up all 64 bits, so this is exact whatever `bits` says."""
        negative = yield from self._by_crypten(_top_bit, x)
        return self.add_public(-negative, np.ones(x.shape, np.int64))

    def within(self, x: Secret, limit: int) -> Step[Secret]:
        """If limit + x and limit − x are both below 2^63, their sum 2·limit has not wrapped, and bounds each."""
        margins = self.add_public(concatenate([x[None], -x[None]], 0), limit)
        inside = yield from self.nonnegative(margins, MAX_BITS)
        return (yield from self.multiply(inside[0], inside[1]))

    rectify = Protocol.rectify
    rectify_signed = Protocol.rectify_signed
    larger = Protocol.larger
    larger_signed = Protocol.larger_signed
    rectify_larger = Protocol.rectify_larger
    prepare = Protocol.prepare
    multiply_prepared = Protocol.multiply_prepared
    keep = Protocol.keep

    def _by_crypten(self, function: Callable[..., Any], *secrets: Secret) -> Step[Secret]:
        share = yield from call(self._party, function, *map(self.to_share, secrets))
        return Secret(nothing(*share.shape) if self._party.is_dealer else share)


def _top_bit(x: Any) -> Any:
    """Not through `MPCTensor`, whose methods switch an autograd flag that the whole process shares."""
    convert = crypten.mpc.primitives.converters.convert
    return convert(convert(x, crypten.mpc.binary) >> 63, crypten.mpc.arithmetic, precision=0, bits=1)
