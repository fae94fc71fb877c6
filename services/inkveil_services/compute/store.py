"""A compute server's database. It holds plain shares: masks never outlive an epoch."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from sqlalchemy import Connection, MetaData, Table, select
from sqlalchemy.exc import IntegrityError

from inkveil_services.common.database import open_database

T = TypeVar("T")


class ModelRow(NamedTuple):
    id: bytes
    tenant: str
    name: str
    version: int
    manifest: str
    program: str


class Store:
    def __init__(self, folder: Path) -> None:
        self._engine = open_database(folder, Path(__file__).parent / "migrations")
        metadata = MetaData()
        metadata.reflect(self._engine)
        self.tables: dict[str, Table] = dict(metadata.tables)
        self._models, self._seen = self.tables["models"], self.tables["seen_requests"]
        # SQLite has one writer, and one thread keeps writes in the order that they were asked for.
        self._thread = ThreadPoolExecutor(1)

    async def transact(self, action: Callable[[Connection], T]) -> T:
        """Run `action` in one transaction, which is on disk when this returns."""

        def run() -> T:
            with self._engine.begin() as connection:
                return action(connection)

        return await asyncio.get_running_loop().run_in_executor(self._thread, run)

    async def is_first_sight(self, request_id: bytes, expires: int) -> bool:
        try:
            await self.transact(
                lambda c: c.execute(self._seen.insert(), {"id": request_id, "expires": expires})
            )
        except IntegrityError:
            return False
        return True

    async def forget_requests(self, expired_before: float) -> None:
        await self.transact(
            lambda c: c.execute(self._seen.delete().where(self._seen.c.expires < expired_before))
        )

    async def add_model(self, row: ModelRow, share: bytes) -> None:
        await self.transact(lambda c: c.execute(self._models.insert(), {**row._asdict(), "share": share}))

    async def models(self) -> list[ModelRow]:
        query = select(*(self._models.c[column] for column in ModelRow._fields))
        return await self.transact(lambda c: [ModelRow(*row) for row in c.execute(query)])

    async def model_share(self, model_id: bytes) -> bytes:
        query = select(self._models.c.share).where(self._models.c.id == model_id)
        share: bytes = await self.transact(lambda c: c.execute(query).scalar_one())
        return share
