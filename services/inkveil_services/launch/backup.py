"""One service's backup: a zip file of its database, and of its keys if asked. Never of `subject-keys/`."""

import os
import shutil
import sqlite3
import tempfile
import zlib
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Literal, Self
from zipfile import BadZipFile, ZipFile

from inkveil.errors import BadInput, Conflict, NotFound, parse
from inkveil.files import sync_folder
from inkveil.wire.cluster import Cluster, Message
from inkveil_services.common.folders import DATABASE_FILE
from inkveil_services.common.settings import Settings
from inkveil_services.launch.key_files import held_keys, install_keys, key_files, keys_in

MANIFEST_FILE = "backup.json"


class Manifest(Message):
    format: Literal[1] = 1
    role: str
    protocol: str
    parties: int
    made: datetime

    @classmethod
    def of(cls, folder: Path, role: str) -> Self:
        cluster = Cluster.read(folder)
        if role not in cluster.roles:
            raise BadInput("unknown_role", f"the role must be one of {', '.join(cluster.roles)}")
        made = datetime.now(UTC).replace(microsecond=0)
        return cls(role=role, protocol=cluster.protocol, parties=len(cluster.servers), made=made)

    @property
    def holder(self) -> str:
        return f"{self.role} ({self.protocol}, {self.parties} servers)"


def back_up(folder: Path, role: str, out: IO[bytes], with_keys: bool = False) -> list[str]:
    """Safe while the service runs. Returns the names of the files that went in."""
    manifest, database = Manifest.of(folder, role), folder / role / DATABASE_FILE
    files = held_keys(folder, role) if with_keys else {}
    if _uses_postgresql() and not with_keys:
        raise BadInput("not_sqlite", "INKVEIL_DATABASE_URL is set; back that database up with pg_dump")
    has_database = database.exists() and not _uses_postgresql()
    if not files and not has_database:
        detail = (
            f"{folder / role} holds no {'keys' if with_keys else 'database; --with-keys backs up its keys'}"
        )
        raise NotFound("nothing_to_back_up", detail)
    # The copy holds shares, so it stays on the service's own disk.
    with tempfile.TemporaryDirectory(dir=folder / role) as scratch:
        if has_database:
            files[DATABASE_FILE] = Path(scratch, DATABASE_FILE)
            _snapshot(database, files[DATABASE_FILE])
        with ZipFile(out, "w", strict_timestamps=False) as archive:
            archive.writestr(MANIFEST_FILE, manifest.encode())
            for name, path in files.items():
                archive.write(path, name)
    return list(files)


def restore(folder: Path, role: str, source: IO[bytes], replace: bool = False) -> tuple[Manifest, list[str]]:
    """Keys that the service still has are kept, since they may be newer. Returns what was put back."""
    here, home = Manifest.of(folder, role), folder / role
    home.mkdir(0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home) as name:
        scratch = Path(name)
        manifest = _unpack(source, scratch, role)
        # Another server's shares have the same versions as this one's, so the servers would not notice.
        if manifest.holder != here.holder:
            raise Conflict("other_backup", f"this is a backup of {manifest.holder}, not of {here.holder}")
        held = held_keys(folder, role)
        lost = {file: path for file, path in keys_in(scratch, role).items() if file not in held}
        restored = list(lost)
        if (scratch / DATABASE_FILE).exists():
            if _uses_postgresql():
                raise BadInput(
                    "not_sqlite", "INKVEIL_DATABASE_URL is set, and this backup holds a SQLite database"
                )
            _put_back(scratch / DATABASE_FILE, home / DATABASE_FILE, replace)
            restored.append(DATABASE_FILE)
        if lost:
            install_keys(folder, role, lost)
    return manifest, restored


def _uses_postgresql() -> bool:
    return bool(Settings.read().database_url)


def _snapshot(database: Path, copy: Path) -> None:
    try:
        with closing(sqlite3.connect(database, timeout=30)) as live, closing(sqlite3.connect(copy)) as target:
            live.backup(target)
    except sqlite3.DatabaseError as error:
        raise Conflict("damaged_database", f"{database} cannot be copied: {error}") from None
    copy.chmod(0o600)


def _unpack(source: IO[bytes], scratch: Path, role: str) -> Manifest:
    """Reading a member checks its CRC, so damage is found before anything is replaced."""
    try:
        with tempfile.TemporaryFile(dir=scratch) as seekable:
            shutil.copyfileobj(source, seekable)
            with ZipFile(seekable) as archive:
                _check_directory(archive)
                for name in {DATABASE_FILE, *key_files(role).values()} & {*archive.namelist()}:
                    archive.extract(name, scratch)
                return parse(Manifest, archive.read(MANIFEST_FILE), "invalid_backup", MANIFEST_FILE)
    except BadZipFile, KeyError, EOFError, RuntimeError, zlib.error:
        raise BadInput("invalid_backup", "the file is damaged, or was not made by `inkveil backup`") from None


def _check_directory(archive: ZipFile) -> None:
    """No CRC covers a zip file's list of members, and damage to it would hide one."""
    for member in archive.infolist():
        # A backup has no comments, so one has swallowed the entries after it.
        if member.comment or member.header_offset < 0:
            raise BadZipFile
        # Opening compares the name with the member's own header.
        archive.open(member).close()


def _put_back(copy: Path, database: Path, replace: bool) -> None:
    if database.exists():
        if not replace:
            raise Conflict("state_exists", f"{database} exists, and may be newer; --replace discards it")
        _check_unused(database)
    for journal in ("-wal", "-shm"):
        Path(f"{database}{journal}").unlink(missing_ok=True)
    copy.chmod(0o600)
    with copy.open("rb") as file:
        os.fsync(file.fileno())
    copy.replace(database)
    sync_folder(database.parent)


def _check_unused(database: Path) -> None:
    """By SQLite's own lock, since a process id means nothing in another container."""
    try:
        with closing(sqlite3.connect(database, timeout=0)) as connection:
            connection.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT;")
    except sqlite3.DatabaseError as error:
        # Any other error means a damaged database, which is what backups are for.
        if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
            raise Conflict("service_running", f"{database} is in use; stop the service first") from None
