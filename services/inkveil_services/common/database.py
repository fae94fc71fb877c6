"""Opening a service's own database, migrated to this release."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Connection, Engine, MetaData, create_engine, event

from inkveil.errors import Conflict

T = TypeVar("T")

DATABASE_FILE = "state.db"


class Database:
    def __init__(self, folder: Path, migrations: Path) -> None:
        self._engine = _migrated(folder, migrations)
        self._connection = self._engine.connect()
        metadata = MetaData()
        metadata.reflect(self._engine)
        self.tables = metadata.tables
        # SQLite has one writer, and one thread keeps writes in the order that they were asked for.
        self._thread = ThreadPoolExecutor(1)

    def run(self, action: Callable[[Connection], T]) -> T:
        """Run `action` in one transaction, which is on disk when this returns."""
        with self._connection.begin():
            return action(self._connection)

    async def transact(self, action: Callable[[Connection], T]) -> T:
        """As `run`, off the event loop."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, self.run, action)

    async def scrub(self) -> None:
        """Empty the journal, which still holds what was deleted or overwritten."""

        def checkpoint() -> None:
            with closing(self._engine.raw_connection()) as connection:
                connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

        await asyncio.get_running_loop().run_in_executor(self._thread, checkpoint)


def _migrated(folder: Path, migrations: Path) -> Engine:
    path = folder / DATABASE_FILE
    # Parameters hold shares, which must not reach a log by way of an error's text.
    engine = create_engine(
        URL.create("sqlite", database=str(path)), hide_parameters=True, connect_args={"timeout": 30}
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        # The driver's own transactions leave out DDL, so a crash could leave half a migration.
        connection.isolation_level = None
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON;")

    @event.listens_for(engine, "begin")
    def begin(connection: Any) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    config = Config()
    for option, value in (
        ("script_location", Path(__file__).parent / "alembic"),
        ("version_locations", migrations),
    ):
        config.set_main_option(option, str(value).replace("%", "%%"))
    config.set_main_option("path_separator", "newline")
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise Conflict("unknown_format", f"{path} was written by a newer release: {error}") from None
    return engine
