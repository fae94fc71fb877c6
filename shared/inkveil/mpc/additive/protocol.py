"""Arithmetic on additive shares modulo 2^64, from a dealer's correlated randomness."""

from collections.abc import Sequence
from math import prod

import numpy as np

from inkveil.mpc.additive.comparison import mask_exceeds
from inkveil.mpc.additive.party import Party
from inkveil.mpc.additive.products import ManyServers, Products, TwoServers
from inkveil.mpc.kernels.bits import from_plane, to_planes
from inkveil.mpc.kernels.groups import BITS
from inkveil.mpc.kernels.rounding import (
    WAYS,
    pair_material,
    rectified,
    rectified_pair,
    rectifying_material,
    truncated,
    truncation_material,
    with_differences,
)
from inkveil.mpc.kernels.selection import larger_material, larger_share
from inkveil.mpc.protocol import MAX_PRODUCT_BITS, Bilinear, Protocol
from inkveil.mpc.ring import Ring, Shape, nothing
from inkveil.mpc.secret import Secret
from inkveil.mpc.steps import Step, local, together

FEW_PAIRS = 3000
"""Up to here, `rectify_larger` saves more in rounds than it costs in traffic."""


class Additive(Protocol):
    """The side of a server or of the dealer. `party.py` says how one text serves both."""

    def __init__(self, party: Party) -> None:
        self._party = party
        self._products: Products = TwoServers(party) if party.parties == 2 else ManyServers(party)

    def from_share(self, share: Ring) -> Secret:
        return Secret(share)

    def to_share(self, x: Secret) -> Ring:
        return self._whole(x)

    def reveal(self, x: Secret) -> Step[Ring]:
        """The one opening without a mask."""
        return self._party.open(self._whole(x))

    def constant(self, values: Ring) -> Secret:
        return Secret(values if self._party.is_leader else np.zeros_like(values))

    def load(self, weights: Secret) -> Step[Secret]:
        return self._products.load(self._whole(weights))

    def weigh(self, x: Secret, loaded: Sequence[Secret], product: Bilinear) -> Step[list[Secret]]:
        prepared = yield from self.prepare(x)
        return [self._products.weigh(prepared, weights, product) for weights in loaded]

    def prepare(self, x: Secret) -> Step[Secret]:
        return self._products.prepare(self._whole(x))

    def multiply_prepared(self, x: Secret, y: Secret, product: Bilinear = np.multiply) -> Step[Secret]:
        return local(self._products.weigh(x, self._products.as_loaded(y), product))

    def keep(self, signs: Secret, prepared: Secret) -> Step[Secret]:
        return local(self._products.keep(signs, prepared))

    def multiply(self, x: Secret, y: Secret, product: Bilinear = np.multiply) -> Step[Secret]:
        """x·y = (x + r)·y − r·(y + b) + r·b, with the last term dealt (Beaver, CRYPTO 1991)."""
        party, right = self._party, self._whole(y)
        (left, mask), (opened, _) = yield from together(*map(party.open_with_mask, (self._whole(x), right)))
        cross = product(mask, opened)
        dealt = party.deal(lambda: cross, cross.size)
        if party.is_dealer:
            return Secret(nothing(*cross.shape))
        return Secret(product(left, right) - cross + dealt.reshape(cross.shape))

    def truncate(self, x: Secret, shift: int, bits: int) -> Step[Secret]:
        """Dalskov, Escudero and Keller, "Secure Evaluation of Quantized Neural Networks", PETS 2020.

        y = x + 2^bits has a zero top bit modulo 2^(bits + 2), so y + r wraps exactly when the top bit of
        r is set and that of the sum is not. Dropping the borrow from the low bits rounds up or down.
        """
        party, width, share = self._party, bits + 2 - shift, self._roundable(x, bits)
        opened = yield from party.open_masked(share + (1 << bits) if party.is_leader else share, bits + 2)
        material = truncation_material(opened, shift, width) if party.is_dealer else (opened, opened)
        high = party.deal(lambda: material[0], share.size)
        top = party.deal(lambda: material[1], share.size, _bits_above(width))
        if party.is_dealer:
            return Secret(nothing(*x.shape))
        return Secret(truncated(opened, shift, width, party.is_leader, high, top))

    def nonnegative(self, x: Secret, bits: int) -> Step[Secret]:
        _, flipped = yield from self._open_with_signs(x.parts[0], 0, bits + 1)
        return self._to_integers(flipped, x.shape)

    def within(self, x: Secret, limit: int) -> Step[Secret]:
        """With c = x + r, |x| ≤ limit when r lies in (c − limit − 1, c + limit], an arc of the ring."""
        party = self._party
        opened = yield from party.open_masked(x.parts[0], 64)
        ends = (opened, opened) if party.is_dealer else (opened - (limit + 1), opened + limit)
        past = yield from mask_exceeds(party, np.hstack([to_planes(end, 0, 64) for end in ends]))
        inside = past[: past.size // 2] ^ past[past.size // 2 :]
        if party.is_leader:
            arc_wraps = ends[0].view(np.uint64) > ends[1].view(np.uint64)
            inside ^= to_planes(arc_wraps.astype(np.int64), 0, 1)[0]
        flipped, _ = yield from party.open_with_mask(inside, BITS)
        return self._to_integers(flipped, x.shape)

    def rectify(self, x: Secret, shift: int, bits: int) -> Step[Secret]:
        """One opening gives both t = truncate(x) and its sign, and the sign's own opening selects.

        The low `shift` bits are never compared. No offset is needed, as t matters only where t ≥ 0.
        """
        return (yield from self._rectify(x, shift, bits))[0]

    def rectify_signed(self, x: Secret, shift: int, bits: int) -> Step[tuple[Secret, Secret]]:
        result, flipped, flips = yield from self._rectify(x, shift, bits)
        # A copy, so that the rest of what was dealt can be freed.
        return result, _signs(flipped, flips.copy(), x.shape)

    def larger(self, x: Secret, y: Secret, shift: int, bits: int) -> Step[Secret]:
        return (yield from self._larger(x, y, shift, bits, bits + 1 - shift))[0]

    def larger_signed(self, x: Secret, y: Secret, shift: int, bits: int) -> Step[tuple[Secret, Secret]]:
        result, flipped, flips = yield from self._larger(x, y, shift, bits, 64)
        return result, _signs(flipped, flips, x.shape)

    def rectify_larger(self, x: Secret, y: Secret, shift: int, bits: int) -> Step[Secret]:
        """For few values, in the rounds of one comparison: x − y, x and y are compared at once.

        Each of x and y is kept if two signs say so. For each of the four ways in which the dealer may have flipped
        those two, it deals what a truncation needs if it did, and zeros if not. The servers take the way that keeps.
        """
        party, width, count = self._party, bits + 1 - shift, prod(x.shape)
        if count > FEW_PAIRS:
            return (yield from super().rectify_larger(x, y, shift, bits))
        opened = yield from party.open_masked(np.array([*x.parts, *y.parts]), bits + 1)
        flipped = yield from self._flip_signs(with_differences(opened, shift), 0, width)
        material = pair_material(opened, shift, width, flipped) if party.is_dealer else (opened, opened)
        wide = party.deal(lambda: material[0], 4 * WAYS * count)
        narrow = party.deal(lambda: material[1], 2 * WAYS * count, _bits_above(width))
        if party.is_dealer:
            return Secret(nothing(*x.shape))
        return Secret(rectified_pair(opened, shift, width, flipped, wide, narrow))

    def _rectify(self, x: Secret, shift: int, bits: int) -> Step[tuple[Secret, Ring, Ring]]:
        """The result, the plane that `_flip_signs` gave, and what was dealt of u."""
        party, width, count = self._party, bits + 2 - shift, x.parts[0].size
        opened, flipped = yield from self._open_with_signs(self._roundable(x, bits), shift, width)
        material = rectifying_material(opened, shift, width, flipped) if party.is_dealer else (opened, opened)
        wide = party.deal(lambda: material[0], 3 * count)
        narrow = party.deal(lambda: material[1], 2 * count, _bits_above(width))
        if party.is_dealer:
            return Secret(nothing(*x.shape)), flipped, wide[:count]
        return (
            Secret(rectified(opened, shift, width, party.is_leader, flipped, wide, narrow)),
            flipped,
            wide[:count],
        )

    def _larger(
        self, x: Secret, y: Secret, shift: int, bits: int, flip_width: int
    ) -> Step[tuple[Secret, Ring, Ring]]:
        """As `_rectify`. Later steps open only bits + 1 bits, so the shares are that narrow and may wrap."""
        party, width, (second,) = self._party, bits + 1 - shift, y.parts
        opened, flipped = yield from self._open_with_signs(x.parts[0] - second, shift, width)
        material = larger_material(opened, shift, flipped, second) if party.is_dealer else (opened,) * 3
        flips = party.deal(lambda: material[0], second.size, flip_width)
        signed = party.deal(lambda: material[1], second.size, width)
        if party.is_dealer:
            return Secret(material[2]), flipped, flips
        return (
            Secret(larger_share(opened, shift, party.is_leader, flipped, flips, signed, second)),
            flipped,
            flips,
        )

    def _open_with_signs(self, share: Ring, low: int, width: int) -> Step[tuple[Ring, Ring]]:
        opened = yield from self._party.open_masked(share, low + width)
        return opened, (yield from self._flip_signs(opened, low, width))

    def _flip_signs(self, opened: Ring, low: int, width: int) -> Step[Ring]:
        """A plane of the signs ¬top(C − R) = d ⊕ u: d at a server, and u at the dealer.

        C and R are the `width` bits above `low` of c = x + r and of r, and top(C − R) = top(C) ⊕ top(R) ⊕ the borrow
        from below. The dealer keeps top(R) as its summand.
        """
        party = self._party
        planes = to_planes(opened, low, width)
        signs = yield from mask_exceeds(party, planes[:-1])
        if party.is_dealer:
            signs = planes[-1]
        elif party.is_leader:
            signs ^= ~planes[-1]
        return (yield from party.open_with_mask(signs, BITS))[0]

    def _to_integers(self, flipped: Ring, shape: Shape) -> Secret:
        """With additive shares of u, d ⊕ u = d + (1 − 2d)·u."""
        bits = from_plane(flipped, prod(shape))
        flips = self._party.deal(lambda: bits, bits.size)
        if self._party.is_dealer:
            return Secret(nothing(*shape))
        return Secret(np.where(bits, self._party.is_leader - flips, flips).reshape(shape))

    def _roundable(self, x: Secret, bits: int) -> Ring:
        return self._whole(x) if bits > MAX_PRODUCT_BITS else x.parts[0]

    def _whole(self, x: Secret) -> Ring:
        (share,) = x.parts
        if self._party.is_dealer and any(share.strides) and share.any():
            raise ValueError(f"a product must be truncated first, with at most {MAX_PRODUCT_BITS} bits")
        return share


def _signs(flipped: Ring, flips: Ring, shape: Shape) -> Secret:
    """A server keeps d and its share of u; the dealer keeps u and the leader's share."""
    return Secret(from_plane(flipped, flips.size), flips).reshape(*shape)


def _bits_above(width: int) -> int:
    """The bits of a share that survive multiplication by 2^width."""
    return max(1, 64 - width)
