"""Writes that reach every server or none.

A write is first stored as pending. It is applied once every server has said that it has it, and
acknowledged once every server has applied it. If that is cut short, the next claim settles it; see
`recovery`. A target has one write at a time.
"""

from functools import partial
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field, TypeAdapter
from sqlalchemy import ColumnElement, Connection, bindparam, select

from inkveil.mpc.randomness import KEY_BYTES, Stream
from inkveil.mpc.ring import Ring
from inkveil.wire.cluster import Message
from inkveil.wire.gallery_settings import Calibration, Settings
from inkveil.wire.parts import bytes_to_words, split_parts, words_to_bytes
from inkveil_services.compute.galleries import vault
from inkveil_services.compute.galleries.parcels import Parcel, Parcels
from inkveil_services.compute.galleries.records import GalleryRow, Records, Subject
from inkveil_services.compute.store import HOUSE, Claim, Title

RESHARED_WORDS = 1 << 19
"""In one transaction, so that other requests get a turn at the database."""


class NewGallery(Message):
    kind: Literal["new_gallery"] = "new_gallery"
    tenant: str
    name: str
    settings: Settings
    calibration: Calibration


class PutSubjects(Message):
    """The payload is their sealed records."""

    kind: Literal["put_subjects"] = "put_subjects"
    subjects: list[Subject]


class PutParcels(Message):
    """The payload is the sealed parcels. The subjects of a trained gallery have no record beside those."""

    kind: Literal["put_parcels"] = "put_parcels"
    subjects: list[Subject] = Field(default_factory=list)
    parcels: list[Parcel]
    dropped: list[Parcel] = Field(default_factory=list)


class Reshare(Message):
    """The payload is seeds, whose streams cancel in the sum of the shares."""

    kind: Literal["reshare"] = "reshare"
    signs: tuple[Literal[1, -1], ...] = ()
    """For additive shares: there is a seed shared with each peer, to add or subtract."""
    holder: int | None = None
    """For replicated shares: this server's number. There is one seed, shared by all."""


Change = NewGallery | PutSubjects | PutParcels | Reshare
_CHANGE: TypeAdapter[Change] = TypeAdapter(Annotated[Change, Field(discriminator="kind")])


class Write(NamedTuple):
    target: bytes
    """The id of a gallery or of a model."""
    id: bytes
    change: Change
    payload: bytes = b""


