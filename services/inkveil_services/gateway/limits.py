"""Attempt limits. They are charged on disk before a match runs, so neither a crash nor haste escapes them.

A subject's attempts are numbered. An accept clears those up to its own, and none that began after it.
"""

import time
from collections.abc import Callable
from math import ceil
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, func, select

from inkveil.errors import Locked, TooFast
from inkveil.wire.operations import WithVectors
from inkveil_services.common.database import Database, take_lock

SLOW_AFTER, LOCK_AFTER = 5, 50
LONGEST_PAUSE = 60


class Target(NamedTuple):
    tenant: str
    gallery: str
    subject: str | None = None

    @property
    def title(self) -> str:
        return f"{self.tenant}/{self.gallery}" if self.gallery else ""


def pause_after(failures: int) -> float:
    """One second after five failures, and twice as long after each five more."""
    return 0 if failures < SLOW_AFTER else float(min(LONGEST_PAUSE, 2 ** (failures // SLOW_AFTER - 1)))


class Limits:
    """Each method runs inside one transaction."""

    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self._attempts, self._probes = database.tables["attempts"], database.tables["probes"]
        self._clock = clock
        self._failures = self._attempts.c.charged - self._attempts.c.cleared

    def charge_probe(self, c: Connection, key: str, operation: WithVectors) -> None:
        """Count a probe against the key's budget for the last hour, which no accept gives back."""
        take_lock(c, "limits")
        probes, now = self._probes, self._clock()
        minute, mine = int(now // 60), and_(probes.c.key == key, probes.c.gallery == operation.gallery_id)
        c.execute(probes.delete().where(probes.c.minute < minute - 60))
        used, oldest = c.execute(
            select(func.sum(probes.c["count"]), func.min(probes.c.minute)).where(mine)
        ).one()
        if used and used >= operation.probes_per_hour:
            detail = f"the key {key} has used its {operation.probes_per_hour} probes an hour on {operation.gallery}"
            raise TooFast("probe_budget", detail, ceil((oldest + 61) * 60 - now))
        if not c.execute(
            probes.update().where(mine, probes.c.minute == minute).values(count=probes.c["count"] + 1)
        ).rowcount:
            c.execute(
                probes.insert(), {"key": key, "gallery": operation.gallery_id, "minute": minute, "count": 1}
            )

    def charge_attempt(self, c: Connection, target: Target) -> int:
        """Count an attempt as failed until it is known not to be, and return its number."""
        take_lock(c, "limits")
        now, row = self._clock(), c.execute(self._attempts.select().where(self._is(target))).first()
        if row is None:
            c.execute(self._attempts.insert(), {**target._asdict(), "charged": 1, "cleared": 0, "last": now})
            return 1
        failures = row.charged - row.cleared
        if failures >= LOCK_AFTER:
            raise Locked(
                "subject_locked",
                f"{target.subject} is locked after {LOCK_AFTER} failed attempts, until an admin unlocks it",
            )
        if pause_after(failures) and (wait := min(row.last + pause_after(failures) - now, LONGEST_PAUSE)) > 0:
            raise TooFast(
                "too_many_attempts",
                f"{target.subject} has had {failures} failed attempts in a row",
                ceil(wait),
            )
        self._update(c, target, charged=row.charged + 1, last=now)
        return int(row.charged + 1)

    def accept(self, c: Connection, target: Target, number: int) -> None:
        columns = self._attempts.c
        self._update(c, target, columns.cleared < number, columns.charged >= number, cleared=number)

    def refund(self, c: Connection, target: Target, number: int) -> None:
        """For an attempt that gave nobody an answer."""
        columns = self._attempts.c
        self._update(c, target, columns.cleared < number, self._failures > 0, cleared=columns.cleared + 1)

    def unlock(self, c: Connection, target: Target) -> None:
        self._update(c, target, cleared=self._attempts.c.charged)

    def forget(self, c: Connection, target: Target) -> None:
        c.execute(self._attempts.delete().where(self._is(target)))

    def failures(self, c: Connection, target: Target) -> int:
        return c.scalar(select(self._failures).where(self._is(target))) or 0

    def locked(self, c: Connection, gallery: Target) -> tuple[str, ...]:
        return tuple(
            c.scalars(select(self._attempts.c.subject).where(self._is(gallery), self._failures >= LOCK_AFTER))
        )

    def _is(self, target: Target) -> ColumnElement[bool]:
        return and_(
            *(
                self._attempts.c[name] == value
                for name, value in target._asdict().items()
                if value is not None
            )
        )

    def _update(self, c: Connection, target: Target, *conditions: ColumnElement[bool], **values: Any) -> None:
        c.execute(self._attempts.update().where(self._is(target), *conditions).values(**values))
