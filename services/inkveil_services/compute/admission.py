"""Deciding whether a request comes from who it says, is allowed, and is new. The gateway has no say."""

import asyncio
import time
from pathlib import Path
from typing import NamedTuple

from inkveil.errors import Conflict, Forbidden, Unauthorized
from inkveil.wire.cluster import CLUSTER_FILE, Cluster, Signer
from inkveil.wire.envelope import LIFETIME_SECONDS, Envelope, is_signed
from inkveil.wire.keys import ServerKeys
from inkveil_services.compute.store import Store

CLOCK_SKEW_SECONDS = 300
# Ids outlive their expiry, so that a clock that is set back does not revive them.
REMEMBER_SECONDS = 3600


class Admitted(NamedTuple):
    envelope: Envelope
    tenant: str
    content: bytes


class Admission:
    def __init__(self, folder: Path, index: int, keys: ServerKeys, store: Store) -> None:
        self._folder, self._index, self._unsealer, self._store = folder, index, keys.unsealer(), store
        self._signers: dict[str, Signer] = {}
        self._file_stamp: tuple[int, int] | None = None

    async def admit(self, envelope: Envelope) -> Admitted:
        header = envelope.header
        signer = self._current_signers().get(header.signer)
        if signer is None or not is_signed(envelope.signature, envelope.digest, signer.verify_key):
            raise Unauthorized(
                "bad_signature", "the request is not signed by a key in this server's cluster file"
            )
        if header.operation.scope not in signer.scopes:
            raise Forbidden("missing_scope", f"{header.signer} lacks the {header.operation.scope} scope")
        if not 0 < header.expires - time.time() < LIFETIME_SECONDS + CLOCK_SKEW_SECONDS:
            raise Unauthorized(
                "expired", "the request has expired, or the clocks of its sender and a server differ"
            )
        content = envelope.unseal(self._index, self._unsealer)
        if not await self._store.is_first_sight(header.id, header.expires):
            raise Conflict("replayed", "a request with this id has been seen before")
        return Admitted(envelope, signer.tenant, content)

    async def keep_pruning(self) -> None:
        while True:
            await self._store.forget_requests(time.time() - REMEMBER_SECONDS)
            await asyncio.sleep(60)

    def _current_signers(self) -> dict[str, Signer]:
        """A key that is added or revoked counts from the next request on."""
        status = (self._folder / CLUSTER_FILE).stat()
        if (stamp := (status.st_ino, status.st_mtime_ns)) != self._file_stamp:
            self._signers, self._file_stamp = Cluster.read(self._folder).signers, stamp
        return self._signers
