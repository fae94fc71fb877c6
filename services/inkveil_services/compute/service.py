"""A compute server's links, the life of its epochs, and its answers to the gateway."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from inkveil.errors import Conflict, InkveilError, Unavailable, parse
from inkveil.wire import operations as ops
from inkveil.wire.cluster import Cluster
from inkveil.wire.dealing import Grant
from inkveil.wire.envelope import Envelope
from inkveil.wire.link import Frame, Kind, Link
from inkveil.wire.listing import SignedListing
from inkveil.wire.mesh import Mesh
from inkveil.wire.messages import Advice, Cost, Listing
from inkveil.wire.parts import join_parts, split_parts
from inkveil_services.compute import models, refresh
from inkveil_services.compute.admission import Admission, Admitted
from inkveil_services.compute.context import Answer, Context
from inkveil_services.compute.conversation import Conversation
from inkveil_services.compute.epoch import Epoch
from inkveil_services.compute.galleries import directory, enrolment, erasure, matching
from inkveil_services.compute.keyring import Keyring
from inkveil_services.compute.storage import Storage

log = logging.getLogger(__name__)

MAX_RUNNING = 512
PATIENCE_SECONDS = 2
"""How long a request waits for an epoch, which is enough for most restarts."""

HANDLERS: dict[type[ops.Request], Callable[[Context, Any], Awaitable[Answer]]] = {
    ops.Infer: models.infer,
    ops.Publish: models.publish,
    ops.ListGalleries: directory.list_galleries,
    ops.CreateGallery: directory.create,
    ops.ReadGallery: directory.read_gallery,
    ops.DeleteGallery: erasure.erase_together,
    ops.ListSubjects: directory.list_subjects,
    ops.ReadSubject: directory.read_subject,
    ops.DeleteSubject: erasure.erase_together,
    ops.Enroll: enrolment.enroll,
    ops.Import: enrolment.import_vectors,
    ops.Identify: matching.identify,
    ops.Verify: matching.verify,
    ops.Refresh: refresh.refresh,
}


class ComputeService:
    def __init__(self, folder: Path, index: int) -> None:
        self._cluster, self._index = Cluster.read(folder), index
        self._roles = self._cluster.server_roles
        self._partners = ["dealer", *(role for peer, role in enumerate(self._roles) if peer != index)]
        home = folder / self._roles[index]
        self._keyring, self._storage = Keyring(home, self._cluster.servers[index]), Storage(home)
        self._admission = Admission(folder, index, self._keyring, self._storage.store)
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
        self._running: set[bytes] = set()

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

    def _end_epoch(self) -> None:
        if self._beginning:
            self._beginning.cancel()
        if self._epoch:
            self._epoch.end()

    async def _on_grant(self, dealer: Link, frame: Frame) -> None:
        self._end_epoch()
        if self._mesh.missing(self._partners):
            return
        self._beginning = asyncio.current_task()
        peers = {self._roles.index(link.peer): link for link in self._mesh.links(self._partners[1:])}
        epoch = Epoch(self._index, parse(Grant, frame.payload.tobytes()), peers, dealer, self._storage)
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
        return self._epoch if self._epoch and self._epoch.is_live else None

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
        answer = SignedListing.create(question.model_copy(update={"models": found}), self._keyring.signer)
        gateway.send(Kind.REPLY, frame.channel, answer.encode())

    async def _on_request(self, gateway: Link, frame: Frame) -> None:
        started = time.perf_counter()
        sealed, advice = split_parts(frame.payload, 2)
        envelope = Envelope.decode(sealed, 1)
        if envelope.digest in self._running:
            raise Conflict("replayed", "this request is already running")
        self._running.add(envelope.digest)
        try:
            answer, conversation = await self._answer(
                await self._admit(envelope, parse(Advice, bytes(advice)))
            )
        finally:
            self._running.remove(envelope.digest)
        rounds, traffic = (conversation.rounds, conversation.bytes) if conversation else (0, 0)
        cost = Cost(rounds=rounds, bytes=traffic, ms=round((time.perf_counter() - started) * 1000, 3))
        signer, decision = self._keyring.signer, b""
        if answer.decision:
            decision = envelope.attest(f"decision {self._index}", [answer.decision], signer)
        reply = envelope.reply(self._index, answer.content, cost, signer)
        gateway.send(Kind.REPLY, frame.channel, join_parts([reply, decision]))
        if conversation and not self._running and self._live_epoch():
            conversation.when_idle()

    async def _admit(self, envelope: Envelope, advice: Advice) -> Admitted:
        try:
            if len(self._running) > MAX_RUNNING:
                raise Unavailable("overloaded", f"{MAX_RUNNING} requests are already running")
            return await self._admission.admit(envelope, advice)
        except InkveilError as error:
            # Peers that admitted it would wait in vain. It is not running here, so they cannot have begun.
            if epoch := self._live_epoch():
                for peer in epoch.peers.values():
                    peer.abort(envelope.digest, error)
            raise

    async def _answer(self, request: Admitted) -> tuple[Answer, Conversation | None]:
        operation = request.envelope.header.operation
        if isinstance(operation, ops.RotateKey):
            return Answer(self._keyring.next_seal_key()), None
        if isinstance(operation, ops.Refresh) and self._keyring.is_rotating:
            detail = "give every server the new cluster file, and then refresh again with --keep-keys"
            raise Conflict(
                "keys_not_pinned", f"{self._roles[self._index]} still has its old sealing key: {detail}"
            )
        if isinstance(operation, ops.Erasure):
            return await self._erase(request, operation)
        return await self._converse(await self._await_epoch(), request)

    async def _converse(self, epoch: Epoch, request: Admitted) -> tuple[Answer, Conversation]:
        operation = request.envelope.header.operation
        with epoch.conversation(request.envelope.digest) as conversation:
            return await HANDLERS[type(operation)](
                Context(epoch, conversation, request), operation
            ), conversation

    async def _erase(self, request: Admitted, operation: ops.Erasure) -> tuple[Answer, Conversation | None]:
        """Without its peers a server erases alone, and its next epoch begins by passing that on."""
        epoch = self._live_epoch()
        if (
            epoch
            and not request.advice.some_absent
            and (request.tenant, operation.gallery) not in epoch.diverged
        ):
            try:
                return await self._converse(epoch, request)
            except Unavailable as error:
                if error.code == "write_interrupted":
                    return Answer(), None
        tombstone, _ = await erasure.find_target(self._storage, request, operation)
        await request.spend_intent(self._storage.store)
        with self._storage.writing():
            self._end_epoch()
            try:
                await self._storage.tombstones.erase(tombstone)
            finally:
                self._ask_for_epoch()
        return Answer(), None
