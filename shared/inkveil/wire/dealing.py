"""What the compute servers and the dealer say to each other. None of it depends on a secret."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from cachetools import LRUCache
from pydantic import Field, NonNegativeInt

from inkveil.errors import Conflict
from inkveil.mpc.protocol import Protocol
from inkveil.mpc.randomness import Stream
from inkveil.wire.cluster import Key, Message
from inkveil.wire.jobs import AnyJob, Weights
from inkveil.wire.operations import Digest
from inkveil.wire.protocols import PROTOCOLS, ProtocolName

LOADED_VALUES = 5 << 26
"""How many masked values a party keeps in memory: the largest gallery, and models beside it."""


class Grant(Message):
    """A new epoch, and the key that the dealer shares with one server for as long as it lasts."""

    epoch: Digest
    key: Key | None = Field(None, repr=False)
    """Without a dealer the leader grants epochs, and the servers make their keys together."""


class Order(Message):
    """The leader asks for the corrections of one job."""

    epoch: Digest
    ticket: NonNegativeInt
    job: AnyJob


def implementation(protocol: ProtocolName) -> Callable[..., Protocol]:
    """Imported only when it is used, since `crypten` needs torch."""
    module = import_module(f"inkveil.mpc.{protocol}.protocol")
    found: Callable[..., Protocol] = getattr(module, PROTOCOLS[protocol].class_name)
    return found


def job_stream(key: bytes, ticket: int) -> Stream:
    return Stream(key, f"ticket {ticket}")


def weight_stream(key: bytes, weights: Weights) -> Stream:
    return Stream(key, f"weights {weights.id.hex()}")


class LoadedWeights:
    """What one party has masked in this epoch; the least recently used go first."""

    def __init__(self) -> None:
        self._held: LRUCache[bytes, tuple[Weights, Any]] = LRUCache(
            LOADED_VALUES, lambda held: max(held[0].size, held[0].held)
        )

    def get(self, weights: Weights) -> Any | None:
        held = self._held.get(weights.place)
        return held[1] if held and held[0].id == weights.id else None

    def put(self, weights: Weights, loaded: Any) -> None:
        self._held[weights.place] = weights, loaded

    def drop(self, place: bytes) -> None:
        self._held.pop(place, None)


class SpentTickets:
    """A ticket names a stream of masks, so each party uses it once at most, whatever it is told."""

    MAX_JUMP = 1 << 20

    def __init__(self) -> None:
        self._bits = bytearray()

    def spend(self, ticket: int) -> None:
        byte, bit = divmod(ticket, 8)
        if byte > len(self._bits) + self.MAX_JUMP:
            raise Conflict("bad_ticket", "the ticket is far ahead of any that was issued")
        self._bits += bytes(max(0, byte + 1 - len(self._bits)))
        if self._bits[byte] >> bit & 1:
            raise Conflict("bad_ticket", "this randomness has been used")
        self._bits[byte] |= 1 << bit
