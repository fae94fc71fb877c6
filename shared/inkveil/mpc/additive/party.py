"""The two things that the protocol is made of: opening a masked value, and dealing one.

A secret is x = x_0 + … + x_(n-1) − x_D. Server i holds x_i. The dealer holds x_D, which is zero except
in a product, and never depends on a secret. Server i and the dealer share a stream of randomness.

The dealer runs the same code as the servers, so they cannot disagree about what is drawn when. Where
the servers open c = x + r, the dealer gets r; where they take shares of f(r), it computes f(r).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from math import prod

import numpy as np

from inkveil.mpc.kernels.groups import INTEGERS, Group
from inkveil.mpc.kernels.packing import pack, packed_size, unpack
from inkveil.mpc.randomness import Stream
from inkveil.mpc.ring import Ring, Shape
from inkveil.mpc.sharing import LEADER
from inkveil.mpc.steps import Round, Step


class Party(ABC):
    """Where a method takes a `width` below 64, it works modulo 2^width, and the group is the integers."""

    is_dealer = False
    is_leader = False

    def __init__(self, index: int, parties: int, streams: Sequence[Stream]) -> None:
        self.index = index
        """Servers count from 0, and the dealer comes after them."""
        self.parties = parties
        """The number of servers."""
        self._streams = streams

    def mask(self, shape: Shape, group: Group = INTEGERS) -> Ring:
        """Fresh uniform words: at a server its share of them, at the dealer the words themselves."""
        count = prod(shape)
        return _total([stream.draw(count) for stream in self._streams], count, 64, group).reshape(shape)

    def open_with_mask(self, share: Ring, group: Group = INTEGERS) -> Step[tuple[Ring, Ring]]:
        """Open a secret plus a fresh `mask`, and give that too."""
        mask = self.mask(share.shape, group)
        return (yield from self.open(group.add(share, mask, order="C"), group)), mask

    def open_masked(self, share: Ring, width: int) -> Step[Ring]:
        """x + r at a server and r at the dealer, for a fresh uniform r that includes the dealer's summand."""
        own, *others = (stream.draw(packed_size(share.size, width)) for stream in self._streams)
        opened = yield from self._open([pack(share, width, own), *others], share.size, width, INTEGERS)
        return opened.reshape(share.shape)

    def open(self, share: Ring, group: Group = INTEGERS) -> Step[Ring]:
        """The sum of the servers' shares. The dealer takes no part, and gets its own share back."""
        return (yield from self._open([share.ravel()], share.size, 64, group)).reshape(share.shape)

    @abstractmethod
    def open_apart(self, share: Ring) -> Step[Ring]:
        """Of two servers, the leader gets x + r and the other x − r. The dealer, whose summand must be 0, gets r."""

    @abstractmethod
    def _open(self, terms: list[Ring], count: int, width: int, group: Group) -> Step[Ring]:
        """The sum of every server's one packed term, or of the dealer's terms."""

    @abstractmethod
    def deal(self, make: Callable[[], Ring], count: int, width: int = 64, group: Group = INTEGERS) -> Ring:
        """Flat shares of the `count` words that the dealer gets from `make`.

        At the dealer it is the leader's share, packed.
        """


class Server(Party):
    def __init__(self, index: int, parties: int, stream: Stream) -> None:
        super().__init__(index, parties, [stream])
        self.is_leader = index == LEADER
        self._others = [party for party in range(parties) if party != index]
        self._corrections = np.empty(0, np.int64)

    def supply(self, corrections: Ring) -> None:
        """Give the leader what the dealer made from here to some later round."""
        if self._corrections.size:
            raise ValueError("the dealer sent more than this computation uses")
        self._corrections = corrections

    def open_apart(self, share: Ring) -> Step[Ring]:
        other, kept = 1 - self.index, self.mask(share.shape)
        sent = np.subtract(share, kept, order="C")
        kept += share
        (theirs,) = yield Round([(other, sent)], [(other, sent.size)])
        kept += theirs.reshape(kept.shape)
        return kept

    def _open(self, terms: list[Ring], count: int, width: int, group: Group) -> Step[Ring]:
        (own,) = terms
        if self.parties == 2:
            (theirs,) = yield Round([(1 - self.index, own)], [(1 - self.index, own.size)])
            return _total([own, theirs], count, width, group)
        # Through one server, bytes grow with n − 1 and not with n².
        if self.is_leader:
            arrived = yield Round(receive=[(party, own.size) for party in self._others])
            packed = pack(value := _total([own, *arrived], count, width, group), width)
            yield Round([(party, packed) for party in self._others])
            return value
        yield Round([(LEADER, own)])
        (packed,) = yield Round(receive=[(LEADER, own.size)])
        return unpack(packed, count, width)

    def deal(self, make: Callable[[], Ring], count: int, width: int = 64, group: Group = INTEGERS) -> Ring:
        size = packed_size(count, width)
        if self.is_leader:
            packed, self._corrections = self._corrections[:size], self._corrections[size:]
            return unpack(packed, count, width)
        return _total([self._streams[0].draw(size)], count, width, group)


class Dealer(Party):
    is_dealer = True

    def __init__(self, streams: Sequence[Stream]) -> None:
        super().__init__(len(streams), len(streams), streams)
        self._corrections: list[Ring] = []

    def collect(self) -> list[Ring]:
        """The corrections made since the last call, for the leader's `supply`."""
        corrections, self._corrections = self._corrections, []
        return corrections

    def open_apart(self, share: Ring) -> Step[Ring]:
        mask, others = (stream.draw(share.size) for stream in self._streams)
        mask -= others
        yield Round()
        return mask.reshape(share.shape)

    def _open(self, terms: list[Ring], count: int, width: int, group: Group) -> Step[Ring]:
        yield Round()
        if self.parties > 2:
            yield Round()
        return _total(terms, count, width, group)

    def deal(self, make: Callable[[], Ring], count: int, width: int = 64, group: Group = INTEGERS) -> Ring:
        rest = make().ravel()
        for number, stream in enumerate(self._streams[LEADER + 1 :]):
            share = stream.draw(packed_size(count, width))
            if width == 64:
                rest = group.subtract(rest, share, out=share)
            else:
                rest = pack(unpack(rest, count, width) if number else rest, width, share, subtract=True)
        self._corrections.append(rest)
        return rest


def _total(terms: Sequence[Ring], count: int, width: int, group: Group) -> Ring:
    if width == 64 and len(terms) == 1:
        return terms[0]
    total: Ring = group.add(*terms[:2]) if width == 64 else unpack(terms[0], count, width, *terms[1:2])
    for term in terms[2:]:
        group.add(total, unpack(term, count, width), out=total)
    return total
