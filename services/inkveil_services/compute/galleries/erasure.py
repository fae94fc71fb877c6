"""Deleting a subject or a gallery: with the peers if they are there, and alone if not."""

from sqlalchemy import Connection

from inkveil.wire.operations import DeleteSubject, Erasure
from inkveil_services.compute.admission import Admitted
from inkveil_services.compute.context import Answer, Context
from inkveil_services.compute.conversation import Signal
from inkveil_services.compute.galleries.directory import unknown_subject
from inkveil_services.compute.galleries.records import Subject, unknown_gallery
from inkveil_services.compute.galleries.tombstones import Tombstone
from inkveil_services.compute.storage import Storage


async def find_target(
    storage: Storage, request: Admitted, operation: Erasure
) -> tuple[Tombstone, list[Subject]]:
    name = operation.subject if isinstance(operation, DeleteSubject) else None

    def find(c: Connection) -> tuple[bytes, list[Subject]]:
        if (gallery := storage.records.by_name(c, request.tenant, operation.gallery)) is None:
            raise unknown_gallery(operation.gallery)
        subjects = storage.ledger.subjects_named(c, gallery.id, name) if name else []
        if name and not subjects:
            raise unknown_subject(operation, name)
        return gallery.id, subjects

    gallery, subjects = await storage.store.transact(find)
    header = request.envelope.header
    return Tombstone(
        request=operation.intent, expires=header.expires, gallery=gallery, subject=name
    ), subjects


async def erase_together(context: Context, operation: Erasure) -> Answer:
    epoch, conversation, request = context
    async with epoch.turn(conversation, request.tenant, operation.gallery):
        tombstone, subjects = await find_target(epoch.storage, request, operation)
        roster = await epoch.roster(request.tenant, operation.gallery) if subjects else None
        async with context.changing():
            await epoch.storage.tombstones.erase(tombstone)
            if roster:
                epoch.drop_blocks(roster.put([subjects[0]._replace(amount=0)], request.envelope.digest))
            else:
                await epoch.forget_roster(request.tenant, operation.gallery)
            await conversation.exchange(Signal())
            await epoch.storage.tombstones.retire(tombstone)
            # No server may still hold the tombstone when the name is given to someone new.
            await conversation.exchange(Signal())
    return Answer()
