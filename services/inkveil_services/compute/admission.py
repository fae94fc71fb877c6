"""Deciding whether a request comes from who it says, is allowed, and is new. The gateway has no say."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import NamedTuple

from inkveil.errors import Conflict, Forbidden, Unauthorized, Unavailable
from inkveil.wire.cluster import ClusterFile, Signer, check_scopes
from inkveil.wire.envelope import LIFETIME_SECONDS, Envelope, is_signed
from inkveil.wire.messages import Advice
from inkveil.wire.operations import Infer, Once, OnGallery
from inkveil_services.compute.seat import Seat
from inkveil_services.compute.store import Store

CLOCK_SKEW_SECONDS = 300
# Ids outlive their expiry, so that a clock that is set back does not revive them.
REMEMBER_SECONDS = 3600


def _asked_before() -> Unavailable:
    detail = "this change has been asked for before, and has reached every server or none"
    return Unavailable("write_interrupted", detail)


class Admitted(NamedTuple):
    envelope: Envelope
    tenant: str
    is_admin: bool
    content: bytes
    advice: Advice
    remembered: Awaitable[None]
    """Until the request's id is on disk. No answer may leave before."""

    async def spend_intent(self, store: Store) -> None:
        """Just before a write; see `Once`."""
        header = self.envelope.header
        if isinstance(header.operation, Once) and not await store.is_first_sight(
            header.operation.intent, header.expires
        ):
            raise _asked_before()


class Admission:
    def __init__(self, seat: Seat) -> None:
        self._file, self._index, self._keyring, self._store = (
            ClusterFile(seat.folder),
            seat.index,
            seat.keyring,
            seat.store,
        )
        self._is_two_party = seat.cluster.two_party
        self._signers: dict[str, Signer] = {}

    async def admit(self, envelope: Envelope, advice: Advice) -> Admitted:
        header = envelope.header
        signer = self._current_signers().get(header.signer)
        if signer is None or not is_signed(envelope.signature, envelope.digest, signer.verify_key):
            raise Unauthorized(
                "bad_signature", "the request is not signed by a key in this server's cluster file"
            )
        check_scopes(header.signer, signer.scopes, header.operation.scopes)
        if self._is_two_party and isinstance(header.operation, OnGallery):
            detail = "the user and the model's owner compute here themselves, so there are no galleries"
            raise Forbidden("recognition_only", detail)
        if not 0 < header.expires - time.time() < LIFETIME_SECONDS + CLOCK_SKEW_SECONDS:
            raise Unauthorized(
                "expired", "the request has expired, or the clocks of its sender and a server differ"
            )
        content = envelope.unseal(self._index, self._keyring.unsealers)
        envelope.check_reply_key(self._keyring.unsealers[0])
        if not (remembered := await self._store.first_sight(header.id, header.expires)):
            raise Conflict("replayed", "a request with this id has been seen before")
        # A model changes nothing and opens nothing at the servers, so it can run while the disk is busy.
        if not isinstance(header.operation, Infer):
            await remembered
        if isinstance(header.operation, Once) and await self._store.has_seen(header.operation.intent):
            raise _asked_before()
        return Admitted(envelope, signer.tenant, "admin" in signer.scopes, content, advice, remembered)

    async def keep_pruning(self) -> None:
        while True:
            with suppress(Unavailable):
                await self._store.prune(time.time() - REMEMBER_SECONDS)
            await asyncio.sleep(60)

    def _current_signers(self) -> dict[str, Signer]:
        if cluster := self._file.if_changed():
            self._signers = cluster.signers
            self._keyring.follow(cluster.servers[self._index])
        return self._signers
