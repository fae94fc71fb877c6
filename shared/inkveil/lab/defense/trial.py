"""Runs each attack against each defence, and keeps score."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from torch import Tensor

from inkveil.defense.kinds import Defense
from inkveil.defense.transforms import VIEW_NAMES, Series
from inkveil.ink.traces import Indices, Mask
from inkveil.lab.defense.adaptive import RESTARTS, Adaptive
from inkveil.lab.defense.attacks import BOUNDED, bounded_attack, carlini_wagner
from inkveil.lab.defense.results import ByRow, Exhibit, Round
from inkveil.lab.defense.subject import Subject
from inkveil.lab.defense.victim import Victim

CW = "Carlini-Wagner"
CURVE_SAMPLES = 100

_BASELINES: tuple[Defense, ...] = ("none", "rse", "noise", "median", "tta")
_CURVE = (0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 1.0, 2.0)
_FIRST_EPSILON = 0.05
_PAPER_BAND = (0.40, 0.55)
_SEARCH_REACH, _SEARCH_STEPS = 256.0, 9


class Defended(NamedTuple):
    victim: Victim
    defense: Defense


@dataclass
class Trial:
    subject: Subject
    steps: int
    rng: Generator = field(default_factory=lambda: np.random.default_rng(0))

    @cached_property
    def rows(self) -> dict[str, Defended]:
        """The default defence comes last."""
        rows: dict[str, Defended] = {defense: Defended(self.subject.plain, defense) for defense in _BASELINES}
        return rows | ({"hardened": Defended(self.subject.hardened, "tta")} if self.subject.hardened else {})

    @property
    def default(self) -> str:
        return list(self.rows)[-1]

    @cached_property
    def targets(self) -> Tensor:
        return self.subject.targets

    @cached_property
    def clean(self) -> list[Exhibit]:
        series = self.subject.clean.numpy()
        return [Exhibit("None", row, series, self._read(row, series)) for row in self.rows]

    @cached_property
    def nearest(self) -> list[Exhibit]:
        """Carlini-Wagner, which takes no ε."""
        return self._unaware(CW, lambda victim: carlini_wagner(victim, self.subject.clean, self.targets))

    def default_epsilon(self) -> float:
        """The ε nearest to 0.05 at which PGD leaves the undefended network where the paper's does."""
        victim, (least, most) = self.subject.plain, _PAPER_BAND

        def survivors(epsilon: float) -> float:
            sent = bounded_attack("PGD", victim, self.subject.clean, self.targets, epsilon)
            return _share(self._read("none", sent.numpy()) == self.targets.numpy())

        first = _rounded(_FIRST_EPSILON * victim.scale)
        left = survivors(first)
        if least <= left <= most or self.accuracy(self.clean)["None"]["none"] < least:
            return first
        # `far` always gets PGD into the band or past it, and closes in on `near`, which never does.
        too_weak = left > most
        near, far = first, first * _SEARCH_REACH ** (1 if too_weak else -1)
        for _ in range(_SEARCH_STEPS):
            middle = _rounded((near * far) ** 0.5)
            left = survivors(middle)
            near, far = (near, middle) if (left <= most if too_weak else left >= least) else (middle, far)
        return far

    def bounded(self, epsilon: float, progress: Callable[[int, int], None]) -> list[Exhibit]:
        """Every attack that stays within ε, against every defence."""
        clean, exhibits = self.subject.clean, []
        for name in BOUNDED:

            def send(victim: Victim, name: str = name) -> Tensor:
                return bounded_attack(name, victim, clean, self.targets, epsilon)

            exhibits += self._unaware(name, send)
        unattacked = {exhibit.row: exhibit.read for exhibit in self.clean}
        for name, row, sent, read in self.nearest:
            near = np.abs(sent - clean.numpy()).max((1, 2)) <= epsilon
            exhibits.append(Exhibit(name, row, sent, np.where(near, read, unattacked[row])))
        for done, (row, defended) in enumerate(self.rows.items(), 1):
            # The baselines fall without restarts, so the effort goes to the defence that is relied on.
            restarts = RESTARTS if row == self.default else 1
            found = Adaptive(*defended, epsilon, self.rng, self.steps, restarts)(clean, self.targets)
            exhibits.append(
                Exhibit("Adaptive", row, found.numpy(), self._read(row, defended.victim.receive(found)))
            )
            progress(done, len(self.rows))
        return exhibits

    def accuracy(self, exhibits: list[Exhibit]) -> dict[str, ByRow]:
        table: dict[str, ByRow] = {}
        for attack, row, _, read in exhibits:
            table.setdefault(attack, {})[row] = _share(read == self.targets.numpy())
        return table

    def round(self, epsilon: float, exhibits: list[Exhibit]) -> Round:
        worst = {}
        for row in self.rows:
            readings = np.array([each.read for each in (*self.clean, *exhibits) if each.row == row])
            worst[row] = _share((readings == self.targets.numpy()).all(0))
        return Round(epsilon=epsilon, accuracy=self.accuracy(exhibits), worst_case=worst)

    def ablation(self) -> dict[str, dict[str, float]]:
        victim, table = self.subject.plain, {}
        for attack, series in (("None", self.subject.clean.numpy()), (CW, self.nearest[0].sent)):
            views = victim.answers(series, "tta", self.rng)
            kept = {"nothing": views} | {
                name: np.delete(views, i, 1) for i, name in enumerate(VIEW_NAMES) if i
            }
            table[attack] = {
                name: _share(rest.sum(1).argmax(1) == self.targets.numpy()) for name, rest in kept.items()
            }
        return table

    def curve(self, row: str) -> list[tuple[float, float]]:
        """A sample lost at one ε is lost at every larger one, so only the survivors are attacked again."""
        clean, targets = self.subject.clean[:CURVE_SAMPLES], self.targets[:CURVE_SAMPLES]
        read = next(exhibit.read for exhibit in self.clean if exhibit.row == row)[:CURVE_SAMPLES]
        alive = np.flatnonzero(read == targets.numpy())
        points = [(0.0, len(alive) / len(clean))]
        for epsilon in (share * self.subject.plain.scale for share in _CURVE):
            if len(alive):
                sent = Adaptive(*self.rows[row], epsilon, self.rng, self.steps, 1)(
                    clean[alive], targets[alive]
                )
                alive = alive[self._read(row, self.rows[row].victim.receive(sent)) == targets.numpy()[alive]]
            points.append((epsilon, len(alive) / len(clean)))
        return points

    def _unaware(self, name: str, send: Callable[[Victim], Tensor]) -> list[Exhibit]:
        """An attack made once for each network, and met by each defence over it."""
        sent = send(self.subject.plain)
        meetings: list[tuple[str, str, Tensor]] = [(name, row, sent) for row in _BASELINES]
        if self.subject.hardened:
            meetings += [
                (name, "hardened", send(self.subject.hardened)),
                (f"{name}, transferred", "hardened", sent),
            ]
        return [
            Exhibit(attack, row, ink.numpy(), self._read(row, ink.numpy())) for attack, row, ink in meetings
        ]

    def _read(self, row: str, series: Series) -> Indices:
        victim, defense = self.rows[row]
        read: Indices = victim.answers(series, defense, self.rng).sum(1).argmax(1)
        return read


def _rounded(epsilon: float) -> float:
    return float(f"{epsilon:.2g}")


def _share(right: Mask) -> float:
    return float(right.mean())
