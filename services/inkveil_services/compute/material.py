"""Agreeing on jobs and running them, for one epoch."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

from pydantic import NonNegativeInt

from inkveil.errors import Unavailable, aborted
from inkveil.mpc.protocol import Protocol
from inkveil.mpc.sharing import LEADER, Share
from inkveil.mpc.steps import Step
from inkveil.wire.cluster import Message
from inkveil.wire.dealing import LoadedWeights
from inkveil.wire.envelope import digest
from inkveil.wire.jobs import AnyJob
from inkveil.wire.operations import Digest, Nonce, new_nonce
from inkveil.wire.pacing import HEAVY_EFFORT, Pace
from inkveil_services.compute.conversation import Conversation
from inkveil_services.compute.seat import Seat
from inkveil_services.compute.supplies import Supply, Ticket

Fetch = Callable[[int], Awaitable[Share]]
"""Gives this server's share of a job's n-th weights."""

LIGHT_JOBS = 16
HEAVY_JOBS = 2


class Readiness(Message):
    plan: Digest
    nonce: Nonce
    missing: list[NonNegativeInt]
    tickets: list[int]
    """From the leader. It gives none for jobs that are to wait for a batch."""


class Label(Message):
    text: str


class Prepared(NamedTuple):
    jobs: Sequence[AnyJob]
    tickets: list[Ticket]
    loaded: list[Any]


class Material:
    def __init__(self, seat: Seat, supply: Supply) -> None:
        self.loaded, self.overhead = LoadedWeights(), seat.cluster.overhead
        self._supply, self._is_leader, self._is_wary = supply, seat.index == LEADER, seat.cheaters > 0
        self._light, self._heavy = asyncio.Semaphore(LIGHT_JOBS), asyncio.Semaphore(HEAVY_JOBS)
        if seat.cluster.protocol == "crypten":
            self._light = self._heavy = asyncio.Semaphore(1)

    async def prepare(
        self,
        conversation: Conversation,
        jobs: Sequence[AnyJob],
        fetch: Fetch | None = None,
        public: bytes = b"",
        hold_back: bool = False,
    ) -> Prepared:
        """Agree on the jobs, on any other `public` input and on tickets, and mask what weights anyone lacks.

        The jobs all have the weights of the first. If the leader holds them back, no server gets tickets.
        """
        weights = jobs[0].weights()
        loaded = [self.loaded.get(entry) for entry in weights]
        gives_tickets = self._is_leader and not hold_back
        own = Readiness(
            plan=digest(
                "plan", public, str(len(jobs)).encode(), *(job.encode() for job in dict.fromkeys(jobs))
            ),
            nonce=new_nonce(),
            missing=[number for number, held in enumerate(loaded) if held is None],
            tickets=[self._supply.reserve(conversation, job) for job in jobs] if gives_tickets else [],
        )
        everyone = await conversation.meet(own)
        if any(server.plan != own.plan for server in everyone):
            raise Unavailable(
                "servers_disagree", "the compute servers were not all asked for the same computation"
            )
        if not (numbers := everyone[LEADER].tickets):
            return Prepared(jobs, [], [])
        missing = sorted({number for server in everyone for number in server.missing})
        if len(numbers) != len(jobs) or max(missing, default=-1) >= len(weights):
            raise aborted("a server spoke of jobs or weights that this request does not have")
        label = Label(text=digest("label", own.plan, *(server.nonce for server in everyone)).hex())
        if self._is_wary and any(theirs != label for theirs in await conversation.exchange(label)):
            raise aborted("the servers were not all told the same nonces")
        for number in missing:
            assert fetch is not None
            entry = weights[number]
            step = entry.load(
                self._supply.loader(entry, f"{label.text} weights {number}"), await fetch(number)
            )
            loaded[number] = await conversation.drive(step, Pace(entry.size))
            self.loaded.put(entry, loaded[number])
        return Prepared(
            jobs, [Ticket(number, f"{label.text} job {i}") for i, number in enumerate(numbers)], loaded
        )

    async def preload(self, conversation: Conversation, job: AnyJob, fetch: Fetch) -> None:
        """Mask a job's weights ahead of the first request for it, and have that made ahead too."""
        await self.prepare(conversation, [job], fetch)
        conversation.when_idle = lambda: self._supply.restock(job)

    async def run[T](
        self,
        conversation: Conversation,
        prepared: Prepared,
        start: Callable[[Protocol], Step[T]],
        number: int = 0,
    ) -> T:
        if not prepared.tickets:
            raise aborted("the leader held back a job that cannot be batched")
        job = prepared.jobs[number]
        conversation.when_idle = lambda: self._supply.restock(job)
        async with AsyncExitStack() as stack:
            # Only the leader queues: servers that each chose whom to serve first could wait on each other for ever.
            if self._is_leader:
                with conversation.queueing():
                    await stack.enter_async_context(
                        self._heavy if job.effort * self.overhead > HEAVY_EFFORT else self._light
                    )
            return await self._supply.run(conversation, job, prepared.tickets[number], start)
