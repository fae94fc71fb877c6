"""One computation's rounds between the compute servers, counted as they happen."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import cache
from types import TracebackType
from typing import Any, Self, cast

from pydantic import ValidationError

from inkveil.errors import BadReply, InkveilError, Unavailable, aborted, epoch_changed
from inkveil.mpc.ring import Ring
from inkveil.mpc.steps import Finished, Step
from inkveil.wire.cluster import Message
from inkveil.wire.link import Frame, Kind, Link
from inkveil.wire.mesh import as_problem
from inkveil.wire.operations import Digest
from inkveil.wire.pacing import Pace
from inkveil.wire.parts import bytes_to_words, words_to_bytes

MEETING_SECONDS = 10
MAX_DEPTH = 1 << 31


class Note[N: Message](Message):
    epoch: Digest
    content: N


@cache
def _note_of(kind: type[Message]) -> type[Note[Any]]:
    return cast(type[Note[Any]], Note.__class_getitem__(kind))


@asynccontextmanager
async def deadline(seconds: int) -> AsyncIterator[None]:
    """A peer that keeps its link alive and says nothing must not hold a gallery or a lane for ever."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise Unavailable("timed_out", f"the servers took more than {seconds} seconds") from None


class Signal(Message):
    """Says only that its sender has got this far."""


class Conversation:
    """Its channel is named by the request's digest, so servers that got different requests never meet."""

    def __init__(self, index: int, peers: dict[int, Link], epoch: bytes, name: bytes, is_wary: bool) -> None:
        """A wary server does not repeat a peer's refusal as its own."""
        self.index, self.peers, self.epoch, self.name = index, sorted(peers), epoch, name
        self.rounds = self.other_bytes = 0
        self.queued_seconds = 0.0
        self.cleanup = ExitStack()
        self.when_idle: Callable[[], None] = lambda: None
        self._is_wary = is_wary
        self._channels = {peer: link.open(name) for peer, link in peers.items()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.cleanup.close()
        for channel in self._channels.values():
            channel.close()
            if error:
                is_cancelled = isinstance(error, asyncio.CancelledError)
                channel.link.abort(channel.name, epoch_changed() if is_cancelled else as_problem(error))

    @property
    def bytes(self) -> int:
        return self.other_bytes + sum(channel.sent for channel in self._channels.values())

    def bear(self, batch: Conversation, fraction: float, queued_seconds: float) -> None:
        """Add this request's part of the cost of a batch that it ran in."""
        self.rounds += batch.rounds
        self.other_bytes += round(batch.bytes * fraction)
        self.queued_seconds += queued_seconds + batch.queued_seconds

    @contextmanager
    def queueing(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.queued_seconds += time.perf_counter() - started

    async def meet[N: Message](self, content: N) -> list[N]:
        """The first `exchange`, in which a peer may turn out never to have got the request."""
        heard = await self.confide(dict.fromkeys(self.peers, content))
        return [heard.get(index, content) for index in range(len(heard) + 1)]

    async def exchange[N: Message](self, content: N) -> list[N]:
        """Tell every peer something public, and return what each server said, in their order."""
        self.tell(content)
        heard = {peer: await self.hear(peer, type(content)) for peer in self.peers}
        return [heard.get(index, content) for index in range(len(heard) + 1)]

    async def confide[N: Message](self, contents: dict[int, N]) -> dict[int, N]:
        """Tell each peer its own thing, and return what each told this server. It waits as `meet` does."""
        for peer, content in contents.items():
            self.tell(content, [peer])
        try:
            async with asyncio.timeout(MEETING_SECONDS):
                return {peer: await self.hear(peer, type(content)) for peer, content in contents.items()}
        except TimeoutError:
            raise Unavailable(
                "servers_disagree", "the compute servers did not all get this request"
            ) from None

    def tell(self, content: Message, peers: list[int] | None = None) -> None:
        note = _note_of(type(content))(epoch=self.epoch, content=content).encode()
        for peer in peers or self.peers:
            self._channels[peer].send(Kind.NOTE, note, depth=self.rounds + 1)

    async def hear[N: Message](self, peer: int, kind: type[N]) -> N:
        try:
            note = _note_of(kind).model_validate_json(
                (await self._receive(peer, Kind.NOTE)).payload.tobytes()
            )
        except ValidationError:
            raise aborted(f"compute-{peer} sent a note that does not belong here") from None
        if note.epoch != self.epoch:
            raise epoch_changed()
        return cast(N, note.content)

    async def drive[T](
        self, step: Step[T], pace: Pace, before: Callable[[], Awaitable[None]] | None = None
    ) -> T:
        """Run `step` to its end. `before` is awaited ahead of the work between each two rounds."""
        arrived: list[Ring] | None = None
        while True:
            if before:
                await before()
            turn = await pace.advance(step, arrived)
            if isinstance(turn, Finished):
                return cast(T, turn.result)
            self._send(turn.send)
            arrived = await self._gather(turn.receive)

    def _send(self, messages: Sequence[tuple[int, Ring]]) -> None:
        for peer, channel in self._channels.items():
            if pieces := [words_to_bytes(words) for receiver, words in messages if receiver == peer]:
                channel.send(Kind.WORDS, *pieces, depth=self.rounds + 1)

    async def _gather(self, expected: Sequence[tuple[int, int]]) -> list[Ring]:
        """A peer's messages of one round share a frame."""
        unread: dict[int, Ring] = {}
        arrived = []
        for peer, count in expected:
            if peer not in unread:
                total = sum([size for sender, size in expected if sender == peer])
                if len(payload := (await self._receive(peer, Kind.WORDS)).payload) != 8 * total:
                    raise aborted(f"compute-{peer} sent a message of the wrong length")
                unread[peer] = bytes_to_words(payload, total)
            arrived.append(unread[peer][:count])
            unread[peer] = unread[peer][count:]
        return arrived

    async def _receive(self, peer: int, kind: Kind) -> Frame:
        try:
            frame = await self._channels[peer].receive(kind)
        except InkveilError as error:
            if self._is_wary and not isinstance(error, Unavailable | BadReply):
                raise aborted(f"compute-{peer} refused it: {error.detail}") from None
            raise
        self.rounds = max(self.rounds, min(frame.depth, MAX_DEPTH))
        return frame
