"""Putting one question to every compute server."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from inkveil.errors import Unavailable
from inkveil.wire.cluster import Cluster
from inkveil.wire.envelope import LIFETIME_SECONDS, Envelope
from inkveil.wire.link import Kind
from inkveil.wire.listing import Catalogue, SignedListing, common_models
from inkveil.wire.mesh import REDIAL_SECONDS, Mesh
from inkveil.wire.messages import Listing
from inkveil.wire.parts import Bytes, join_parts


class Relay:
    def __init__(self, cluster: Cluster, home: Path) -> None:
        self.roles = cluster.server_roles
        self._mesh = Mesh(cluster, home, {})

    def start(self) -> None:
        self._mesh.dial(self.roles)

    async def forward(self, envelope: Envelope) -> bytes:
        pieces = [envelope.for_server(index).encode() for index in range(len(self.roles))]
        return join_parts(await self.ask(Kind.REQUEST, pieces))

    async def catalogue(self, question: Listing) -> Catalogue:
        replies = await self.ask(Kind.LIST, [question.encode()] * len(self.roles))
        signed = [SignedListing.model_validate_json(reply.tobytes()) for reply in replies]
        return Catalogue(models=common_models([entry.listing for entry in signed]), signed=signed)

    async def check_ready(self) -> None:
        epochs = await self.ask(Kind.STATUS, [b""] * len(self.roles))
        if any(epoch != epochs[0] for epoch in epochs):
            raise Unavailable("epoch_changed", "a server or the dealer has just restarted")

    async def ask(self, kind: Kind, payloads: Sequence[Bytes]) -> list[memoryview]:
        """Every server's reply, or the first refusal."""
        if self._mesh.missing(self.roles):
            # A server that is back may not have been dialled yet.
            await asyncio.sleep(2 * REDIAL_SECONDS)
        name = secrets.token_bytes(32)
        with ExitStack() as stack:
            replies = []
            for link, payload in zip(self._mesh.links(self.roles), payloads, strict=True):
                channel = stack.enter_context(link.open(name))
                channel.send(kind, payload)
                replies.append(asyncio.create_task(channel.receive(Kind.REPLY)))
                stack.callback(replies[-1].cancel)
            try:
                async with asyncio.timeout(LIFETIME_SECONDS):
                    return [frame.payload for frame in await asyncio.gather(*replies)]
            except TimeoutError:
                raise Unavailable(
                    "timed_out", f"the servers took more than {LIFETIME_SECONDS} seconds"
                ) from None
