"""New shares of the same secrets (Herzberg, Jarecki, Krawczyk and Yung, CRYPTO 1995)."""

import numpy as np

from inkveil.mpc.additive.party import LEADER
from inkveil.mpc.randomness import new_key
from inkveil.wire.cluster import Message
from inkveil.wire.envelope import digest
from inkveil.wire.messages import Refreshed
from inkveil.wire.operations import Refresh
from inkveil.wire.parts import words_to_bytes
from inkveil_services.compute.context import Answer, Context
from inkveil_services.compute.conversation import Signal
from inkveil_services.compute.ledger import Reshare, Write


class Inventory(Message):
    galleries: list[tuple[str, str]]
    models: list[bytes]


async def refresh(context: Context, operation: Refresh) -> Answer:
    """Whatever is stored from now on is sealed to the new keys, and has fresh shares anyway."""
    epoch, conversation, _ = context
    # No tenant has an empty name, so this turn keeps out only other refreshes.
    async with epoch.turn(conversation, "", "refresh"):
        titles = [(gallery.tenant, gallery.name) for gallery in await context.read(context.records.galleries)]
        own = Inventory(galleries=titles, models=[entry.row.id for entry in epoch.catalogue.entries()])
        everyone = await conversation.exchange(own)
        galleries = subjects = 0
        for tenant, name in sorted(set(everyone[LEADER].galleries) - set(epoch.diverged)):
            async with epoch.turn(conversation, tenant, name):
                if roster := await epoch.find_roster(tenant, name):
                    await _reshare(context, roster.gallery.id)
                    galleries, subjects = galleries + 1, subjects + roster.state.subjects
                await conversation.exchange(Signal())
        models = sorted(set.intersection(*(set(server.models) for server in everyone)))
        try:
            for model in models:
                await _reshare(context, model)
        finally:
            # New masks, and a catalogue that knows of the new shares.
            epoch.renew()
    return Answer(Refreshed(models=len(models), galleries=galleries, subjects=subjects).encode())


async def _reshare(context: Context, target: bytes) -> None:
    """Each two servers make a seed that nobody else sees: not the dealer, and not an earlier thief."""
    epoch = context.epoch
    offers = {peer: np.frombuffer(new_key(), np.int64) for peer in epoch.peers}
    theirs = await context.conversation.swap(offers)
    seeds = b"".join(words_to_bytes(offers[peer] ^ theirs[peer]) for peer in offers)
    change = Reshare(signs=[1 if peer > epoch.index else -1 for peer in offers])
    await epoch.write(
        context.conversation, Write(target, digest("reshare", context.request.envelope.digest), change, seeds)
    )
