"""A compute server's answers to the gateway."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from inkveil.errors import BadReply, Conflict, InkveilError, Unavailable, parse
from inkveil.tracing import request_id
from inkveil.wire import operations as ops
from inkveil.wire.envelope import Envelope, digest
from inkveil.wire.link import Frame, Kind, Link
from inkveil.wire.listing import SignedListing
from inkveil.wire.mesh import Handler
from inkveil.wire.messages import Advice, Cost, Listing, Report, Resume
from inkveil.wire.parts import join_parts, split_parts
from inkveil_services.common import metrics
from inkveil_services.common.logs import log_event
from inkveil_services.common.monitor import start_monitor
from inkveil_services.common.settings import Settings
from inkveil_services.compute import models, refresh
from inkveil_services.compute.admission import Admission, Admitted
from inkveil_services.compute.context import Answer, Context
from inkveil_services.compute.conversation import Conversation, deadline
from inkveil_services.compute.epoch import Epoch
from inkveil_services.compute.galleries import directory, enrolment, erasure, matching
from inkveil_services.compute.membership import Membership
from inkveil_services.compute.seat import Seat
from inkveil_services.compute.training import runs, serving, windows

log = logging.getLogger(__name__)

MAX_RUNNING = 512
MAX_STRETCHES = 4

Handlers = dict[type[ops.Request], Callable[[Context, Any], Awaitable[Answer]]]

HANDLERS: Handlers = {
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
    ops.AddImpostors: windows.add_impostors,
    ops.Train: runs.begin,
    ops.ReadReport: serving.report,
    ops.Refresh: refresh.refresh,
}
WITH_WINDOWS: Handlers = {
    **HANDLERS,
    ops.Enroll: windows.enroll,
    ops.Identify: serving.identify,
    ops.Verify: serving.verify,
}


def _report(conversation: Conversation | None, seconds: float) -> Report:
    if conversation is None:
        return Report(cost=Cost(ms=round(1000 * seconds, 3)), queued_ms=0)
    cost = Cost(rounds=conversation.rounds, bytes=conversation.bytes, ms=round(1000 * seconds, 3))
    return Report(cost=cost, queued_ms=1000 * conversation.queued_seconds)


class ComputeService:
    def __init__(self, folder: Path, index: int, settings: Settings) -> None:
        seat = self._seat = Seat(folder, index, settings.database_url)
        self._settings, self._admission = settings, Admission(seat)
        handlers: dict[Kind, Handler] = {
            Kind.REQUEST: self._on_request,
            Kind.RESUME: self._on_resume,
            Kind.LIST: self._on_list,
            Kind.STATUS: self._on_status,
        }
        self._membership = Membership(seat, settings.group, handlers)
        self._running: set[bytes] = set()
        self._stretches: set[tuple[str, str, bytes, bool]] = set()
        metrics.UNDER_WAY.set_function(lambda: len(self._running))

    async def run(self) -> None:
        address = self._settings.listening_at(
            self._seat.cluster.addresses(self._settings.group)[self._seat.role]
        )
        start_monitor(self._settings, address, self._membership.live_epoch)
        await asyncio.gather(self._membership.keep_up(address), self._admission.keep_pruning())

    async def _on_status(self, gateway: Link, frame: Frame) -> None:
        """A server whose database is away is not ready either."""
        await self._seat.store.transact(self._seat.store.look_for_changes)
        gateway.send(Kind.REPLY, frame.channel, (await self._membership.await_epoch(0)).id)

    async def _on_list(self, gateway: Link, frame: Frame) -> None:
        question = parse(Listing, frame.payload.tobytes())
        await self._seat.store.transact(self._seat.store.look_for_changes)
        found = (await self._membership.await_epoch()).catalogue.listing(question.tenant)
        answer = SignedListing.create(
            question.model_copy(update={"models": found}), self._seat.keyring.signer
        )
        gateway.send(Kind.REPLY, frame.channel, answer.encode())

    async def _on_resume(self, gateway: Link, frame: Frame) -> None:
        started, order = time.perf_counter(), parse(Resume, frame.payload.tobytes())
        epoch = await self._membership.await_epoch()
        with epoch.conversation(digest("resume", order.encode())) as conversation, self._stretching(order):
            async with deadline(ops.STRETCH_SECONDS):
                progress = await runs.resume(epoch, conversation, order)
        cost = _report(conversation, time.perf_counter() - started).cost
        gateway.send(Kind.REPLY, frame.channel, progress.model_copy(update={"cost": cost}).encode())

    @contextmanager
    def _stretching(self, order: Resume) -> Iterator[None]:
        """Each holds a checkpoint and its windows in memory. Cancelling holds nothing, and never waits."""
        key = order.tenant, order.gallery, order.run, order.steps > 0
        if key in self._stretches or (order.steps and len(self._stretches) >= MAX_STRETCHES):
            raise Unavailable(
                "overloaded", "the servers are busy with this training, or with too many others"
            )
        self._stretches.add(key)
        try:
            yield
        finally:
            self._stretches.remove(key)

    async def _on_request(self, gateway: Link, frame: Frame) -> None:
        started = time.perf_counter()
        sealed, text = split_parts(frame.payload, 2)
        envelope, advice = Envelope.decode(sealed, 1), parse(Advice, bytes(text))
        request_id.set(advice.request_id)
        if envelope.digest in self._running:
            raise Conflict("replayed", "this request is already running")
        self._running.add(envelope.digest)
        try:
            request = await self._admit(envelope, advice)
            answer, conversation = await self._answer(request)
            await request.remembered
        finally:
            self._running.remove(envelope.digest)
        report = _report(conversation, time.perf_counter() - started)
        signer, decision = self._seat.keyring.signer, b""
        if answer.decision:
            decision = envelope.attest(f"decision {self._seat.index}", [answer.decision], signer)
        reply = envelope.reply(self._seat.index, answer.content, report.cost, signer)
        gateway.send(Kind.REPLY, frame.channel, join_parts([reply, decision, report.encode()]))
        if conversation and not self._running and self._membership.live_epoch():
            conversation.when_idle()
        metrics.record_work(request.tenant, envelope.header.operation, report)
        log_event("served", operation=envelope.header.operation.op, **dict(report.cost))

    async def _admit(self, envelope: Envelope, advice: Advice) -> Admitted:
        try:
            if len(self._running) > MAX_RUNNING:
                raise Unavailable("overloaded", f"{MAX_RUNNING} requests are already running")
            return await self._admission.admit(envelope, advice)
        except InkveilError as error:
            # Peers that admitted it would wait in vain. It is not running here, so they cannot have begun.
            if epoch := self._membership.live_epoch():
                for peer in epoch.peers.values():
                    peer.abort(envelope.digest, error)
            raise

    async def _answer(self, request: Admitted) -> tuple[Answer, Conversation | None]:
        operation = request.envelope.header.operation
        if isinstance(operation, ops.RotateKey):
            return Answer(self._seat.keyring.next_seal_key()), None
        if isinstance(operation, ops.Refresh) and self._seat.keyring.is_rotating:
            detail = "give every server the new cluster file, and then refresh again with --keep-keys"
            raise Conflict("keys_not_pinned", f"{self._seat.role} still has its old sealing key: {detail}")
        if isinstance(operation, ops.Erasure):
            return await self._erase(request, operation)
        return await self._converse(await self._membership.await_epoch(), request)

    async def _converse(self, epoch: Epoch, request: Admitted) -> tuple[Answer, Conversation]:
        operation = request.envelope.header.operation
        with epoch.conversation(request.envelope.digest) as conversation:
            async with deadline(operation.seconds):
                handlers = WITH_WINDOWS if getattr(operation, "windows", 0) else HANDLERS
                answer = await handlers[type(operation)](Context(epoch, conversation, request), operation)
        return answer, conversation

    async def _erase(self, request: Admitted, operation: ops.Erasure) -> tuple[Answer, Conversation | None]:
        """Without its peers a server erases alone, and its next epoch begins by passing that on."""
        if (epoch := self._membership.live_epoch()) and not request.advice.some_absent:
            try:
                return await self._converse(epoch, request)
            except (Unavailable, BadReply, Conflict) as error:
                log.warning("erasing alone, after %s", error.code)
        try:
            await erasure.erase_alone(self._seat, request, operation)
        finally:
            self._membership.ask_for_epoch()
        return Answer(), None
