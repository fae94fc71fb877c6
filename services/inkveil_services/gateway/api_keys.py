"""The gateway's API keys. They are 256 random bits, so a plain hash is enough to store them by."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from cachetools import TTLCache, cached
from sqlalchemy import Engine, MetaData, Table, select

from inkveil.errors import Forbidden, Unauthorized
from inkveil.wire.cluster import Scope
from inkveil_services.common.database import open_database

CACHE_SECONDS = 1
"""For this long a revoked key can still list models. The servers refuse all else at once."""


def open_gateway_database(folder: Path) -> Engine:
    return open_database(folder / "gateway", Path(__file__).parent / "migrations")


class Caller(NamedTuple):
    name: str
    tenant: str
    scopes: Sequence[Scope]

    def require(self, scope: Scope) -> None:
        if scope not in self.scopes:
            raise Forbidden("missing_scope", f"the key {self.name} lacks the {scope} scope")


class ApiKeys:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._keys = Table("api_keys", MetaData(), autoload_with=engine)
        self._callers = select(*(self._keys.c[column] for column in Caller._fields))
        self.caller = cached(TTLCache(1024, CACHE_SECONDS))(self._look_up)

    def add(self, key: str, caller: Caller) -> None:
        row = {**caller._asdict(), "key_hash": sha256(key.encode()).digest()}
        with self._engine.begin() as connection:
            connection.execute(self._keys.delete().where(self._keys.c.name == caller.name))
            connection.execute(self._keys.insert(), row)

    def revoke(self, name: str) -> None:
        with self._engine.begin() as connection:
            connection.execute(self._keys.delete().where(self._keys.c.name == name))

    def _look_up(self, key: str) -> Caller:
        with self._engine.connect() as connection:
            row = connection.execute(
                self._callers.where(self._keys.c.key_hash == sha256(key.encode()).digest())
            ).first()
        if row is None:
            raise Unauthorized("unknown_key", "the API key is unknown or has been revoked")
        return Caller(*row)
