"""A compute server's database: its models, and the requests that it has seen. Masks are never stored."""

from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from inkveil.errors import epoch_changed
from inkveil_services.common.database import Database


class ModelRow(NamedTuple):
    id: bytes
    tenant: str
    name: str
    version: int
    head: bytes
    """The refresh that last changed its shares, if any has."""
    manifest: str
    program: str


class Store(Database):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder, Path(__file__).parent / "migrations")
        self._models, self._seen = self.tables["models"], self.tables["seen_requests"]
        self._see = self._seen.insert()

    async def is_first_sight(self, request_id: bytes, expires: int) -> bool:
        try:
            await self.transact(lambda c: c.execute(self._see, {"id": request_id, "expires": expires}))
        except IntegrityError:
            return False
        return True

    async def has_seen(self, request_id: bytes) -> bool:
        query = select(self._seen.c.id).where(self._seen.c.id == request_id)
        return await self.transact(lambda c: c.scalar(query) is not None)

    async def forget_requests(self, expired_before: float) -> None:
        await self.transact(
            lambda c: c.execute(self._seen.delete().where(self._seen.c.expires < expired_before))
        )

    async def add_model(self, row: ModelRow, share: bytes) -> None:
        await self.transact(lambda c: c.execute(self._models.insert(), {**row._asdict(), "share": share}))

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
