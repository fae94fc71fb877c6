"""What the handler of a request is given, and what it gives back."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from sqlalchemy import Connection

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
        return await self.epoch.storage.store.transact(action)

    async def prepare(
        self, jobs: Sequence[AnyJob], fetch: Fetch | None = None, public: bytes = b""
    ) -> Prepared:
        return await self.epoch.material.prepare(self.conversation, jobs, fetch, public)

    async def run(self, prepared: Prepared, start: Callable[[Protocol], Step[T]], number: int = 0) -> T:
        return await self.epoch.material.run(self.conversation, prepared, start, number)
