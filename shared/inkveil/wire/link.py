"""One connection between two services: typed, length-bounded frames on any number of channels."""

import asyncio
import logging
import struct
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from types import TracebackType
from typing import NamedTuple, Self, cast

import numpy as np

from inkveil.errors import Conflict, InkveilError, Problem, TooLarge, Unavailable, aborted
from inkveil.wire.parts import Bytes

log = logging.getLogger(__name__)

PREFIX = struct.Struct("<B32sII")
"""Kind, channel, depth and length."""
MAX_FRAME_BYTES = 1 << 29
UNREAD_BYTES = 4 * MAX_FRAME_BYTES
NO_CHANNEL = bytes(32)
SILENT_SECONDS = 4
UNCLAIMED_SECONDS = 30
UNCLAIMED_BYTES = 64 << 20
_WRITE_BYTES = 1 << 17
"""TLS copies what it is given several times over, which is fast only within the cache."""
_READ_BYTES = 1 << 16
"""Smaller frames are read together and copied, since a read that fills its buffer costs a turn of the loop."""


class Kind(IntEnum):
    # These belong to a channel that the receiver opens.
    REPLY = 1
    NOTE = 2
    WORDS = 3
    ABORT = 4
    # These start something.
    PING = 16
    REQUEST = 17
    LIST = 18
    STATUS = 19
    RENEW = 20
    EPOCH = 21
    ORDER = 22
    HELLO = 23
    RESUME = 24


_KINDS = {kind.value: kind for kind in Kind}


class Frame(NamedTuple):
    kind: Kind
    channel: bytes
    depth: int
    """The length of the longest chain of frames that ends in this one, which counts rounds.

    From the dealer, the number of rounds that the corrections are for.
    """
    payload: memoryview


class Channel:
    """One request's frames on one link, with a count of their bytes."""

    def __init__(self, link: Link, name: bytes) -> None:
        self.link, self.name = link, name
        self.sent = self.received = self._unread = 0
        self._frames: deque[Frame] = deque()
        self._arrival: asyncio.Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self.link.channels.pop(self.name, None)

    def send(self, kind: Kind, *pieces: Bytes, depth: int = 0) -> None:
        self.sent += self.link.send(kind, self.name, *pieces, depth=depth)

    def deliver(self, frame: Frame | None) -> None:
        """None only wakes the reader, when the link closes."""
        if frame:
            self._frames.append(frame)
            self._unread += _weight(frame)
            if self._unread > UNREAD_BYTES:
                log.warning("%s sends far more than is read; closing the link", self.link.peer)
                self.link.close()
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)

    async def receive(self, kind: Kind) -> Frame:
        while not self._frames:
            if self.link.closed.is_set():
                raise Unavailable("server_down", f"the link to {self.link.peer} was lost")
            self._arrival = asyncio.get_running_loop().create_future()
            await self._arrival
        frame = self._frames.popleft()
        self._unread -= _weight(frame)
        self.received += PREFIX.size + len(frame.payload)
        if frame.kind == Kind.ABORT:
            try:
                problem = Problem.model_validate_json(bytes(frame.payload))
            except ValueError:
                raise aborted(f"{self.link.peer} refused it, without a cause that can be read") from None
            raise problem.error()
        if frame.kind != kind:
            raise Unavailable(
                "out_of_step", f"{self.link.peer} sent {frame.kind.name} in place of {kind.name}"
            )
        return frame


