"""Reading galleries and subjects from this server's storage."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from inkveil.errors import NotFound
from inkveil.mpc.sharing import Share, Sharing
from inkveil.wire.gallery_settings import Calibration, Settings
from inkveil_services.compute.galleries.vault import Vault
from inkveil_services.compute.store import Store

IMPOSTORS = "-"
"""The name under which a trained voice gallery keeps its impostors' windows. No subject can have it."""


@dataclass(frozen=True)
class GalleryRow:
    id: bytes
    tenant: str
    name: str
    settings: Settings
    calibration: Calibration
    head: bytes
    """The id of its last write."""
    generation: int
    """Like `head`, as of the moment that the row was read."""

    @property
    def record_words(self) -> int:
        return self.calibration.dimensions + 1


def unknown_gallery(name: str) -> NotFound:
    return NotFound("unknown_gallery", f"there is no gallery named {name}")


class Subject(NamedTuple):
    slot: int
    name: str
    amount: int


class Records:
    """Methods that take a connection run inside `Store.under`, which also guards the key files."""

    def __init__(self, store: Store, home: Path, sharing: Sharing) -> None:
        self.store, self.home, self.sharing = store, home, sharing
        self.gallery_table, self.subject_table = store.tables["galleries"], store.tables["subjects"]
        self._subjects = select(*(self.subject_table.c[column] for column in Subject._fields))

    def vault(self, c: Connection, gallery: GalleryRow, ahead: int = 0) -> Vault:
        """The gallery's current generation of keys, or one to come."""
        generation = c.scalar(
            select(self.gallery_table.c.generation).where(self.gallery_table.c.id == gallery.id)
        )
        if generation is None:
            raise unknown_gallery(gallery.name)
        return Vault(self.home, gallery.id, generation + ahead, gallery.calibration.encoder)

    def galleries(
        self, c: Connection, *conditions: ColumnElement[bool], limit: int | None = None
    ) -> list[GalleryRow]:
        query = (
            self.gallery_table.select().where(*conditions).order_by(self.gallery_table.c.name).limit(limit)
        )
        return [
            GalleryRow(
                row.id,
                row.tenant,
                row.name,
                Settings.model_validate_json(row.settings),
                Calibration.model_validate_json(row.calibration),
                row.head,
                row.generation,
            )
            for row in c.execute(query)
        ]

    def by_id(self, c: Connection, gallery: bytes) -> GalleryRow | None:
        return next(iter(self.galleries(c, self.gallery_table.c.id == gallery)), None)

    def by_name(self, c: Connection, tenant: str, name: str) -> GalleryRow | None:
        columns = self.gallery_table.c
        return next(iter(self.galleries(c, columns.tenant == tenant, columns.name == name)), None)

    def count(self, c: Connection, gallery: bytes) -> int:
        return c.execute(select(func.count()).where(self.subject_table.c.gallery == gallery)).scalar_one()

    def subjects(self, c: Connection, gallery: bytes, *conditions: ColumnElement[bool]) -> list[Subject]:
        return [
            Subject(*row)
            for row in c.execute(self._subjects.where(self.subject_table.c.gallery == gallery, *conditions))
        ]

    def named(self, c: Connection, gallery: bytes, names: Sequence[str]) -> list[Subject]:
        chunks = (names[start : start + 4096] for start in range(0, len(names), 4096))
        return [
            found
            for chunk in chunks
            for found in self.subjects(c, gallery, self.subject_table.c.name.in_(chunk))
        ]

    def page(self, c: Connection, gallery: bytes, after: str | None, limit: int) -> list[Subject]:
        columns = self.subject_table.c
        query = self._subjects.where(
            columns.gallery == gallery, columns.name > (after or ""), columns.name != IMPOSTORS
        )
        return [Subject(*row) for row in c.execute(query.order_by(columns.name).limit(limit))]

    def opened(
        self, c: Connection, gallery: GalleryRow, *conditions: ColumnElement[Any]
    ) -> tuple[list[int], Share]:
        """The slots of the subjects that meet the conditions, and this server's shares of their records."""
        columns = self.subject_table.c
        rows = c.execute(
            select(columns.slot, columns.record).where(columns.gallery == gallery.id, *conditions)
        ).all()
        slots = [row.slot for row in rows]
        width = gallery.record_words * self.sharing.words
        return slots, self.vault(c, gallery).open(slots, [row.record for row in rows], width).view(
            self.sharing.dtype
        )
