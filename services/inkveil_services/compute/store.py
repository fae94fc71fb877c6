"""A compute server's database: its models, the requests that it has seen, and claims. Masks are never stored."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, exists, func, select
from sqlalchemy.exc import IntegrityError

from inkveil.errors import Unavailable, epoch_changed
from inkveil_services.common.database import Database, take_lock

Title = tuple[str, str]
"""A tenant, and the name of one of its models or galleries."""
HOUSE: Title = ("", "")
"""Stands for all that belongs to no gallery. No tenant has an empty name."""


class ModelRow(NamedTuple):
    id: bytes
    tenant: str
    name: str
    version: int
    head: bytes
    """The refresh that last changed its shares, if any has."""
    manifest: str
    program: str
    confirmed: bool = False
    """Every server is known to have stored it."""


class Claim(NamedTuple):
    """The right to read and write one gallery, which a later claim ends.

    It fences off other groups of servers on the same database, and what is left running of an earlier epoch.
    """

    title: Title
    holder: bytes


class Store(Database):
    def __init__(self, folder: Path, url: str | None = None, facts: dict[str, str] | None = None) -> None:
        super().__init__(folder, Path(__file__).parent / "migrations", url, facts or {})
        self._models, self._seen, self._claims, self._changes = (
            self.tables[name] for name in ("models", "seen_requests", "claims", "model_changes")
        )
        self._see, self._count_changes = self._seen.insert(), select(self._changes.c["count"])
        self._titled = self._claims.c.tenant == bindparam("t"), self._claims.c.name == bindparam("n")
        self._holder = select(self._claims.c.holder).where(*self._titled).with_for_update()
        self.model_changes = 0
        """How often the models had changed when this process last looked, as it does for every request."""

    async def first_sight(self, request_id: bytes, expires: int) -> Awaitable[None] | None:
        """None if the id has been seen. Otherwise it is being stored, and is on disk once the result is awaited."""
        loop = asyncio.get_running_loop()
        is_new: asyncio.Future[None] = loop.create_future()

        def see(c: Connection) -> None:
            c.execute(self._see, {"id": request_id, "expires": expires})
            self.look_for_changes(c)
            loop.call_soon_threadsafe(is_new.set_result, None)

        stored = self.transact(see)
        # A request that fails meanwhile never awaits it, and `run` has logged any failure.
        stored.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.wait([is_new, stored], return_when=asyncio.FIRST_COMPLETED)
        if not is_new.done():
            with suppress(IntegrityError):
                await stored
            return None
        return stored

    async def is_first_sight(self, request_id: bytes, expires: int) -> bool:
        if stored := await self.first_sight(request_id, expires):
            await stored
        return stored is not None

    async def has_seen(self, request_id: bytes) -> bool:
        query = select(self._seen.c.id).where(self._seen.c.id == request_id)
        return await self.transact(lambda c: c.scalar(query) is not None)

    async def prune(self, before: float) -> None:
        """Forget requests that have expired, and claims on names that have no gallery."""
        claims, galleries = self._claims.c, self.tables["galleries"].c
        in_use = exists().where(galleries.tenant == claims.tenant, galleries.name == claims.name)
        idle = self._claims.delete().where(claims.since < before, claims.tenant != HOUSE[0], ~in_use)
        await self.transact(lambda c: c.execute(self._seen.delete().where(self._seen.c.expires < before)))
        await self.transact(lambda c: c.execute(idle))

    async def take(self, claim: Claim) -> None:
        def replace(c: Connection) -> None:
            take_lock(c, "claims")
            self.drop_claim(c, claim.title)
            row = {"tenant": claim.title[0], "name": claim.title[1], "holder": claim.holder}
            c.execute(self._claims.insert(), row | {"since": int(time.time())})

        await self.transact(replace)

    def drop_claim(self, c: Connection, title: Title) -> None:
        c.execute(self._claims.delete().where(*self._titled), {"t": title[0], "n": title[1]})

    def holds(self, c: Connection, claim: Claim) -> bool:
        """If so, it does until the transaction ends."""
        return bool(c.scalar(self._holder, {"t": claim.title[0], "n": claim.title[1]}) == claim.holder)

    async def under[T](self, claim: Claim, action: Callable[[Connection], T]) -> T:
        """`transact`, if the claim still stands."""

        def fenced(c: Connection) -> T:
            if not self.holds(c, claim):
                raise Unavailable("epoch_changed", "the gallery has just been taken over, or erased from")
            return action(c)

        return await self.transact(fenced)

    def look_for_changes(self, c: Connection) -> int:
        self.model_changes = int(c.execute(self._count_changes).scalar_one())
        return self.model_changes

    async def note_change(self, confirmed: bytes | None = None) -> None:
        """Tell every group, and every later epoch, that its models are out of date."""

        def count(c: Connection) -> None:
            c.execute(self._models.update().where(self._models.c.id == confirmed).values(confirmed=True))
            c.execute(self._changes.update().values(count=self._changes.c["count"] + 1))

        await self.transact(count)

    def highest_version(self, c: Connection, title: Title) -> int:
        columns = self._models.c
        return (
            c.scalar(
                select(func.max(columns.version)).where(columns.tenant == title[0], columns.name == title[1])
            )
            or 0
        )

    def add_model(self, c: Connection, row: ModelRow, share: bytes) -> None:
        """It takes the place of what a failed publish left under its number at this server alone."""
        columns = self._models.c
        same = columns.tenant == row.tenant, columns.name == row.name, columns.version == row.version
        c.execute(self._models.delete().where(*same, ~columns.confirmed))
        c.execute(self._models.insert(), {**row._asdict(), "share": share})

    async def models(self) -> list[ModelRow]:
        query = select(*(self._models.c[column] for column in ModelRow._fields))
        return await self.transact(lambda c: [ModelRow(*row) for row in c.execute(query)])

    async def model_share(self, row: ModelRow) -> bytes:
        """A share from after a refresh must never meet a peer's from before it."""
        query = select(self._models.c.share).where(
            self._models.c.id == row.id, self._models.c.head == row.head
        )
        share: bytes | None = await self.transact(lambda c: c.scalar(query))
        if share is None:
            raise epoch_changed()
        return share
