"""What the handler of a request is given, and what it gives back."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple, TypeVar

from sqlalchemy import Connection

from inkveil.errors import epoch_changed
from inkveil.mpc.protocol import Protocol
from inkveil.mpc.steps import Step
from inkveil.wire.jobs import AnyJob
from inkveil.wire.parts import Bytes
from inkveil_services.compute.admission import Admitted
from inkveil_services.compute.conversation import Conversation
from inkveil_services.compute.epoch import Epoch
from inkveil_services.compute.galleries.records import Records
from inkveil_services.compute.material import Fetch, Prepared

T = TypeVar("T")


class Answer(NamedTuple):
    content: Bytes = b""
    """Sealed to the client."""
    decision: Bytes = b""
    """This server's share of a decision, which the gateway gets too."""


class Context(NamedTuple):
    epoch: Epoch
    conversation: Conversation
    request: Admitted

    @property
    def records(self) -> Records:
        return self.epoch.storage.records

    async def read(self, action: Callable[[Connection], T]) -> T:
        """An erasure that one server makes alone ends the epoch first, so no job ever runs on what it left."""
        found = await self.epoch.storage.store.transact(action)
        if not self.epoch.is_live:
            raise epoch_changed()
        return found

    @asynccontextmanager
    async def changing(self) -> AsyncIterator[None]:
        """`Epoch.changing`, for the one write that the request's intent allows."""
        with self.epoch.changing():
            await self.request.spend_intent(self.epoch.storage.store)
            yield

    async def prepare(
        self, jobs: Sequence[AnyJob], fetch: Fetch | None = None, public: bytes = b""
    ) -> Prepared:
        return await self.epoch.material.prepare(self.conversation, jobs, fetch, public)

    async def run(self, prepared: Prepared, start: Callable[[Protocol], Step[T]], number: int = 0) -> T:
        return await self.epoch.material.run(self.conversation, prepared, start, number)
