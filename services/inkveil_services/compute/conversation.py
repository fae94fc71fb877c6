"""One computation's rounds between the compute servers, counted as they happen."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import cache
from types import TracebackType
from typing import Any, Generic, Self, TypeVar, cast

from inkveil.errors import Unavailable, epoch_changed
from inkveil.mpc.ring import Ring
from inkveil.mpc.steps import Finished, Round, Step
from inkveil.wire.cluster import Message
from inkveil.wire.dealing import work
from inkveil.wire.link import Frame, Kind, Link
from inkveil.wire.mesh import as_problem
from inkveil.wire.operations import Digest
from inkveil.wire.parts import bytes_to_words, words_to_bytes

T = TypeVar("T")
N = TypeVar("N", bound=Message)

MEETING_SECONDS = 10


class Note(Message, Generic[N]):
    epoch: Digest
    content: N


@cache
def _note_of(kind: type[Message]) -> type[Note[Any]]:
    return cast(type[Note[Any]], Note.__class_getitem__(kind))


class Signal(Message):
    """Says only that its sender has got this far."""


class Conversation:
    """Its channel is named by the request's digest, so servers that got different requests never meet."""

    def __init__(self, index: int, peers: dict[int, Link], epoch: bytes, name: bytes) -> None:
        self.rounds = 0
        self.dealer_bytes = 0
        self.cleanup = ExitStack()
        self.when_idle: Callable[[], None] = lambda: None
        self._index, self._epoch = index, epoch
        self._channels = {peer: link.open(name) for peer, link in peers.items()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.cleanup.close()
        for channel in self._channels.values():
            channel.close()
            if error:
                channel.link.abort(channel.name, as_problem(error))

    @property
    def bytes(self) -> int:
        return self.dealer_bytes + sum(channel.sent for channel in self._channels.values())

    async def meet(self, content: N) -> list[N]:
        """The first `exchange`, in which a peer may turn out never to have got the request."""
        try:
            async with asyncio.timeout(MEETING_SECONDS):
                return await self.exchange(content)
        except TimeoutError:
            raise Unavailable(
                "servers_disagree", "the compute servers did not all get this request"
            ) from None

    async def exchange(self, content: N) -> list[N]:
        """Tell every peer something public, and return what each server said, in their order."""
        kind = _note_of(type(content))
        own = kind(epoch=self._epoch, content=content).encode()
        for channel in self._channels.values():
            channel.send(Kind.NOTE, own, depth=self.rounds + 1)
        said = {self._index: content}
        for peer in self._channels:
            note = kind.model_validate_json((await self._receive(peer, Kind.NOTE)).payload.tobytes())
            if note.epoch != self._epoch:
                raise epoch_changed()
            said[peer] = note.content
        return [said[index] for index in sorted(said)]

    async def swap(self, offers: dict[int, Ring]) -> dict[int, Ring]:
        """Send each peer its own words, and get as many back from it."""
        turn = Round(list(offers.items()), [(peer, words.size) for peer, words in offers.items()])
        return dict(zip(offers, await self._round(turn), strict=True))

    async def drive(
        self, step: Step[T], effort: int, before: Callable[[], Awaitable[None]] | None = None
    ) -> T:
        """Run `step` to its end. `before` is awaited ahead of the work between each two rounds."""
        arrived: list[Ring] | None = None
        while True:
            if before:
                await before()
            turn = await work(step, arrived, effort)
            if isinstance(turn, Finished):
                return cast(T, turn.result)
            arrived = await self._round(turn)

    async def _round(self, turn: Round) -> list[Ring]:
        outgoing: dict[int, list[memoryview]] = defaultdict(list)
        for peer, words in turn.send:
            outgoing[peer].append(words_to_bytes(words))
        for peer, pieces in outgoing.items():
            self._channels[peer].send(Kind.WORDS, *pieces, depth=self.rounds + 1)
        expected: dict[int, int] = defaultdict(int)
        for peer, count in turn.receive:
            expected[peer] += count
        unread = {
            peer: bytes_to_words((await self._receive(peer, Kind.WORDS)).payload, count)
            for peer, count in expected.items()
        }
        arrived = []
        for peer, count in turn.receive:
            arrived.append(unread[peer][:count])
            unread[peer] = unread[peer][count:]
        return arrived

    async def _receive(self, peer: int, kind: Kind) -> Frame:
        frame = await self._channels[peer].receive(kind)
        self.rounds = max(self.rounds, frame.depth)
        return frame