class Link(asyncio.BufferedProtocol):
    """`identify` names the peer from its certificate; `on_frame` gets the frames that start something."""

    def __init__(
        self,
        identify: Callable[[bytes], str | None],
        on_open: Callable[[Link], None],
        on_frame: Callable[[Link, Frame], None],
    ) -> None:
        self.peer, self.is_greeted = "", False
        self.closed = asyncio.Event()
        self.channels: dict[bytes, Channel] = {}
        self._identify, self._on_open, self._on_frame = identify, on_open, on_frame
        self._writable = asyncio.Event()
        self._writable.set()
        self._scratch, self._left_over = memoryview(bytearray(_READ_BYTES)), 0
        self._unfilled = self._scratch[:0]
        self._frame: Frame | None = None
        self._seconds = self._heard = self._unclaimed_bytes = 0
        self._unclaimed: dict[bytes, tuple[int, list[Frame]]] = {}

    def open(self, name: bytes) -> Channel:
        if name in self.channels:
            raise Conflict("replayed", "this request is already running")
        channel = self.channels[name] = Channel(self, name)
        for frame in self._claim(name):
            channel.deliver(frame)
        return channel

    def send(self, kind: Kind, channel: bytes = NO_CHANNEL, *pieces: Bytes, depth: int = 0) -> int:
        """Returns the frame's size. On a closed link it is dropped, and whoever waits is told."""
        length = sum(map(len, pieces))
        if length > MAX_FRAME_BYTES:
            raise TooLarge(
                "too_much_work", f"one step would send more than {MAX_FRAME_BYTES >> 20} MiB at once"
            )
        if not self._transport.is_closing():
            pieces = PREFIX.pack(kind, channel, depth, length), *pieces
            for piece in _writes(pieces) if length > _WRITE_BYTES else [b"".join(pieces)]:
                self._transport.write(piece)
        return PREFIX.size + length

    def abort(self, channel: bytes, error: InkveilError) -> None:
        self.send(Kind.ABORT, channel, Problem.of(error).model_dump_json().encode())

    async def drain(self) -> None:
        await self._writable.wait()

    def close(self) -> None:
        self._transport.abort()
        self.connection_lost(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        peer = self._identify(transport.get_extra_info("ssl_object").getpeercert(binary_form=True))
        if peer is None:
            self.close()
            return
        self.peer = peer
        self._tick()
        self._on_open(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()
        self._writable.set()
        for channel in self.channels.values():
            channel.deliver(None)

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._unfilled if len(self._unfilled) > _READ_BYTES else self._scratch[self._left_over :]

    def buffer_updated(self, nbytes: int) -> None:
        self._heard = self._seconds
        if len(self._unfilled) > _READ_BYTES:
            return self._filled(nbytes)
        unread = self._scratch[: self._left_over + nbytes]
        while self._frame or len(unread) >= PREFIX.size:
            if not self._frame:
                if not self._begin_frame(*PREFIX.unpack_from(unread)):
                    return
                unread = unread[PREFIX.size :]
            size = min(len(unread), len(self._unfilled))
            self._unfilled[:size], unread = unread[:size], unread[size:]
            self._filled(size)
            if not unread:
                break
        # Part of a prefix waits for its rest.
        self._left_over = len(unread)
        self._scratch[: len(unread)] = unread

    def _begin_frame(self, kind: int, channel: bytes, depth: int, length: int) -> bool:
        if kind not in _KINDS or length > MAX_FRAME_BYTES:
            log.warning("%s sent a frame of kind %d and %d bytes; closing the link", self.peer, kind, length)
            self.close()
        if self.closed.is_set():
            return False
        self._unfilled = np.empty(length, np.uint8).data
        self._frame = Frame(_KINDS[kind], channel, depth, self._unfilled)
        return True

    def _filled(self, nbytes: int) -> None:
        self._unfilled = self._unfilled[nbytes:]
        if not self._unfilled and self._frame:
            frame, self._frame, self._unfilled = self._frame, None, self._scratch[:0]
            self._route(frame)

    def _route(self, frame: Frame) -> None:
        if self.closed.is_set() or frame.kind == Kind.PING:
            return
        if frame.kind > Kind.PING:
            self._on_frame(self, frame)
        elif frame.channel in self.channels:
            self.channels[frame.channel].deliver(frame)
        elif (
            frame.kind in (Kind.NOTE, Kind.ABORT)
            and self._unclaimed_bytes + _weight(frame) <= UNCLAIMED_BYTES
        ):
            # A peer may get a request, and speak of it, a moment before this side does.
            self._unclaimed.setdefault(frame.channel, (self._seconds, []))[1].append(frame)
            self._unclaimed_bytes += _weight(frame)

    def _claim(self, name: bytes) -> list[Frame]:
        _, frames = self._unclaimed.pop(name, (0, []))
        self._unclaimed_bytes -= sum(map(_weight, frames))
        return frames

    def _tick(self) -> None:
        """Seconds are counted in ticks, so that a pause of this process is not blamed on the peer."""
        if self.closed.is_set():
            return
        self._seconds += 1
        if self._seconds - self._heard > SILENT_SECONDS:
            log.warning("%s has been silent for %d seconds; closing the link", self.peer, SILENT_SECONDS)
            self.close()
            return
        for name, (since, _) in list(self._unclaimed.items()):
            if self._seconds - since > UNCLAIMED_SECONDS:
                self._claim(name)
        self.send(Kind.PING)
        asyncio.get_running_loop().call_later(1, self._tick)


def _writes(pieces: Sequence[Bytes]) -> Iterator[Bytes]:
    """Each write is a system call, so small pieces are joined and only large ones are spared the copy."""
    small: list[Bytes] = []
    for piece in pieces:
        if len(piece) <= _WRITE_BYTES:
            small.append(piece)
            continue
        if small:
            yield b"".join(small)
        small, view = [], memoryview(piece)
        yield from (view[start : start + _WRITE_BYTES] for start in range(0, len(view), _WRITE_BYTES))
    if small:
        yield b"".join(small)


def _weight(frame: Frame) -> int:
    return len(frame.payload) + 512
