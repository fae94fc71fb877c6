"""All that a server holds between two starts of any server or of the dealer. None of it outlives them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from inkveil.errors import Conflict, InkveilError, Unavailable, epoch_changed
from inkveil.mpc.additive.party import LEADER
from inkveil.mpc.ring import Ring
from inkveil.wire.dealing import Grant
from inkveil.wire.envelope import digest
from inkveil.wire.link import Kind, Link
from inkveil.wire.parts import bytes_to_words
from inkveil_services.compute.catalogue import Entry
from inkveil_services.compute.conversation import Conversation, Signal
from inkveil_services.compute.galleries.records import unknown_gallery
from inkveil_services.compute.galleries.roster import Roster
from inkveil_services.compute.ledger import PutSubjects, Write
from inkveil_services.compute.material import Fetch, Material
from inkveil_services.compute.recovery import recover
from inkveil_services.compute.storage import Storage

log = logging.getLogger(__name__)

PRELOADED_WEIGHTS = 1 << 25


class Epoch:
    def __init__(
        self, index: int, grant: Grant, peers: dict[int, Link], dealer: Link, storage: Storage
    ) -> None:
        self.index, self.id, self.storage, self.peers = index, grant.epoch, storage, peers
        self.material = Material(index, len(peers) + 1, grant, dealer)
        self.rosters: dict[tuple[str, str], Roster] = {}
        self._is_over, self._dealer = False, dealer
        self._turns: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()
        self._reading_roster = asyncio.Lock()

    @property
    def is_live(self) -> bool:
        return not self._is_over and not any(
            link.closed.is_set() for link in (self._dealer, *self.peers.values())
        )

    def conversation(self, name: bytes) -> Conversation:
        return Conversation(self.index, self.peers, self.id, name)

    async def begin(self) -> None:
        await self.storage.quiet()
        with self.conversation(self.id) as conversation:
            self.catalogue, self.diverged = await recover(self.storage, conversation)
        # A model that cannot be loaded fails its own requests, and no others.
        budget = PRELOADED_WEIGHTS
        for entry in self.catalogue.latest():
            if (budget := budget - entry.program.weight_count) >= 0:
                try:
                    with self.conversation(digest("preload", self.id, entry.row.id)) as conversation:
                        await self.material.preload(conversation, entry.job(1), self.weights_of(entry))
                except Exception as error:
                    if not self.is_live:
                        raise
                    log.error("version %d of %s does not load: %r", entry.row.version, entry.row.name, error)

    def end(self) -> None:
        self._is_over = True
        self.material.close()

    def renew(self) -> None:
        if not self._is_over:
            self.end()
            self._dealer.send(Kind.RENEW)

    def weights_of(self, entry: Entry) -> Fetch:
        async def fetch(_: int) -> Ring:
            return bytes_to_words(await self.storage.store.model_share(entry.row), entry.program.weight_count)

        return fetch

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Around a write. If it is cut short the servers may differ, so they compare again in a new epoch."""
        if not self.is_live:
            raise epoch_changed()
        with self.storage.writing():
            try:
                yield
            except BaseException as error:
                self.renew()
                if isinstance(error, InkveilError) and error.code != "write_interrupted":
                    detail = f"{error.detail}; the change will reach every server or none"
                    raise Unavailable("write_interrupted", detail) from None
                raise

    async def write(self, conversation: Conversation, write: Write, roster: Roster | None = None) -> None:
        """See `ledger`. A `roster` learns of the write before any peer is told that it is done."""
        with self.changing():
            await self.storage.ledger.prepare(write)
            await conversation.exchange(Signal())
            await self.storage.ledger.apply(write)
            if roster and isinstance(write.change, PutSubjects):
                self.drop_blocks(roster.put(write.change.subjects, write.id))
            await conversation.exchange(Signal())

    def drop_blocks(self, places: Iterable[bytes]) -> None:
        for place in places:
            self.material.loaded.drop(place)

    @asynccontextmanager
    async def turn(self, conversation: Conversation, tenant: str, name: str) -> AsyncIterator[None]:
        """Have a gallery to oneself, at every server. The leader decides the order, and the others follow."""
        await conversation.meet(Signal())
        async with (
            self._turns.setdefault((tenant, name), asyncio.Lock()) if self.index == LEADER else nullcontext()
        ):
            await conversation.exchange(Signal())
            if not self.is_live:
                raise epoch_changed()
            yield

    async def find_roster(self, tenant: str, name: str) -> Roster | None:
        if (tenant, name) in self.diverged:
            detail = f"the compute servers hold different states of {name}; restore the one that is behind, or delete it"
            raise Conflict("gallery_diverged", detail)
        if (tenant, name) not in self.rosters:
            records = self.storage.records

            def read(c: Connection) -> Roster | None:
                gallery = records.by_name(c, tenant, name)
                return Roster(gallery, records.subjects(c, gallery.id)) if gallery else None

            async with self._reading_roster:
                if (tenant, name) not in self.rosters and (roster := await self.storage.store.transact(read)):
                    self.rosters[tenant, name] = roster
        return self.rosters.get((tenant, name))

    async def roster(self, tenant: str, name: str) -> Roster:
        if roster := await self.find_roster(tenant, name):
            return roster
        raise unknown_gallery(name)

    async def forget_roster(self, tenant: str, name: str) -> None:
        """After the gallery has been erased; a read that began before that must not bring it back."""
        async with self._reading_roster:
            if roster := self.rosters.pop((tenant, name), None):
                self.drop_blocks(roster.places())
