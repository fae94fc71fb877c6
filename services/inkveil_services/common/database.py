"""Opening a service's own database, migrated to this release: SQLite in its folder, or PostgreSQL by URL."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, MetaData, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from inkveil.errors import BadInput, Conflict, Unavailable
from inkveil_services.common.folders import DATABASE_FILE

log = logging.getLogger(__name__)


# A process that stalls in a transaction must not hold up its namesakes, nor a silent database this one.
_POSTGRESQL_LIMITS = {
    "options": "-c idle_in_transaction_session_timeout=15s",
    "connect_timeout": 3,
    "tcp_user_timeout": 8000,
    "keepalives_idle": 3,
    "keepalives_interval": 1,
}


def take_lock(c: Connection, name: str) -> None:
    """Keep others that take it waiting until the transaction ends. In SQLite every transaction does."""
    if c.dialect.name == "postgresql":
        c.execute(select(func.pg_advisory_xact_lock(func.hashtext(name))))


class Database:
    def __init__(self, folder: Path, migrations: Path, url: str | None, facts: dict[str, str]) -> None:
        """`facts` say whose it is. They are stored at first, and a database with others is refused untouched."""
        self._engine = _postgresql(url.replace("{role}", folder.name)) if url else _sqlite(folder)
        place = self._engine.url.render_as_string() if url else str(folder / DATABASE_FILE)
        try:
            self._connection = self._engine.connect()
        except OperationalError as error:
            cause = str(error.orig).partition("\n")[0]
            raise Unavailable("database_down", f"{place} cannot be opened: {cause}") from None
        metadata = MetaData()
        with self._connection.begin():
            take_lock(self._connection, "migration")
            _migrate(self._connection, migrations, place)
            metadata.reflect(self._connection)
            self.tables = metadata.tables
            self._check_facts(facts, place)
        # One thread keeps writes in the order that they were asked for.
        self._thread = ThreadPoolExecutor(1)

    def _check_facts(self, facts: dict[str, str], place: str) -> None:
        stored = {row.name: row.value for row in self._connection.execute(self.tables["facts"].select())}
        for name, value in facts.items():
            if name not in stored:
                self._connection.execute(self.tables["facts"].insert(), {"name": name, "value": value})
            elif stored[name] != value:
                raise Conflict("other_state", f"{place} was made for the {name} {stored[name]}, not {value}")

    def run[T](self, action: Callable[[Connection], T]) -> T:
        """Run `action` in one transaction, which is on disk when this returns."""
        try:
            with self._connection.begin():
                return action(self._connection)
        except DBAPIError as error:
            if not (error.connection_invalidated or isinstance(error, OperationalError)):
                raise
            log.error("the database failed: %s", type(error.orig).__name__)
            raise Unavailable("database_down", "a service cannot use its database") from None

    def transact[T](self, action: Callable[[Connection], T]) -> asyncio.Future[T]:
        """As `run`, off the event loop."""
        return asyncio.get_running_loop().run_in_executor(self._thread, self.run, action)

    async def scrub(self) -> None:
        """Empty SQLite's journal, which still holds what was deleted or overwritten."""

        def checkpoint() -> None:
            with closing(self._engine.raw_connection()) as connection:
                connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

        if self._engine.dialect.name == "sqlite":
            await asyncio.get_running_loop().run_in_executor(self._thread, checkpoint)


def _engine(url: URL, options: dict[str, Any]) -> Engine:
    # Parameters hold shares, which must not reach a log by way of an error's text.
    return create_engine(url, hide_parameters=True, connect_args=options)


def _postgresql(text: str) -> Engine:
    try:
        url = make_url(text)
    except ArgumentError, ValueError:
        url = URL.create("unknown")
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise BadInput("invalid_setting", "INKVEIL_DATABASE_URL must be a postgresql:// URL")
    limits = {name: value for name, value in _POSTGRESQL_LIMITS.items() if name not in url.query}
    return _engine(url.set(drivername="postgresql+psycopg"), limits)


def _sqlite(folder: Path) -> Engine:
    engine = _engine(URL.create("sqlite", database=str(folder / DATABASE_FILE)), {"timeout": 30})

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        # The driver's own transactions leave out DDL, so a crash could leave half a migration.
        connection.isolation_level = None
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON;")

    @event.listens_for(engine, "begin")
    def begin(connection: Any) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine


def _migrate(connection: Connection, migrations: Path, place: str) -> None:
    config = Config()
    for option, value in (
        ("script_location", Path(__file__).parent / "alembic"),
        ("version_locations", migrations),
    ):
        config.set_main_option(option, str(value).replace("%", "%%"))
    config.set_main_option("path_separator", "newline")
    config.attributes["connection"] = connection
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        detail = f"{place} was written by a newer release, or by another service: {error}"
        raise Conflict("unknown_format", detail) from None
