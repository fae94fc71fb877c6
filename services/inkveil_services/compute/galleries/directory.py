"""Making galleries, and saying what is in them."""

from inkveil.errors import Conflict, NotFound
from inkveil.wire import operations as ops
from inkveil.wire.messages import GalleryEntry, GalleryPage, SubjectPage, SubjectState
from inkveil_services.compute.context import Answer, Context
from inkveil_services.compute.galleries.records import GalleryRow, Subject
from inkveil_services.compute.ledger import NewGallery, Write


def unknown_subject(operation: ops.OnGallery, name: str) -> NotFound:
    return NotFound("unknown_subject", f"the gallery {operation.gallery} has no subject named {name}")


def subject_state(gallery: GalleryRow, subject: Subject) -> SubjectState:
    remaining = max(0, gallery.calibration.needed - subject.amount)
    return SubjectState(
        subject=subject.name, status="enrolling" if remaining else "enrolled", remaining=remaining
    )


async def find_subject(context: Context, gallery: GalleryRow, name: str) -> Subject | None:
    return next(iter(await context.read(lambda c: context.records.named(c, gallery.id, [name]))), None)


async def create(context: Context, operation: ops.CreateGallery) -> Answer:
    epoch, conversation, request = context
    async with epoch.turn(conversation, request.tenant, operation.gallery):
        existing = await epoch.find_roster(request.tenant, operation.gallery)
        if existing is None:
            chosen = {"settings": operation.settings, "calibration": operation.calibration}
            change = NewGallery(tenant=request.tenant, name=operation.gallery, **chosen)
            async with context.changing():
                await epoch.write(
                    conversation, Write(request.envelope.digest[:16], request.envelope.digest, change)
                )
        elif differing := [
            name for name, value in existing.gallery.settings if getattr(operation.settings, name) != value
        ]:
            raise Conflict(
                "gallery_exists", f"{operation.gallery} exists with another {' and '.join(differing)}"
            )
        state = (await epoch.roster(request.tenant, operation.gallery)).state
    return Answer(state.model_copy(update={"created": existing is None}).encode())


async def read_gallery(context: Context, operation: ops.ReadGallery) -> Answer:
    return Answer((await context.epoch.roster(context.request.tenant, operation.gallery)).state.encode())


async def list_galleries(context: Context, operation: ops.ListGalleries) -> Answer:
    columns = context.records.gallery_table.c
    conditions = (columns.tenant == context.request.tenant, columns.name > (operation.after or ""))
    found = await context.read(lambda c: context.records.galleries(c, *conditions, limit=operation.limit + 1))
    page = [GalleryEntry(**dict(gallery.settings), name=gallery.name) for gallery in found[: operation.limit]]
    return Answer(
        GalleryPage(galleries=page, next=page[-1].name if len(found) > len(page) else None).encode()
    )


async def read_subject(context: Context, operation: ops.ReadSubject) -> Answer:
    gallery = (await context.epoch.roster(context.request.tenant, operation.gallery)).gallery
    if subject := await find_subject(context, gallery, operation.subject):
        return Answer(subject_state(gallery, subject).encode())
    raise unknown_subject(operation, operation.subject)


async def list_subjects(context: Context, operation: ops.ListSubjects) -> Answer:
    gallery = (await context.epoch.roster(context.request.tenant, operation.gallery)).gallery
    found = await context.read(
        lambda c: context.records.page(c, gallery.id, operation.after, operation.limit + 1)
    )
    page = [subject_state(gallery, subject) for subject in found[: operation.limit]]
    return Answer(
        SubjectPage(subjects=page, next=page[-1].subject if len(found) > len(page) else None).encode()
    )
