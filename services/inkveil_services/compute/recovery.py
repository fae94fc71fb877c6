"""At the start of an epoch the servers compare their storage, and finish or undo what was cut short."""

import logging
from typing import NamedTuple

from inkveil.wire.cluster import Message
from inkveil_services.compute.catalogue import Catalogue, Entry
from inkveil_services.compute.conversation import Conversation
from inkveil_services.compute.galleries.tombstones import Tombstone
from inkveil_services.compute.storage import Storage

log = logging.getLogger(__name__)


class Unfinished(Message):
    heads: list[tuple[bytes, bytes]]
    pending: list[tuple[bytes, bytes]]
    tombstones: list[Tombstone]


class Holdings(Message):
    """Each with its id, tenant and name, a number, and the id of its last write."""

    models: list[tuple[bytes, str, str, int, bytes]]
    galleries: list[tuple[bytes, str, str, int, bytes]]
    """The number is a count of subjects, since an erasure is no write."""


class Agreed(NamedTuple):
    catalogue: Catalogue
    diverged: dict[tuple[str, str], bytes]
    """The ids, by tenant and name, of the galleries that the servers do not hold alike."""


async def recover(storage: Storage, conversation: Conversation) -> Agreed:
    erased = await _finish(storage, conversation)
    agreed = await _compare(storage, conversation)
    for tombstone in erased:
        # A server that is out of step has not erased, and must when it is restored.
        if tombstone.gallery not in agreed.diverged.values():
            await storage.tombstones.retire(tombstone)
    return agreed


async def _finish(storage: Storage, conversation: Conversation) -> list[Tombstone]:
    writes, own = await storage.ledger.pending(), await storage.tombstones.standing()
    heads = list((await storage.ledger.heads()).items())
    everyone = await conversation.meet(
        Unfinished(heads=heads, pending=[w[:2] for w in writes], tombstones=own)
    )
    everywhere = set.intersection(*({*server.heads, *server.pending} for server in everyone))
    for write in writes:
        await (storage.ledger.apply if write[:2] in everywhere else storage.ledger.drop)(write)
    # A subject's tombstone from a server that is out of step may be older than the subject.
    in_step = {target for target, _ in everywhere}
    theirs = [
        t for server in everyone for t in server.tombstones if t.subject is None or t.gallery in in_step
    ]
    erased = list(dict.fromkeys([*own, *theirs]))
    for tombstone in erased:
        await storage.tombstones.erase(tombstone)
    return erased


async def _compare(storage: Storage, conversation: Conversation) -> Agreed:
    """What some server lacks is not served, but it is kept for when that server's state is restored."""
    models, records = await storage.store.models(), storage.records
    galleries, counts = await storage.store.transact(lambda c: (records.galleries(c), records.counts(c)))
    held = [(g.id, g.tenant, g.name, counts.get(g.id, 0), g.head) for g in galleries]
    everyone = await conversation.exchange(Holdings(models=[row[:5] for row in models], galleries=held))

    catalogue, model_sets = Catalogue(), [set(server.models) for server in everyone]
    for _, tenant, name, version, _ in set.union(*model_sets):
        catalogue.note_version((tenant, name), version)
    for row in models:
        if all(row[:5] in theirs for theirs in model_sets):
            catalogue.add(Entry(row))
        else:
            log.warning("not serving version %d of %s: another server lacks it", row.version, row.name)

    gallery_sets = [set(server.galleries) for server in everyone]
    differing = set.union(*gallery_sets) - set.intersection(*gallery_sets)
    diverged = {(tenant, name): gallery for gallery, tenant, name, _, _ in differing}
    for tenant, name in diverged:
        log.error("not serving the gallery %s of %s: the servers hold different states of it", name, tenant)
    return Agreed(catalogue, diverged)
