"""Products of secrets that are masked once, and then used any number of times.

Unlike in a Beaver triple a mask is used again, which is safe because it only ever hides the same values. The
product of the masks is not dealt: the dealer keeps it as its summand, which the next opening folds into its mask.
"""

from abc import ABC, abstractmethod

import numpy as np

from inkveil.mpc.additive.party import Party
from inkveil.mpc.kernels.selection import kept
from inkveil.mpc.protocol import Bilinear
from inkveil.mpc.ring import Ring, nothing
from inkveil.mpc.secret import Secret
from inkveil.mpc.steps import Step


class Products(ABC):
    """The dealer's part of a prepared or loaded secret is its mask, and the first of a server's is masked."""

    def __init__(self, party: Party) -> None:
        self._party = party

    @abstractmethod
    def prepare(self, share: Ring) -> Step[Secret]: ...

    def load(self, share: Ring) -> Step[Secret]:
        return self.as_loaded((yield from self.prepare(share)))

    def as_loaded(self, prepared: Secret) -> Secret:
        return prepared

    @abstractmethod
    def weigh(self, prepared: Secret, loaded: Secret, product: Bilinear) -> Secret: ...

    def keep(self, signs: Secret, prepared: Secret) -> Secret:
        """(d ⊕ u)·x is u·x or x − u·x. Each server multiplies its share of u by its masked x; the excess is dealt."""
        party, masked = self._party, prepared.parts[0]
        dealt = party.deal(lambda: self._times_mask(*signs.parts) * masked, masked.size)
        if party.is_dealer:
            return Secret(nothing(*masked.shape))
        return Secret(kept(*signs.parts, masked, dealt, self._share(prepared)))

    @abstractmethod
    def _times_mask(self, values: Ring, leaders_share: Ring) -> Ring:
        """At the dealer, how often the mask comes in if each server multiplies its share by a masked secret."""

    @abstractmethod
    def _share(self, prepared: Secret) -> Ring:
        """A server's additive share."""


class ManyServers(Products):
    """x·w = (x + r)·w − r·(w + b) + r·b (Beaver, CRYPTO 1991), which is two products for each server."""

    def prepare(self, share: Ring) -> Step[Secret]:
        """A server keeps the open x + r, and its share of r."""
        opened, mask = yield from self._party.open_with_mask(share)
        return Secret(opened) if self._party.is_dealer else Secret(opened, mask)

    def as_loaded(self, prepared: Secret) -> Secret:
        return prepared if self._party.is_dealer else Secret(prepared.parts[0], self._share(prepared))

    def weigh(self, prepared: Secret, loaded: Secret, product: Bilinear) -> Secret:
        if self._party.is_dealer:
            return Secret(-product(*prepared.parts, *loaded.parts))
        (opened, mask), (opened_weights, weights) = prepared.parts, loaded.parts
        return Secret(product(opened, weights) - product(mask, opened_weights))

    def _times_mask(self, values: Ring, leaders_share: Ring) -> Ring:
        return values

    def _share(self, prepared: Secret) -> Ring:
        opened, mask = prepared.parts
        return opened - mask if self._party.is_leader else -mask


class TwoServers(Products):
    """2·x·w = (x + r)(w + b) + (x − r)(w − b) − 2·r·b, which is one product for each party.

    These are Shamir's shares (CACM 1979) on the line x + r·t, at t = 1, −1 and ∞. As 1 and −1 are units, each
    server's is uniform. Modulo 2^64 halving the result costs its top bit.
    """

    def prepare(self, share: Ring) -> Step[Secret]:
        return Secret((yield from self._party.open_apart(share)))

    def weigh(self, prepared: Secret, loaded: Secret, product: Bilinear) -> Secret:
        own = product(*prepared.parts, *loaded.parts)
        return Secret(own if self._party.is_dealer else self._halve(own, own))

    def _times_mask(self, values: Ring, leaders_share: Ring) -> Ring:
        return leaders_share - (values - leaders_share)

    def _share(self, prepared: Secret) -> Ring:
        return self._halve(*prepared.parts)

    def _halve(self, term: Ring, out: Ring | None = None) -> Ring:
        """The two servers' terms have an even sum, so one rounds down as often as the other rounds up."""
        if not self._party.is_leader:
            term = out = np.add(term, 1, out=out)
        half: Ring = np.right_shift(term, 1, out=out)
        return half
