"""Putting one question to every compute server."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from inkveil.errors import Unavailable, epoch_changed
from inkveil.wire.cluster import Cluster
from inkveil.wire.envelope import Envelope
from inkveil.wire.link import Kind
from inkveil.wire.listing import Catalogue, SignedListing, common_models
from inkveil.wire.mesh import REDIAL_SECONDS, Mesh
from inkveil.wire.messages import Advice, Listing
from inkveil.wire.operations import Request
from inkveil.wire.parts import Bytes, join_parts, join_shares, split_parts

NO_ADVICE = Advice()


class Relayed(NamedTuple):
    """From each server, a reply for the client, and its signed share of any decision."""

    replies: Sequence[Bytes]
    decisions: Sequence[Bytes]


class Relay:
    def __init__(self, cluster: Cluster, home: Path) -> None:
        self.roles, self._servers = cluster.server_roles, cluster.servers
        self._mesh = Mesh(cluster, home, {})

    def start(self) -> None:
        self._mesh.dial(self.roles)

    async def forward(self, envelope: Envelope, advice: Advice = NO_ADVICE) -> Relayed:
        answers = await self.ask(
            Kind.REQUEST, self._requests(envelope, advice), envelope.header.operation.seconds
        )
        return Relayed(*zip(*(split_parts(answer, 2) for answer in answers), strict=True))

    async def forward_to_any(self, envelope: Envelope) -> Relayed:
        """For an erasure, which succeeds if it does at one server. The others' replies are empty."""
        requests = self._requests(envelope, Advice(some_absent=bool(self._mesh.missing(self.roles))))
        asked = (self.ask(Kind.REQUEST, {role: request}) for role, request in requests.items())
        outcomes = await asyncio.gather(*asked, return_exceptions=True)
        errors = [outcome for outcome in outcomes if isinstance(outcome, BaseException)]
        if len(errors) == len(outcomes):
            raise min(errors, key=lambda error: isinstance(error, Unavailable))
        return Relayed(
            [b"" if isinstance(o, BaseException) else split_parts(o[0], 2)[0] for o in outcomes], []
        )

    def decision(self, envelope: Envelope, relayed: Relayed) -> bool:
        """Whether the shares that the servers signed for this request add up to an accept."""
        signed = enumerate(zip(relayed.decisions, self._servers, strict=True))
        shares = [
            envelope.attested(f"decision {index}", data, 1, server)[0] for index, (data, server) in signed
        ]
        return bool(join_shares(shares).tolist() == [1])

    async def catalogue(self, question: Listing) -> Catalogue:
        replies = await self.ask(Kind.LIST, dict.fromkeys(self.roles, question.encode()))
        signed = [SignedListing.model_validate_json(reply.tobytes()) for reply in replies]
        return Catalogue(models=common_models([entry.listing for entry in signed]), signed=signed)

    async def check_ready(self) -> bytes:
        """The epoch that all servers are in."""
        epochs = await self.ask(Kind.STATUS, dict.fromkeys(self.roles, b""))
        if any(epoch != epochs[0] for epoch in epochs):
            raise epoch_changed()
        return bytes(epochs[0])

    async def ask(
        self, kind: Kind, payloads: dict[str, bytes], seconds: int = Request.seconds
    ) -> list[memoryview]:
        """The reply of each role that is asked, or the first refusal."""
        if self._mesh.missing(list(payloads)):
            # A server that is back may not have been dialled yet.
            await asyncio.sleep(2 * REDIAL_SECONDS)
        name = secrets.token_bytes(32)
        with ExitStack() as stack:
            replies = []
            for link in self._mesh.links(list(payloads)):
                channel = stack.enter_context(link.open(name))
                channel.send(kind, payloads[link.peer])
                replies.append(asyncio.create_task(channel.receive(Kind.REPLY)))
                stack.callback(replies[-1].cancel)
            try:
                async with asyncio.timeout(seconds):
                    return [frame.payload for frame in await asyncio.gather(*replies)]
            except TimeoutError:
                raise Unavailable("timed_out", f"the servers took more than {seconds} seconds") from None

    def _requests(self, envelope: Envelope, advice: Advice) -> dict[str, bytes]:
        return {
            role: join_parts([envelope.for_server(i).encode(), advice.encode()])
            for i, role in enumerate(self.roles)
        }
