"""Running jobs on the dealer's randomness, for one epoch.

The leader numbers each job with a ticket, orders its corrections and tells its peers the number.
They need nothing else: their shares come from their key and the ticket.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from itertools import count
from typing import Any, NamedTuple, TypeVar

from inkveil.errors import Unavailable
from inkveil.mpc.additive.party import LEADER, Server
from inkveil.mpc.additive.protocol import Additive
from inkveil.mpc.protocol import Protocol
from inkveil.mpc.ring import Ring
from inkveil.mpc.steps import Step
from inkveil.wire.cluster import Message
from inkveil.wire.dealing import (
    HEAVY_EFFORT,
    Grant,
    LoadedWeights,
    Order,
    SpentTickets,
    job_stream,
    weight_stream,
)
from inkveil.wire.envelope import digest
from inkveil.wire.jobs import AnyJob, Weights
from inkveil.wire.link import Channel, Kind, Link
from inkveil.wire.operations import Digest
from inkveil.wire.parts import bytes_to_words
from inkveil_services.compute.conversation import Conversation

T = TypeVar("T")
Fetch = Callable[[int], Awaitable[Ring]]
"""Gives this server's share of a job's n-th weights."""

LIGHT_JOBS = 16
HEAVY_JOBS = 2
STOCKED_EFFORT = 1_500_000
STOCKED_JOBS = 16


class Readiness(Message):
    plan: Digest
    missing: list[int]
    tickets: list[int]


class Prepared(NamedTuple):
    jobs: Sequence[AnyJob]
    tickets: list[int]
    loaded: list[Any]


class Material:
    def __init__(self, index: int, parties: int, grant: Grant, dealer: Link) -> None:
        self.loaded = LoadedWeights()
        self._index, self._parties, self._grant, self._dealer = index, parties, grant, dealer
        self._is_leader = index == LEADER
        self._tickets, self._spent = count(), SpentTickets()
        self._stock: dict[AnyJob, int] = {}
        self._ordered: dict[int, Channel] = {}
        self._light, self._heavy = asyncio.Semaphore(LIGHT_JOBS), asyncio.Semaphore(HEAVY_JOBS)

    async def prepare(
        self,
        conversation: Conversation,
        jobs: Sequence[AnyJob],
        fetch: Fetch | None = None,
        public: bytes = b"",
    ) -> Prepared:
        """Agree on the jobs, on any other `public` input and on tickets, and mask what weights anyone lacks.

        The jobs all have the weights of the first.
        """
        weights = jobs[0].weights() if jobs else []
        loaded = [self.loaded.get(entry) for entry in weights]
        tickets = [self._reserve(job) for job in jobs] if self._is_leader else []
        for ticket in tickets:
            conversation.cleanup.callback(self._release, ticket)
        plan = digest("plan", public, *(job.encode() for job in dict.fromkeys(jobs)))
        missing = [number for number, held in enumerate(loaded) if held is None]
        everyone = await conversation.meet(Readiness(plan=plan, missing=missing, tickets=tickets))
        if any(server.plan != plan for server in everyone):
            raise Unavailable(
                "servers_disagree", "the compute servers were not all asked for the same computation"
            )
        for number in sorted({number for server in everyone for number in server.missing}):
            assert fetch is not None
            loaded[number] = await self._load(conversation, weights[number], await fetch(number))
        return Prepared(jobs, everyone[LEADER].tickets, loaded)

    async def preload(self, conversation: Conversation, job: AnyJob, fetch: Fetch) -> None:
        """Mask a job's weights ahead of the first request for it, and have that made ahead too."""
        await self.prepare(conversation, [job], fetch)
        conversation.when_idle = lambda: self.restock(job)

    async def run(
        self,
        conversation: Conversation,
        prepared: Prepared,
        start: Callable[[Protocol], Step[T]],
        number: int = 0,
    ) -> T:
        job, ticket = prepared.jobs[number], prepared.tickets[number]
        self._spent.spend(ticket)
        party = Server(self._index, self._parties, job_stream(self._grant.key, ticket))
        if not self._is_leader:
            return await conversation.drive(start(Additive(party)), job.effort)
        conversation.when_idle = lambda: self.restock(job)
        # Only the leader queues: servers that each chose whom to serve first could wait on each other for ever.
        async with self._heavy if job.effort > HEAVY_EFFORT else self._light:
            channel = self._ordered.get(ticket) or self._order(ticket, job)

            async def take_corrections() -> None:
                payload = (await channel.receive(Kind.WORDS)).payload
                party.supply(bytes_to_words(payload, len(payload) // 8))

            result = await conversation.drive(start(Additive(party)), job.effort, take_corrections)
            conversation.dealer_bytes += channel.sent + channel.received
            return result

    def restock(self, job: AnyJob) -> None:
        """Have a job made ahead, on the guess that the next request is like the last."""
        if self._is_leader and job.effort <= STOCKED_EFFORT and job not in self._stock:
            self._stock[job] = next(self._tickets)
            self._order(self._stock[job], job)
            while (
                len(self._stock) > STOCKED_JOBS or sum(held.effort for held in self._stock) > STOCKED_EFFORT
            ):
                self._release(self._stock.pop(next(iter(self._stock))))

    def close(self) -> None:
        while self._stock:
            self._release(self._stock.popitem()[1])

    async def _load(self, conversation: Conversation, weights: Weights, share: Ring) -> Any:
        """Loading twice in an epoch opens the same value under the same mask, and so tells nothing new."""
        party = Server(self._index, self._parties, weight_stream(self._grant.key, weights))
        loaded = await conversation.drive(weights.load(Additive(party), share), weights.size)
        self.loaded.put(weights, loaded)
        return loaded

    def _reserve(self, job: AnyJob) -> int:
        return self._stock.pop(job) if job in self._stock else next(self._tickets)

    def _release(self, ticket: int) -> None:
        if channel := self._ordered.pop(ticket, None):
            channel.close()

    def _order(self, ticket: int, job: AnyJob) -> Channel:
        epoch = self._grant.epoch
        channel = self._ordered[ticket] = self._dealer.open(epoch[:24] + ticket.to_bytes(8))
        channel.send(Kind.ORDER, Order(epoch=epoch, ticket=ticket, job=job).encode())
        return channel
