"""All that a compute server keeps across epochs."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inkveil_services.compute.galleries.records import Records
from inkveil_services.compute.galleries.tombstones import Tombstones
from inkveil_services.compute.ledger import Ledger
from inkveil_services.compute.store import Store


class Storage:
    def __init__(self, home: Path) -> None:
        self.store = Store(home)
        self.records = Records(self.store, home)
        self.ledger = Ledger(self.records)
        self.tombstones = Tombstones(self.records, self.ledger)
        self._writers = 0
        self._quiet = asyncio.Event()

    @contextmanager
    def writing(self) -> Iterator[None]:
        self._writers += 1
        try:
            yield
        finally:
            self._writers -= 1
            self._quiet.set()

    async def quiet(self) -> None:
        """An epoch must not take stock while a write of the last is still under way."""
        while self._writers:
            self._quiet.clear()
            await self._quiet.wait()
