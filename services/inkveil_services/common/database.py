"""Opening a service's own database, migrated to this release."""

from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import URL, Engine, create_engine, event

from inkveil.errors import Conflict

DATABASE_FILE = "state.db"


def open_database(folder: Path, migrations: Path) -> Engine:
    path = folder / DATABASE_FILE
    # Parameters hold shares, which must not reach a log by way of an error's text.
    engine = create_engine(URL.create("sqlite", database=str(path)), hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        # The driver's own transactions leave out DDL, so a crash could leave half a migration.
        connection.isolation_level = None
        connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA busy_timeout=30000;"
        )

    @event.listens_for(engine, "begin")
    def begin(connection: Any) -> None:
        connection.exec_driver_sql("BEGIN")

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
