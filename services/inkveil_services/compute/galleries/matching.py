"""Identifying and verifying. Each server ends with a share of the decision, and nothing else."""

from functools import partial

import numpy as np

from inkveil.errors import Conflict
from inkveil.mpc.matching import templates
from inkveil.mpc.ring import Ring
from inkveil.wire import operations as ops
from inkveil.wire.jobs import Match
from inkveil.wire.parts import bytes_to_words, words_to_bytes
from inkveil_services.compute.context import Answer, Context
from inkveil_services.compute.galleries.directory import find_subject, unknown_subject
from inkveil_services.compute.galleries.roster import Layout, Roster
from inkveil_services.compute.material import Fetch


def stale(operation: ops.OnGallery) -> Conflict:
    return Conflict("stale_gallery", f"the gallery {operation.gallery} is not as the request describes it")


async def described_roster(context: Context, operation: ops.WithVectors) -> Roster:
    roster = await context.epoch.roster(context.request.tenant, operation.gallery)
    gallery = roster.gallery
    if (operation.gallery_id, operation.probes_per_hour) != (gallery.id, gallery.settings.probes_per_hour):
        raise stale(operation)
    if operation.encoder != gallery.calibration.encoder:
        detail = f"its templates are from the encoder {gallery.calibration.encoder}, and this client has {operation.encoder}"
        raise Conflict("other_encoder", f"{operation.gallery} cannot be used: {detail}")
    return roster


def probes_for(context: Context, roster: Roster, operation: ops.WithProbe, variants: list[int]) -> Ring:
    """This server's shares of the vectors for `variants`, a row each."""
    if not set(variants) <= set(operation.variants):
        raise stale(operation)
    shape = len(operation.variants), roster.gallery.calibration.dimensions
    sent = bytes_to_words(context.request.content, shape[0] * shape[1]).reshape(shape)
    return sent[[operation.variants.index(variant) for variant in variants]]


async def record_of(context: Context, roster: Roster, slot: int) -> Ring:
    in_slot = context.records.subject_table.c.slot == slot
    record: Ring = (await context.read(lambda c: context.records.opened(c, roster.gallery, in_slot)))[1][0]
    return record


def blocks_of(context: Context, roster: Roster, layout: Layout) -> Fetch:
    """Places that are free, or not yet enrolled, hold zeros."""
    columns, gallery = context.records.subject_table.c, roster.gallery

    async def fetch(number: int) -> Ring:
        span = layout.slots[number]
        wanted = (
            columns.slot.between(span[0], span[-1]),
            columns.slot % span.step == span.start % span.step,
            columns.amount >= gallery.calibration.needed,
        )
        slots, records = await context.read(lambda c: context.records.opened(c, gallery, *wanted))
        block = np.zeros((len(span), gallery.calibration.dimensions), np.int64)
        block[(np.array(slots) - span.start) // span.step] = records[:, :-1]
        return block

    return fetch


async def identify(context: Context, operation: ops.Identify) -> Answer:
    epoch, conversation, request = context
    async with epoch.turn(conversation, request.tenant, operation.gallery):
        roster = await described_roster(context, operation)
        if (layout := roster.layout()) is None:
            return Answer(words_to_bytes(np.zeros(1, np.int64)))
        probes, names = probes_for(context, roster, operation, layout.variants), layout.names
        if request.advice.locked:
            # A locked subject still competes, so that nobody else is named in its place, but has no name.
            locked = await context.read(
                lambda c: context.records.named(c, roster.gallery.id, request.advice.locked)
            )
            names = names.copy()
            names[[row for subject in locked if (row := layout.row_of(subject.slot)) is not None]] = 0
        prepared = await context.prepare(
            [layout.job], blocks_of(context, roster, layout), request.advice.encode()
        )
    start = partial(
        layout.job.run, loaded=prepared.loaded, probes=probes, offsets=layout.offsets, names=names
    )
    # The gateway counts no attempt for it and issues no token, so only the client gets the name.
    return Answer(words_to_bytes(await context.run(prepared, start)))


async def verify(context: Context, operation: ops.Verify) -> Answer:
    epoch, conversation, request = context
    async with epoch.turn(conversation, request.tenant, operation.gallery):
        roster = await described_roster(context, operation)
        if (subject := await find_subject(context, roster.gallery, operation.subject)) is None:
            raise unknown_subject(operation, operation.subject)
        if (remaining := roster.gallery.calibration.needed - subject.amount) > 0:
            raise Conflict("not_enrolled", f"{subject.name} needs {remaining} more characters to be enrolled")
        variant = roster.variant_of(subject.slot)
        (probe,), template = (
            probes_for(context, roster, operation, [variant]),
            (await record_of(context, roster, subject.slot))[:-1],
        )
        prepared = await context.prepare([Match(dimensions=len(probe))])
    start = partial(templates.verify, probe=probe, template=template, threshold=roster.threshold(variant))
    share = words_to_bytes(await context.run(prepared, start))
    return Answer(share, share)
