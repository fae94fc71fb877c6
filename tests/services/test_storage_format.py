"""Databases from other releases."""

import sqlite3
from contextlib import closing

import pytest
import uvloop
from alembic import command

from inkveil.errors import Conflict
from inkveil_services.compute.store import Store


def execute(folder, *statement):
    with closing(sqlite3.connect(folder / "state.db")) as database, database:
        return database.execute(*statement).fetchall()


def test_a_database_of_the_first_format_is_migrated_whole(tmp_path, monkeypatch):
    upgrade = command.upgrade
    with monkeypatch.context() as patch:
        patch.setattr(command, "upgrade", lambda config, _: upgrade(config, "0001"))
        Store(tmp_path)
    execute(tmp_path, "INSERT INTO models VALUES (?, 't', 'm', 3, '{}', '[]', ?)", (b"id", b"share"))

    async def read():
        store = Store(tmp_path)
        (row,) = await store.models()
        return row, await store.model_share(row), "subjects" in store.tables

    assert uvloop.run(read()) == ((b"id", "t", "m", 3, b"", "{}", "[]"), b"share", True)


def test_a_database_from_a_newer_release_is_refused_untouched(tmp_path):
    Store(tmp_path)
    execute(tmp_path, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer release"):
        Store(tmp_path)
    assert execute(tmp_path, "SELECT * FROM alembic_version") == [("9999",)]
