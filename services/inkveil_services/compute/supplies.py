"""Where an epoch's randomness comes from: a dealer, or keys that the servers make together."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import NamedTuple

from inkveil.mpc.additive.party import Server
from inkveil.mpc.protocol import Protocol
from inkveil.mpc.randomness import Stream
from inkveil.mpc.sharing import LEADER
from inkveil.mpc.steps import Step
from inkveil.wire.corrections import Receiver
from inkveil.wire.dealing import Grant, Order, SpentTickets, job_stream, weight_stream
from inkveil.wire.jobs import AnyJob, Weights
from inkveil.wire.link import Kind, Link
from inkveil.wire.pacing import Pace
from inkveil_services.compute.agreement import joint_keys
from inkveil_services.compute.conversation import Conversation
from inkveil_services.compute.seat import Seat

STOCKED_EFFORT = 1_500_000
STOCKED_JOBS = 16


class Ticket(NamedTuple):
    """Names one job's randomness."""

    number: int
    """The leader's choice."""
    label: str
    """Has a part from each server."""


class Supply(ABC):
    def __init__(self, seat: Seat) -> None:
        self._seat, self._overhead = seat, seat.cluster.overhead

    async def begin(self, conversation: Conversation) -> None:
        return

    def close(self) -> None:
        return

    def restock(self, job: AnyJob) -> None:
        """Have a job made ahead, on the guess that the next request is like the last."""
        return

    def reserve(self, conversation: Conversation, job: AnyJob) -> int:
        """At the leader, the number of a ticket."""
        return 0

    @abstractmethod
    def loader(self, weights: Weights, label: str) -> Protocol: ...

    @abstractmethod
    async def run[T](
        self, conversation: Conversation, job: AnyJob, ticket: Ticket, start: Callable[[Protocol], Step[T]]
    ) -> T: ...

    def _pace(self, job: AnyJob) -> Pace:
        return Pace(job.effort * self._overhead, job)


class SeededSupply(Supply):
    """The holders of each summand share a key. No server can make another use a label twice."""

    async def begin(self, conversation: Conversation) -> None:
        sharing = self._seat.sharing
        held = sharing.held(self._seat.index)
        keys = await joint_keys(conversation, [set(range(sharing.parties)) - {summand} for summand in held])
        self._keys = dict(zip(held, keys, strict=True))

    def loader(self, weights: Weights, label: str) -> Protocol:
        return self._protocol(label)

    async def run[T](
        self, conversation: Conversation, job: AnyJob, ticket: Ticket, start: Callable[[Protocol], Step[T]]
    ) -> T:
        return await conversation.drive(start(self._protocol(ticket.label)), self._pace(job))

    def _protocol(self, label: str) -> Protocol:
        streams = {summand: Stream(key, label) for summand, key in self._keys.items()}
        return self._seat.protocol(self._seat.index, streams)


class DealerSupply(Supply):
    """The leader orders each job's corrections. Its peers' shares come from their key and the ticket's number."""

    def __init__(self, seat: Seat, grant: Grant, dealer: Link) -> None:
        super().__init__(seat)
        assert grant.key is not None
        self._epoch, self._key, self._dealer = grant.epoch, grant.key, dealer
        self._numbers, self._spent = count(), SpentTickets()
        self._stock: dict[AnyJob, int] = {}
        self._ordered: dict[int, Receiver] = {}

    def close(self) -> None:
        while self._stock:
            self._release(self._stock.popitem()[1])

    def restock(self, job: AnyJob) -> None:
        if (
            self._seat.index == LEADER
            and job.effort * self._overhead <= STOCKED_EFFORT
            and job not in self._stock
        ):
            self._stock[job] = next(self._numbers)
            self._order(self._stock[job], job)
            while (
                len(self._stock) > STOCKED_JOBS
                or sum(held.effort for held in self._stock) * self._overhead > STOCKED_EFFORT
            ):
                self._release(self._stock.pop(next(iter(self._stock))))

    def reserve(self, conversation: Conversation, job: AnyJob) -> int:
        number = self._stock.pop(job) if job in self._stock else next(self._numbers)
        conversation.cleanup.callback(self._release, number)
        return number

    def loader(self, weights: Weights, label: str) -> Protocol:
        """Loading twice in an epoch opens the same value under the same mask, and so tells nothing new."""
        return self._seat.protocol(self._server(weight_stream(self._key, weights)))

    async def run[T](
        self, conversation: Conversation, job: AnyJob, ticket: Ticket, start: Callable[[Protocol], Step[T]]
    ) -> T:
        self._spent.spend(ticket.number)
        party = self._server(job_stream(self._key, ticket.number))
        step = start(self._seat.protocol(party))
        if not party.is_leader:
            return await conversation.drive(step, self._pace(job))
        corrections = self._ordered.get(ticket.number) or self._order(ticket.number, job)
        supply = partial(corrections.begin_round, party)
        result = await conversation.drive(step, self._pace(job), supply)
        with self._ordered.pop(ticket.number).channel as channel:
            conversation.other_bytes += channel.sent + channel.received
        return result

    def _server(self, stream: Stream) -> Server:
        return Server(self._seat.index, self._seat.sharing.parties, stream)

    def _release(self, number: int) -> None:
        if unused := self._ordered.pop(number, None):
            unused.abandon()

    def _order(self, number: int, job: AnyJob) -> Receiver:
        channel = self._dealer.open(self._epoch[:24] + number.to_bytes(8))
        corrections = self._ordered[number] = Receiver(channel)
        channel.send(Kind.ORDER, Order(epoch=self._epoch, ticket=number, job=job).encode())
        return corrections
