"""Taking an envelope to the servers, with the limits and tokens that go with its operation."""

import asyncio

from sqlalchemy import Connection

from inkveil.errors import InkveilError, NotFound
from inkveil.wire import operations as ops
from inkveil.wire.envelope import Envelope
from inkveil.wire.messages import Advice, Remark
from inkveil.wire.parts import join_parts
from inkveil_services.common import metrics
from inkveil_services.common.database import Database
from inkveil_services.gateway.api_keys import Caller
from inkveil_services.gateway.groups import Groups
from inkveil_services.gateway.jobs import BEAT_SECONDS, Job, Jobs
from inkveil_services.gateway.limits import LOCK_AFTER, Limits, Target
from inkveil_services.gateway.relay import Relay, Relayed
from inkveil_services.gateway.tokens import Tokens
from inkveil_services.gateway.training import Trainer

GATHER_SECONDS = 2 * BEAT_SECONDS
"""For every gateway to see that a refresh is open, and send all galleries to one group."""


class Dispatcher:
    def __init__(
        self, database: Database, groups: Groups, tokens: Tokens | None, jobs: Jobs, parties: int
    ) -> None:
        self._database, self._limits, self._groups, self._tokens = database, Limits(database), groups, tokens
        self._jobs, self._parties = jobs, parties
        self._trainer = Trainer(groups, jobs)
        jobs.define("refresh", self._refresh)
        jobs.on_open_kinds = self._gather_for_refresh

    async def serve(self, caller: Caller, envelope: Envelope) -> bytes:
        operation, remark = envelope.header.operation, Remark()
        target = Target(caller.tenant, getattr(operation, "gallery", ""), getattr(operation, "subject", None))
        # Any group can run a model. All else has one group, so that groups do not fight over claims.
        with self._groups.using(None if isinstance(operation, ops.Infer) else target.title) as relay:
            match operation:
                case ops.Verify() | ops.Enroll(as_attempt=True):
                    relayed, accepted = await self._attempt(relay, caller, envelope, operation, target)
                    if accepted and self._tokens and isinstance(operation, ops.Verify) and operation.nonce:
                        remark = Remark(
                            token=self._tokens.issue(caller.tenant, operation, envelope.header.id)
                        )
                case ops.Identify():
                    relayed = await self._identify(relay, caller, envelope, operation, target)
                case ops.DeleteGallery() | ops.DeleteSubject():
                    relayed = await self._erase(relay, envelope, target)
                case ops.Train():
                    relayed, job = await self._trainer.begin(relay, caller.tenant, envelope, operation)
                    remark = Remark(job=job)
                case ops.ReadSubject():
                    relayed = await relay.forward(envelope)
                    failures = await self._database.transact(lambda c: self._limits.failures(c, target))
                    remark = Remark(failures=failures, locked=failures >= LOCK_AFTER)
                case _:
                    relayed = await relay.forward(envelope)
        metrics.record_work(caller.tenant, operation, relayed.report)
        return join_parts([*relayed.replies, remark.encode()])

    async def enqueue(self, caller: Caller, envelope: Envelope) -> str:
        async with self._jobs.submitting(
            caller.tenant, envelope.header.operation.op, envelope.encode()
        ) as job:
            return job

    def _gather_for_refresh(self, open_kinds: set[str]) -> None:
        self._groups.are_gathered = "refresh" in open_kinds

    async def _refresh(self, job: Job) -> None:
        if self._groups.are_several:
            await asyncio.sleep(GATHER_SECONDS)
        envelope = Envelope.decode(job.payload, self._parties)
        with self._groups.using("") as relay:
            relayed = await relay.forward(envelope)
        metrics.record_work(job.tenant, envelope.header.operation, relayed.report)
        await job.report(cost=relayed.report.cost, replies=join_parts([*relayed.replies, Remark().encode()]))

    async def unlock(self, target: Target) -> None:
        await self._database.transact(lambda c: self._limits.unlock(c, target))

    async def _erase(self, relay: Relay, envelope: Envelope, target: Target) -> Relayed:
        try:
            relayed = await relay.forward_to_any(envelope)
        except NotFound:
            # An earlier try may have got as far as the servers.
            await self._forget(target)
            raise
        await self._forget(target)
        return relayed

    async def _forget(self, target: Target) -> None:
        await self._database.transact(lambda c: self._limits.forget(c, target))
        await self._database.scrub()

    async def _identify(
        self, relay: Relay, caller: Caller, envelope: Envelope, operation: ops.Identify, target: Target
    ) -> Relayed:
        def charge(c: Connection) -> tuple[str, ...]:
            self._limits.charge_probe(c, caller.name, operation)
            return self._limits.locked(c, target)

        return await relay.forward(envelope, Advice(locked=await self._database.transact(charge)))

    async def _attempt(
        self, relay: Relay, caller: Caller, envelope: Envelope, operation: ops.WithVectors, target: Target
    ) -> tuple[Relayed, bool]:
        def charge(c: Connection) -> int:
            self._limits.charge_probe(c, caller.name, operation)
            return self._limits.charge_attempt(c, target)

        number = await self._database.transact(charge)
        try:
            relayed = await relay.forward(envelope)
        except NotFound:
            await self._database.transact(lambda c: self._limits.forget(c, target))
            raise
        except InkveilError as error:
            # An enrolment that failed late may still have moved the template.
            if error.status < 500 or isinstance(operation, ops.Verify):
                await self._database.transact(lambda c: self._limits.refund(c, target, number))
            raise
        if accepted := relay.decision(envelope, relayed):
            await self._database.transact(lambda c: self._limits.accept(c, target, number))
        return relayed, accepted
