"""This server's side of the dealer's randomness, for one epoch.

The leader numbers each pass with a ticket, orders its corrections and tells its peers the number.
They need nothing else: their shares come from their key and the ticket.
"""

import asyncio
from collections.abc import Callable
from itertools import count
from typing import TypeVar

from inkveil.mpc.additive.party import LEADER, Server
from inkveil.mpc.additive.protocol import Additive
from inkveil.mpc.protocol import Protocol
from inkveil.mpc.steps import Step
from inkveil.wire.dealing import HEAVY_EFFORT, Grant, Order, SpentTickets, pass_stream, weight_stream
from inkveil.wire.link import Channel, Kind, Link
from inkveil.wire.parts import bytes_to_words
from inkveil_services.compute.catalogue import Entry
from inkveil_services.compute.conversation import Conversation

T = TypeVar("T")

LIGHT_PASSES = 16
HEAVY_PASSES = 2
STOCKED_PASSES = 8


class Material:
    def __init__(self, index: int, parties: int, grant: Grant, dealer: Link) -> None:
        self._index, self._parties, self._grant, self._dealer = index, parties, grant, dealer
        self._is_leader = index == LEADER
        self._tickets, self._spent = count(), SpentTickets()
        self._stock: dict[tuple[bytes, int], tuple[int, Channel]] = {}
        self._light, self._heavy = asyncio.Semaphore(LIGHT_PASSES), asyncio.Semaphore(HEAVY_PASSES)
        self._reserved: dict[int, Channel] = {}

    def for_weights(self, model_id: bytes) -> Protocol:
        return Additive(Server(self._index, self._parties, weight_stream(self._grant.key, model_id)))

    def reserve(self, entry: Entry, rows: int) -> int:
        """At the leader, the ticket of a pass: one made ahead if there is one."""
        if stocked := self._stock.pop((entry.row.id, rows), None):
            self._reserved[stocked[0]] = stocked[1]
            return stocked[0]
        return next(self._tickets)

    def release(self, tickets: list[int]) -> None:
        for ticket in tickets:
            if channel := self._reserved.pop(ticket, None):
                channel.close()

    def restock(self, entry: Entry, rows: int) -> None:
        """Have a light pass made ahead, on the guess that the next request is like the last."""
        if (
            self._is_leader
            and rows * entry.program.effort <= HEAVY_EFFORT
            and (entry.row.id, rows) not in self._stock
        ):
            ticket = next(self._tickets)
            self._stock[entry.row.id, rows] = ticket, self._order(ticket, entry, rows)
            if len(self._stock) > STOCKED_PASSES:
                self._stock.pop(next(iter(self._stock)))[1].close()

    async def run(
        self,
        conversation: Conversation,
        ticket: int,
        entry: Entry,
        rows: int,
        start: Callable[[Protocol], Step[T]],
    ) -> T:
        self._spent.spend(ticket)
        party = Server(self._index, self._parties, pass_stream(self._grant.key, ticket))
        effort = rows * entry.program.effort
        if not self._is_leader:
            return await conversation.drive(start(Additive(party)), effort)
        # Only the leader queues: servers that each chose whom to serve first could wait on each other for ever.
        async with self._heavy if effort > HEAVY_EFFORT else self._light:
            with self._reserved.pop(ticket, None) or self._order(ticket, entry, rows) as channel:

                async def take_corrections() -> None:
                    payload = (await channel.receive(Kind.WORDS)).payload
                    party.supply(bytes_to_words(payload, len(payload) // 8))

                result = await conversation.drive(start(Additive(party)), effort, take_corrections)
                conversation.dealer_bytes += channel.sent + channel.received
                return result

    def close(self) -> None:
        while self._stock:
            self._stock.popitem()[1][1].close()

    def _order(self, ticket: int, entry: Entry, rows: int) -> Channel:
        epoch = self._grant.epoch
        channel = self._dealer.open(epoch[:24] + ticket.to_bytes(8))
        order = Order(epoch=epoch, ticket=ticket, model_id=entry.row.id, program=entry.row.program, rows=rows)
        channel.send(Kind.ORDER, order.encode())
        return channel
