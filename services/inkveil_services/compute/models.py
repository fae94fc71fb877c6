"""Publishing a model and running one."""

from functools import partial

import numpy as np

from inkveil.errors import BadInput, TooLarge, parse
from inkveil.mpc.additive.party import LEADER
from inkveil.mpc.graph.program import Program
from inkveil.wire.cluster import Message
from inkveil.wire.envelope import digest
from inkveil.wire.messages import MAX_VALUES, Infer, Manifest, Publish
from inkveil.wire.parts import Bytes, bytes_to_words, split_parts, words_to_bytes
from inkveil_services.compute.admission import Admitted
from inkveil_services.compute.catalogue import Entry
from inkveil_services.compute.conversation import Conversation
from inkveil_services.compute.epoch import Epoch
from inkveil_services.compute.store import ModelRow


class Readiness(Message):
    loaded: bool
    tickets: list[int]


class Numbering(Message):
    version: int


async def infer(epoch: Epoch, conversation: Conversation, request: Admitted, operation: Infer) -> Bytes:
    entry = epoch.catalogue.find(request.tenant, operation)
    program, rows = entry.program, operation.rows
    if rows * max(program.output_size, program.input_size) > MAX_VALUES:
        raise TooLarge(
            "batch_too_large", f"a request's input, and its output, may have {MAX_VALUES:,} values"
        )
    share = bytes_to_words(request.content, rows * program.input_size).reshape(rows, -1)
    passes, held = program.passes(rows), epoch.loaded.get(entry.row.id)
    reserved = [epoch.material.reserve(entry, len(part)) for part in passes] if epoch.index == LEADER else []
    try:
        everyone = await conversation.meet(Readiness(loaded=held is not None, tickets=reserved))
        loaded = (
            held[0] if held and all(s.loaded for s in everyone) else await epoch.load(conversation, entry)
        )
        results = []
        for part, ticket in zip(passes, everyone[LEADER].tickets, strict=True):
            start = partial(program.run, loaded=loaded, share=share[part.start : part.stop])
            results.append(await epoch.material.run(conversation, ticket, entry, len(part), start))
    finally:
        epoch.material.release(reserved)
    epoch.when_idle = partial(epoch.material.restock, entry, rows)
    return words_to_bytes(np.concatenate(results))


async def publish(epoch: Epoch, conversation: Conversation, request: Admitted, operation: Publish) -> Bytes:
    """A version is served once every server has said that it is on disk."""
    manifest, text, share = map(bytes, split_parts(request.content, 3))
    if digest("model", manifest, text) != operation.description_hash:
        raise BadInput("invalid_model", "the manifest or the program is not the one that was signed")
    described, program = parse(Manifest, manifest, "invalid_model"), parse(Program, text, "invalid_model")
    if (described.input.size, sum(output.size for output in described.outputs)) != (
        program.input_size,
        program.output_size,
    ):
        raise BadInput("invalid_model", "the manifest does not describe the program")
    bytes_to_words(share, program.weight_count)
    proposal = epoch.catalogue.next_version((request.tenant, operation.model)) if epoch.index == LEADER else 0
    numbering = (await conversation.meet(Numbering(version=proposal)))[LEADER]
    identity = (request.envelope.digest, request.tenant, operation.model, numbering.version)
    entry = Entry(ModelRow(*identity, manifest.decode(), text.decode()))
    with epoch.changing():
        await epoch.store.add_model(entry.row, share)
        await conversation.exchange(numbering)
        epoch.catalogue.add(entry)
    await epoch.load(conversation, entry)
    epoch.when_idle = partial(epoch.material.restock, entry, 1)
    return entry.model.model_dump_json().encode()
