"""Work that outlasts an HTTP request. The database holds each job, and the queue carries only its id."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, or_, select

from inkveil.errors import Conflict, NotFound, Problem, Unavailable
from inkveil.tracing import request_id
from inkveil.wire.mesh import as_problem
from inkveil.wire.messages import Cost, JobAnswer
from inkveil_services.common.database import Database, take_lock
from inkveil_services.gateway.job_queue import JobQueue

log = logging.getLogger(__name__)

MAX_OPEN = 32
"""Jobs that are queued or running, for each tenant."""
BEAT_SECONDS = 1
STALE_SECONDS = 5
"""After this long without a sign of life, a job is queued again: Redis has lost it, or its gateway has died."""
KEPT_SECONDS = 7 * 86_400
OPEN = ("queued", "running")


class Cancelled(Exception):
    """The job is no longer this worker's: it was cancelled, or another gateway has taken it over."""


class Job:
    """A job, as the worker that has taken it sees it."""

    def __init__(self, row: Row[Any], save: Callable[[JobAnswer], Awaitable[bool]]) -> None:
        self.tenant: str = row.tenant
        self.payload: bytes = row.payload
        self.answer, self._save = JobAnswer.model_validate_json(row.answer), save

    async def report(self, **changes: Any) -> None:
        self.answer = self.answer.model_copy(update=changes)
        if not await self._save(self.answer):
            raise Cancelled


Work = Callable[[Job], Awaitable[None]]
Stop = Callable[[bytes], Awaitable[bool]]
"""Given the payload of a job that has been cancelled, it says whether the job had already finished."""


