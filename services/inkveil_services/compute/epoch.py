"""All that a server holds between two starts of any server or of the dealer. None of it outlives them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cachetools import LRUCache

from inkveil.mpc.graph.program import Loaded
from inkveil.wire.cluster import Message
from inkveil.wire.dealing import LOADED_WEIGHTS, Grant
from inkveil.wire.link import Kind, Link
from inkveil.wire.messages import Digest
from inkveil.wire.parts import bytes_to_words
from inkveil_services.compute.catalogue import Catalogue, Entry
from inkveil_services.compute.conversation import Conversation
from inkveil_services.compute.material import Material
from inkveil_services.compute.store import Store

log = logging.getLogger(__name__)


class Holdings(Message):
    models: list[tuple[Digest, str, str, int]]
    """Id, tenant, name and version."""


class Epoch:
    def __init__(self, index: int, grant: Grant, peers: dict[int, Link], dealer: Link, store: Store) -> None:
        self.index, self.id, self.store = index, grant.epoch, store
        self.links = [dealer, *peers.values()]
        self.material = Material(index, len(peers) + 1, grant, dealer)
        self.catalogue = Catalogue()
        self.loaded: LRUCache[bytes, tuple[Loaded, int]] = LRUCache(LOADED_WEIGHTS, lambda held: held[1])
        self.when_idle: Callable[[], None] = lambda: None
        self.is_over = False
        self._peers, self._dealer = peers, dealer

    def conversation(self, name: bytes) -> Conversation:
        return Conversation(self.index, self._peers, self.id, name)

    def end(self) -> None:
        self.is_over = True
        self.material.close()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Around a write. If it is cut short the servers may differ, so they compare again in a new epoch."""
        try:
            yield
        except BaseException:
            self.end()
            raise
        finally:
            if self.is_over:
                self._dealer.send(Kind.RENEW)

    async def begin(self) -> None:
        """Agree with the peers on what can be served, and mask the newest weights.

        A version that some server lacks was never acknowledged, or that server lost it. It is kept, so
        that it is served again once the server's state is restored.
        """
        rows = await self.store.models()
        with self.conversation(self.id) as conversation:
            everyone = await conversation.meet(Holdings(models=[row[:4] for row in rows]))
            held = [set(holdings.models) for holdings in everyone]
            for _, tenant, name, version in set.union(*held):
                self.catalogue.note_version((tenant, name), version)
            for row in rows:
                if all(row[:4] in models for models in held):
                    self.catalogue.add(Entry(row))
                else:
                    log.warning(
                        "not serving version %d of %s: another server lacks it", row.version, row.name
                    )
            for entry in self.catalogue.latest():
                if self.loaded.currsize + entry.program.weight_count <= LOADED_WEIGHTS:
                    await self.load(conversation, entry)

    async def load(self, conversation: Conversation, entry: Entry) -> Loaded:
        """Loading twice in an epoch opens the same value under the same mask, and so tells nothing new."""
        count = entry.program.weight_count
        share = bytes_to_words(await self.store.model_share(entry.row.id), count)
        loaded = await conversation.drive(
            entry.program.load(self.material.for_weights(entry.row.id), share), count
        )
        self.loaded[entry.row.id] = loaded, count
        return loaded