class Ledger:
    def __init__(self, records: Records, parcels: Parcels) -> None:
        self._parcels = parcels
        self._records, self._store = records, records.store
        self._pending, self._models = self._store.tables["pending"], self._store.tables["models"]

    def heads(self, c: Connection, title: Title) -> list[tuple[bytes, bytes]]:
        """The id of each target under a title, and of its last write."""
        if title == HOUSE:
            return sorted(
                (row.id, row.head) for row in c.execute(select(self._models.c.id, self._models.c.head))
            )
        return [(gallery.id, gallery.head)] if (gallery := self._records.by_name(c, *title)) else []

    def pending(self, c: Connection, *conditions: ColumnElement[bool]) -> list[Write]:
        rows = c.execute(self._pending.select().where(*conditions))
        return [Write(row.target, row.id, _CHANGE.validate_json(row.change), row.payload) for row in rows]

    def title_of(self, c: Connection, write: Write) -> Title:
        named = write.change if isinstance(write.change, NewGallery) else self._records.by_id(c, write.target)
        return (named.tenant, named.name) if named else HOUSE

    def subjects_named(self, c: Connection, gallery: bytes, name: str) -> list[Subject]:
        """Stored or pending. A pending one may already be applied at a server that is down."""
        changes = (write.change for write in self.pending(c, self._pending.c.target == gallery))
        pending = [
            s
            for change in changes
            if isinstance(change, PutSubjects | PutParcels)
            for s in change.subjects
            if s.name == name
        ]
        return self._records.named(c, gallery, [name]) + pending

    async def prepare(self, claim: Claim, write: Write) -> None:
        row = {**write._asdict(), "change": write.change.model_dump_json()}
        await self._store.under(claim, lambda c: c.execute(self._pending.insert(), row))

    async def drop(self, claim: Claim, write: Write) -> None:
        await self._store.under(claim, lambda c: self._finish(c, write))
        await self._store.scrub()

    async def apply(self, claim: Claim, write: Write) -> None:
        if isinstance(write.change, Reshare):
            # It takes many transactions, and from the first it can no longer be rolled back.
            galleries = self._records.gallery_table
            begin = galleries.update().where(galleries.c.id == write.target).values(head=write.id)
            await self._store.under(claim, lambda c: c.execute(begin))
            start: int | None = 0
            while start is not None:
                start = await self._store.under(
                    claim, partial(self._reshare_subjects, write=write, start=start)
                )
            while await self._store.under(claim, lambda c: self._reshare_a_parcel(c, write)):
                pass
        await self._store.under(claim, lambda c: self._commit(c, write))
        if isinstance(write.change, Reshare):
            await self._store.scrub()

    def _finish(self, c: Connection, write: Write) -> None:
        c.execute(self._pending.delete().where(self._pending.c.target == write.target))

    def _commit(self, c: Connection, write: Write) -> None:
        galleries, change = self._records.gallery_table, write.change
        gallery = self._records.by_id(c, write.target)
        this = galleries.update().where(galleries.c.id == write.target).values(head=write.id)
        if isinstance(change, NewGallery):
            texts = {
                "settings": change.settings.model_dump_json(),
                "calibration": change.calibration.model_dump_json(),
            }
            row = {
                "id": write.target,
                "tenant": change.tenant,
                "name": change.name,
                "head": write.id,
                "generation": 0,
            }
            c.execute(galleries.insert(), row | texts)
        elif gallery and isinstance(change, PutSubjects):
            self._put(c, gallery, change.subjects, write.payload)
            c.execute(this)
        elif gallery and isinstance(change, PutParcels):
            if change.subjects:
                self._put(c, gallery, change.subjects, b"")
            for parcel in change.dropped:
                self._parcels.drop(c, gallery.id, parcel)
            for parcel, sealed in zip(
                change.parcels, split_parts(write.payload, len(change.parcels)), strict=True
            ):
                # A subject may have been erased here while this was pending.
                owners = self._records.subjects(
                    c, gallery.id, self._records.subject_table.c.slot.in_(parcel.owners)
                )
                if len(owners) == len(parcel.owners):
                    self._parcels.put(c, gallery.id, gallery.generation, parcel, bytes(sealed))
                else:
                    self._parcels.drop(c, gallery.id, parcel)
            c.execute(this)
        elif gallery:
            # No record needs the old keys any more, and this is done again if the transaction is lost.
            for path in set(vault.key_files(self._records.home, gallery.id)) - {
                self._records.vault(c, gallery, ahead=1).path
            }:
                vault.destroy_file(path)
            c.execute(this.values(generation=gallery.generation + 1))
        elif isinstance(change, Reshare):
            self._reshare_model(c, write)
        self._finish(c, write)

    def _put(self, c: Connection, gallery: GalleryRow, subjects: list[Subject], payload: bytes) -> None:
        table, size = self._records.subject_table, len(payload) // len(subjects)
        c.execute(
            table.delete().where(table.c.gallery == gallery.id, table.c.slot.in_([s.slot for s in subjects]))
        )
        shared = {"gallery": gallery.id, "generation": gallery.generation}
        rows = [
            {**shared, **s._asdict(), "record": payload[i * size : (i + 1) * size]}
            for i, s in enumerate(subjects)
        ]
        c.execute(table.insert(), rows)

    def _reshare_subjects(self, c: Connection, write: Write, start: int) -> int | None:
        """Move a run of slots to the next generation, and return where the next run starts."""
        table, gallery = self._records.subject_table, self._records.by_id(c, write.target)
        if (
            gallery is None
            or c.scalar(
                select(table.c.slot).where(table.c.gallery == gallery.id, table.c.slot >= start).limit(1)
            )
            is None
        ):
            return None
        count = RESHARED_WORDS // gallery.record_words
        left = (table.c.slot.between(start, start + count - 1), table.c.generation == gallery.generation)
        if gallery.calibration.window:
            moved = [subject.slot for subject in self._records.subjects(c, gallery.id, *left)]
            self._records.vault(c, gallery, ahead=1).draw_keys(moved)
            c.execute(
                table.update()
                .where(table.c.gallery == gallery.id, *left)
                .values(generation=gallery.generation + 1)
            )
            return start + count
        slots, records = self._records.opened(c, gallery, *left)
        if slots:
            # By slot and not by row, because a subject may already be erased at one server and not at another.
            noise = self._zero_share(write, f"slots from {start}", count * gallery.record_words).reshape(
                count, -1
            )
            fresh = self._records.vault(c, gallery, ahead=1)
            fresh.draw_keys(slots)
            sealed = fresh.seal(slots, records.view(np.int64) + noise[np.array(slots) - start])
            update = table.update().where(table.c.gallery == gallery.id, table.c.slot == bindparam("at"))
            rows = [{"at": slot, "record": record} for slot, record in zip(slots, sealed, strict=True)]
            c.execute(update.values(generation=gallery.generation + 1), rows)
        return start + count

    def _reshare_a_parcel(self, c: Connection, write: Write) -> bool:
        """Whether there was one left in the old generation."""
        gallery = self._records.by_id(c, write.target)
        if gallery is None or (parcel := self._parcels.one_of_generation(c, gallery)) is None:
            return False
        share = self._parcels.open(c, gallery, parcel)
        fresh = share.view(np.int64) + self._zero_share(write, parcel.label, len(share))
        sealed = self._parcels.seal(c, gallery, parcel, fresh, ahead=1)
        self._parcels.put(c, gallery.id, gallery.generation + 1, parcel, sealed)
        return True

    def _reshare_model(self, c: Connection, write: Write) -> None:
        this = self._models.c.id == write.target
        if (share := c.scalar(select(self._models.c.share).where(this))) is not None:
            noise = self._zero_share(write, "weights", len(share) // self._records.sharing.dtype.itemsize)
            words = bytes_to_words(share, noise.size) + noise
            c.execute(
                self._models.update().where(this).values(share=bytes(words_to_bytes(words)), head=write.id)
            )

    def _zero_share(self, write: Write, label: str, count: int) -> Ring:
        """This server's words of a fresh sharing of `count` zeros."""
        assert isinstance(write.change, Reshare)
        sharing, total = self._records.sharing, np.zeros(count, np.int64)
        if write.change.holder is not None:
            drawn = (
                Stream(write.payload, label)
                .draw((sharing.parties - 1) * count)
                .reshape(sharing.parties - 1, count)
            )
            return sharing.hand_out([-drawn.sum(0), *drawn])[write.change.holder].view(np.int64)
        for peer, sign in enumerate(write.change.signs):
            total += sign * Stream(write.payload[peer * KEY_BYTES : (peer + 1) * KEY_BYTES], label).draw(
                count
            )
        return total