class Jobs:
    def __init__(self, database: Database, redis_url: str | None) -> None:
        self._database, self._table = database, database.tables["jobs"]
        self._queue = JobQueue(redis_url, self._run)
        self._work: dict[str, Work] = {}
        self._stops: dict[str, Stop] = {}
        self.on_open_kinds: Callable[[set[str]], None] = lambda kinds: None
        """Told every second what kinds of job are open, at any gateway."""

    def define(self, kind: str, work: Work, stop: Stop | None = None) -> None:
        """Without a `stop`, a job can be cancelled only while it is queued."""
        self._work[kind] = work
        if stop:
            self._stops[kind] = stop

    @asynccontextmanager
    async def submitting(
        self, tenant: str, kind: str, payload: bytes, only_one_for: str | None = None
    ) -> AsyncIterator[str]:
        """Gives the job's id. It is stored before the block, and queued after it unless that fails."""
        columns = self._table.c
        answer = JobAnswer(id=secrets.token_hex(16), state="queued", progress=0, cost=Cost())
        this = columns.id == answer.id

        def add(c: Connection) -> None:
            take_lock(c, "jobs")
            others = c.execute(
                select(columns.id, columns.target).where(columns.tenant == tenant, columns.state.in_(OPEN))
            ).all()
            if twin := next(
                (other.id for other in others if only_one_for and other.target == only_one_for), None
            ):
                detail = f"{only_one_for} is in {kind} already; wait for the job {twin}, or cancel it"
                raise Conflict(f"already_{kind}", detail)
            if len(others) >= MAX_OPEN:
                raise Unavailable("queue_full", f"{MAX_OPEN} jobs are already queued or running", 10)
            row = {
                "id": answer.id,
                "tenant": tenant,
                "kind": kind,
                "target": only_one_for,
                "payload": payload,
            }
            # An empty worker, unlike a null one, keeps the job from being taken while the block runs.
            c.execute(self._table.insert(), row | _columns(answer) | {"worker": b""})

        await self._database.transact(add)
        try:
            async with self._beating(this):
                yield answer.id
        except BaseException:
            await self._database.transact(lambda c: c.execute(self._table.delete().where(this)))
            raise
        await self._database.transact(
            lambda c: c.execute(self._table.update().where(this).values(worker=None))
        )
        await self._queue.put(answer.id)

    async def find(self, tenant: str, job: str) -> JobAnswer:
        return JobAnswer.model_validate_json((await self._row(tenant, job)).answer)

    async def cancel(self, tenant: str, job: str) -> JobAnswer:
        row = await self._row(tenant, job)
        stop, answer = self._stops.get(row.kind), JobAnswer.model_validate_json(row.answer)
        may_stop = self._table.c.state.in_(OPEN if stop else ["queued"])
        is_cancelled = await self._save(answer.model_copy(update={"state": "cancelled"}), may_stop)
        if is_cancelled and stop and await stop(row.payload):
            await self._save(answer.model_copy(update={"state": "done", "progress": 1}))
        if (answer := await self.find(tenant, job)).state == "running":
            raise Conflict("cannot_cancel", f"a {row.kind} that has begun must run to its end")
        return answer

    async def _row(self, tenant: str, job: str) -> Row[Any]:
        query = self._table.select().where(self._table.c.id == job, self._table.c.tenant == tenant)
        if (row := await self._database.transact(lambda c: c.execute(query).first())) is None:
            raise NotFound("unknown_job", f"there is no job {job}")
        return row

    async def serve(self) -> None:
        await asyncio.gather(self._queue.listen(), self._keep_sweeping())

    async def _keep_sweeping(self) -> None:
        columns = self._table.c

        def sweep(c: Connection) -> list[Row[Any]]:
            if old := c.scalars(select(columns.id).where(columns.touched < time.time() - KEPT_SECONDS)).all():
                c.execute(self._table.delete().where(columns.id.in_(old), ~columns.state.in_(OPEN)))
            return list(
                c.execute(select(columns.id, columns.kind, columns.touched).where(columns.state.in_(OPEN)))
            )

        while True:
            with suppress(Unavailable):
                rows = await self._database.transact(sweep)
                self.on_open_kinds({row.kind for row in rows})
                for row in rows:
                    if row.touched < time.time() - STALE_SECONDS:
                        await self._queue.put(row.id)
            await asyncio.sleep(BEAT_SECONDS)

    async def _run(self, job_id: str) -> None:
        columns, worker = self._table.c, secrets.token_bytes(16)
        is_free = or_(columns.worker.is_(None), columns.touched < time.time() - STALE_SECONDS)
        this = self._table.update().where(columns.id == job_id, columns.state.in_(OPEN))
        take = this.where(is_free).values(worker=worker, touched=time.time()).returning(self._table)
        if (row := await self._database.transact(lambda c: c.execute(take).first())) is None:
            return
        request_id.set(job_id)
        job = Job(row, lambda answer: self._save(answer, columns.worker == worker, columns.state.in_(OPEN)))
        async with self._beating(columns.id == job_id, columns.worker == worker):
            with suppress(Cancelled):
                await self._finish(job, self._work[row.kind])

    @asynccontextmanager
    async def _beating(self, *conditions: ColumnElement[bool]) -> AsyncIterator[None]:
        def beat(c: Connection) -> None:
            c.execute(self._table.update().where(*conditions).values(touched=time.time()))

        async def keep_beating() -> None:
            while True:
                await asyncio.sleep(BEAT_SECONDS)
                with suppress(Unavailable):
                    await self._database.transact(beat)

        beating = asyncio.create_task(keep_beating())
        try:
            yield
        finally:
            beating.cancel()

    async def _finish(self, job: Job, work: Work) -> None:
        await job.report(state="running")
        try:
            await work(job)
        except Cancelled:
            raise
        except Exception as error:
            if isinstance(error, Unavailable) and error.code == "database_down":
                # The job stays open, and is queued again once it is stale.
                return
            problem = as_problem(error)
            log.warning("the job failed: %s", problem.code, exc_info=None if problem is error else error)
            await job.report(state="failed", error=Problem.of(problem))
        else:
            await job.report(state="done", progress=1)

    async def _save(self, answer: JobAnswer, *conditions: ColumnElement[bool]) -> bool:
        update = (
            self._table.update().where(self._table.c.id == answer.id, *conditions).values(_columns(answer))
        )
        return bool(await self._database.transact(lambda c: c.execute(update).rowcount))


def _columns(answer: JobAnswer) -> dict[str, Any]:
    return {"state": answer.state, "answer": answer.model_dump_json(), "touched": time.time()}
