"""The interface between the ops and a protocol."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from inkveil.mpc.ring import Ring
from inkveil.mpc.secret import Secret
from inkveil.mpc.sharing import Share
from inkveil.mpc.steps import Step, local

Bilinear = Callable[[Ring, Ring], Ring]
MAX_BITS = 62
MAX_PRODUCT_BITS = MAX_BITS - 1


class Protocol(ABC):
    """One party's side of one computation on integers modulo 2^64.

    `bits` is the caller's promise that |x| < 2^bits, with bits ≤ 62. A tighter promise costs less.
    If it is broken the result is wrong, but nothing leaks and a bit is still 0 or 1.

    A *product* is the result of `weigh`, or a linear map of one. It must go through `truncate` or
    `rectify` before it is multiplied or handed out, which lets a protocol merge the two steps. Its top bit
    means nothing, so those two then need bits ≤ MAX_PRODUCT_BITS.
    """

    keeps_weights = True
    """Whether `weigh` takes loaded weights as they are. If it masks them again, a larger layout costs bytes."""

    @abstractmethod
    def from_share(self, share: Share) -> Secret:
        """Take in this party's share of an input."""

    @abstractmethod
    def to_share(self, x: Secret) -> Share:
        """This party's share of an output, for its receiver to join."""

    @abstractmethod
    def reveal(self, x: Secret) -> Step[Ring]:
        """Open x to the servers themselves. Each use is part of what they are declared to learn."""

    @abstractmethod
    def constant(self, values: Ring) -> Secret:
        """Public values as a secret."""

    @abstractmethod
    def load(self, weights: Secret) -> Step[Secret]:
        """Prepare weights, once, for any number of calls of `weigh`. Linear maps of the result work too."""

    @abstractmethod
    def weigh(self, x: Secret, loaded: Sequence[Secret], product: Bilinear) -> Step[list[Secret]]:
        """`product(x, weights)` for each of the loaded weights, as products."""

    @abstractmethod
    def multiply(self, x: Secret, y: Secret, product: Bilinear = np.multiply) -> Step[Secret]:
        """`product(x, y)`, exactly."""

    @abstractmethod
    def truncate(self, x: Secret, shift: int, bits: int) -> Step[Secret]:
        """x / 2^shift, rounded to one of the two nearest integers. Needs shift ≤ bits."""

    @abstractmethod
    def nonnegative(self, x: Secret, bits: int) -> Step[Secret]:
        """1 where x ≥ 0 and 0 elsewhere, exactly."""

    @abstractmethod
    def within(self, x: Secret, limit: int) -> Step[Secret]:
        """1 where |x| ≤ limit and 0 elsewhere, exactly, whatever the 64 bits of x. Needs limit < 2^62."""

    def rectify(self, x: Secret, shift: int, bits: int) -> Step[Secret]:
        """max(0, truncate(x))."""
        return (yield from self.rectify_signed(x, shift, bits))[0]

    def rectify_signed(self, x: Secret, shift: int, bits: int) -> Step[tuple[Secret, Secret]]:
        """`rectify`, and the signs that it found. They have x's shape, and only `keep` can read them."""
        truncated = yield from self.truncate(x, shift, bits)
        signs = yield from self.nonnegative(truncated, min(bits - shift + 1, MAX_BITS))
        return (yield from self.multiply(signs, truncated)), signs

    def larger(self, x: Secret, y: Secret, shift: int, bits: int) -> Step[Secret]:
        """y + 2^shift · rectify(x − y), where |x − y| + 2^shift ≤ 2^bits unless the shift is 0.

        It is a product, for steps with fewer than these `bits`.
        """
        return y + (yield from self.rectify(x - y, shift, bits)) * (1 << shift)

    def larger_signed(self, x: Secret, y: Secret, shift: int, bits: int) -> Step[tuple[Secret, Secret]]:
        """`larger`, and the signs that it found."""
        excess, signs = yield from self.rectify_signed(x - y, shift, bits)
        return y + excess * (1 << shift), signs

    def rectify_larger(self, x: Secret, y: Secret, shift: int, bits: int) -> Step[Secret]:
        """`rectify` of `larger`, for which |x − y| needs twice the room."""
        return (yield from self.rectify((yield from self.larger(x, y, shift, bits)), shift, bits - 1))

    def prepare(self, x: Secret) -> Step[Secret]:
        """Do once what any number of `multiply_prepared` and `keep` need. Linear maps of results work too."""
        return local(x)

    def multiply_prepared(self, x: Secret, y: Secret, product: Bilinear = np.multiply) -> Step[Secret]:
        """`product(x, y)` of two prepared secrets, as a product."""
        return (yield from self.weigh(x, [(yield from self.load(y))], product))[0]

    def keep(self, signs: Secret, prepared: Secret) -> Step[Secret]:
        """The prepared values where `rectify_signed` kept its own, and 0 elsewhere.

        As in a product, the top bit means nothing, but they may be prepared again as they are.
        """
        return self.multiply(signs, prepared)

    def add_public(self, x: Secret, values: int | Ring) -> Secret:
        return x + self.constant(np.asarray(values, np.int64))

    def assume(self, x: Secret, holds: Callable[[Ring], NDArray[np.bool_]]) -> Secret:
        """x, for steps whose promises rest on `holds`. The caller checks that too, and discards what fails."""
        return x
