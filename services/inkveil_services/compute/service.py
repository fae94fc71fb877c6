"""A compute server's links, the life of its epochs, and its answers to the gateway."""

import asyncio
import logging
import time
from contextlib import suppress
from pathlib import Path

from inkveil.errors import Conflict, Unavailable, parse
from inkveil.wire.cluster import Cluster
from inkveil.wire.dealing import Grant
from inkveil.wire.envelope import Envelope
from inkveil.wire.keys import SERVER_KEYS_FILE, ServerKeys
from inkveil.wire.link import Frame, Kind, Link
from inkveil.wire.listing import SignedListing
from inkveil.wire.mesh import Mesh
from inkveil.wire.messages import Cost, Infer, Listing, Publish
from inkveil.wire.parts import Bytes
from inkveil_services.compute import models
from inkveil_services.compute.admission import Admission, Admitted
from inkveil_services.compute.conversation import Conversation
from inkveil_services.compute.epoch import Epoch
from inkveil_services.compute.store import Store

log = logging.getLogger(__name__)

MAX_RUNNING = 512
PATIENCE_SECONDS = 2
"""How long a request waits for an epoch, which is enough for most restarts."""


class ComputeService:
    def __init__(self, folder: Path, index: int) -> None:
        self._cluster, self._index = Cluster.read(folder), index
        self._roles = self._cluster.server_roles
        self._partners = ["dealer", *(role for peer, role in enumerate(self._roles) if peer != index)]
        home = folder / self._roles[index]
        keys, pinned = ServerKeys.read(home / SERVER_KEYS_FILE), self._cluster.servers[index]
        if (keys.seal_key, keys.verify_key) != (pinned.seal_key, pinned.verify_key):
            raise Conflict("wrong_keys", f"the keys in {home} are not those that the cluster file pins")
        self._signer, self._store = keys.signer(), Store(home)
        self._admission = Admission(folder, index, keys, self._store)
        handlers = {
            ("gateway", Kind.REQUEST): self._on_request,
            ("gateway", Kind.LIST): self._on_list,
            ("gateway", Kind.STATUS): self._on_status,
            ("dealer", Kind.EPOCH): self._on_grant,
        }
        self._mesh = Mesh(self._cluster, home, dict(handlers), self._on_link)
        self._epoch: Epoch | None = None
        self._beginning: asyncio.Task[None] | None = None
        self._begun = asyncio.Event()
        self._running = 0

    async def run(self, host: str | None) -> None:
        await self._mesh.listen(self._roles[self._index], ["gateway", *self._roles[self._index + 1 :]], host)
        self._mesh.dial(["dealer", *self._roles[: self._index]])
        await self._admission.keep_pruning()

    def _on_link(self, link: Link) -> None:
        if link.peer in self._partners:
            self._ask_for_epoch()

    def _ask_for_epoch(self) -> None:
        """The last link to come up has a server at its end with all links up, so some request is the last."""
        with suppress(Unavailable):
            self._mesh.links(self._partners)[0].send(Kind.RENEW)

    async def _on_grant(self, dealer: Link, frame: Frame) -> None:
        if self._beginning:
            self._beginning.cancel()
        if self._epoch:
            self._epoch.end()
        if self._mesh.missing(self._partners):
            return
        self._beginning = asyncio.current_task()
        peers = {self._roles.index(link.peer): link for link in self._mesh.links(self._partners[1:])}
        epoch = Epoch(self._index, parse(Grant, frame.payload.tobytes()), peers, dealer, self._store)
        try:
            await epoch.begin()
        except Exception as error:
            log.warning("the epoch did not begin: %r", error)
            await asyncio.sleep(1)
            self._ask_for_epoch()
            return
        log.info("epoch %s has begun", epoch.id[:4].hex())
        self._epoch = epoch
        self._begun.set()

    def _live_epoch(self) -> Epoch | None:
        epoch = self._epoch
        return (
            epoch
            if epoch and not epoch.is_over and not any(link.closed.is_set() for link in epoch.links)
            else None
        )

    async def _await_epoch(self, patience: float = PATIENCE_SECONDS) -> Epoch:
        try:
            async with asyncio.timeout(patience):
                while not (epoch := self._live_epoch()):
                    self._begun.clear()
                    await self._begun.wait()
        except TimeoutError:
            self._mesh.links(self._partners)
            raise Unavailable("starting", "the compute servers are still masking their models") from None
        return epoch

    async def _on_status(self, gateway: Link, frame: Frame) -> None:
        gateway.send(Kind.REPLY, frame.channel, (await self._await_epoch(0)).id)

    async def _on_list(self, gateway: Link, frame: Frame) -> None:
        question = parse(Listing, frame.payload.tobytes())
        found = (await self._await_epoch()).catalogue.listing(question.tenant)
        answer = SignedListing.create(question.model_copy(update={"models": found}), self._signer)
        gateway.send(Kind.REPLY, frame.channel, answer.encode())

    async def _on_request(self, gateway: Link, frame: Frame) -> None:
        started = time.perf_counter()
        if self._running >= MAX_RUNNING:
            raise Unavailable("overloaded", f"{MAX_RUNNING} requests are already running")
        self._running += 1
        try:
            request = await self._admission.admit(Envelope.decode(frame.payload, 1))
            epoch = await self._await_epoch()
            with epoch.conversation(request.envelope.digest) as conversation:
                content = await _perform(epoch, conversation, request)
        finally:
            self._running -= 1
        elapsed = round((time.perf_counter() - started) * 1000, 3)
        cost = Cost(rounds=conversation.rounds, bytes=conversation.bytes, ms=elapsed)
        gateway.send(
            Kind.REPLY, frame.channel, request.envelope.reply(self._index, content, cost, self._signer)
        )
        if not self._running and not epoch.is_over:
            epoch.when_idle()


async def _perform(epoch: Epoch, conversation: Conversation, request: Admitted) -> Bytes:
    match operation := request.envelope.header.operation:
        case Infer():
            return await models.infer(epoch, conversation, request, operation)
        case Publish():
            return await models.publish(epoch, conversation, request, operation)
