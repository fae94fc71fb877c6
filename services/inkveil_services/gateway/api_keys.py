"""The gateway's API keys. They are 256 random bits, so a plain hash is enough to store them by."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from cachetools import TTLCache
from sqlalchemy import Connection, select

from inkveil.errors import Unauthorized
from inkveil.wire.cluster import Scope
from inkveil_services.common.database import Database

CACHE_SECONDS = 1
"""For this long the gateway may still admit a revoked key. The servers refuse it at once."""


def gateway_database(folder: Path) -> Database:
    return Database(folder / "gateway", Path(__file__).parent / "migrations")


class Caller(NamedTuple):
    name: str
    tenant: str
    scopes: Sequence[Scope]


class ApiKeys:
    def __init__(self, database: Database) -> None:
        self._database, self._keys = database, database.tables["api_keys"]
        self._recent: TTLCache[bytes, Caller] = TTLCache(1024, CACHE_SECONDS)

    def add(self, key: str, caller: Caller) -> None:
        def replace(c: Connection) -> None:
            self._remove(c, caller.name)
            c.execute(self._keys.insert(), {**caller._asdict(), "key_hash": sha256(key.encode()).digest()})

        self._database.run(replace)

    def revoke(self, name: str) -> None:
        self._database.run(lambda c: self._remove(c, name))

    async def caller(self, key: str) -> Caller:
        key_hash = sha256(key.encode()).digest()
        if (caller := self._recent.get(key_hash)) is None:
            query = select(*(self._keys.c[column] for column in Caller._fields)).where(
                self._keys.c.key_hash == key_hash
            )
            if (row := await self._database.transact(lambda c: c.execute(query).first())) is None:
                raise Unauthorized("unknown_key", "the API key is unknown or has been revoked")
            caller = self._recent[key_hash] = Caller(*row)
        return caller

    def _remove(self, c: Connection, name: str) -> None:
        c.execute(self._keys.delete().where(self._keys.c.name == name))
