"""Cuts a table of points into strokes, by whichever of its columns says when the pen was down."""

import re
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from inkveil.ink.datasets.source import Source, bad_file, located
from inkveil.ink.sample import Stroke

STROKE_ROLES = frozenset(("stroke", "begins", "ends", "event", "buttons", "button", "down", "up"))

_EVENT = re.compile(r"(?:pointer|mouse|touch|pen|action)?[-_ ]?([a-z]+)")
_PHASES = {
    **dict.fromkeys(("down", "start", "begin", "began"), "down"),
    **dict.fromkeys(("move", "moved", "drag", "rawupdate"), "move"),
    **dict.fromkeys(("up", "end", "ended"), "up"),
    **dict.fromkeys(("cancel", "cancelled"), "cancel"),
}
_FLAGS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "on"), True),
    **dict.fromkeys(("0", "false", "f", "no", "n", "off"), False),
}
_PEN_STATES = {
    **_FLAGS,
    **dict.fromkeys(("down", "d", "pendown", "pen_down", "contact"), True),
    **dict.fromkeys(("up", "u", "penup", "pen_up", "hover", "air"), False),
}


@dataclass(frozen=True)
class Points:
    columns: Mapping[str, Sequence[Any]]
    """By role, all of one length. None stands for a missing value."""
    place: Callable[[int], str]
    """Where a row is in the file."""

    def strokes(self, source: Source, one_stroke: bool = False) -> list[Stroke]:
        """`one_stroke` says that the file calls these points a stroke, so no pressure is no lift."""
        strokes = []
        for rows in self._events() or self._runs(one_stroke):
            source.count_stroke(len(rows))
            strokes.append(self._stroke(rows))
        return strokes

    def _stroke(self, rows: list[int]) -> Stroke:
        channels = {}
        for role in "xytp":
            values = [self.columns[role][row] for row in rows] if role in self.columns else []
            if role in "xy" or any(value is not None for value in values):
                for row, value in zip(rows, values, strict=True):
                    if type(value) not in (int, float):
                        found = "missing" if value is None else f"{reprlib.repr(value)}, not a number"
                        raise bad_file(self.place(row), f"{role} is {found}")
                channels[role] = values
        with located(self.place(rows[0])):
            return Stroke(**channels)

    def _events(self) -> list[list[int]]:
        """The rows from each down event to its up event, or nothing if no column holds events."""
        phases = [_phase(value) for value in self.columns.get("event", ())]
        if "down" not in phases:
            phases = [_phase(value) for value in self.columns.get("down", ())]
        if "down" not in phases:
            return []
        # A column of only "down" and "up" gives the pen's state on every row.
        if "move" not in phases and ("down", "down") in pairwise(phases):
            return []
        runs: list[list[int]] = []
        touching: dict[str, list[int]] = {}
        for row, phase in enumerate(phases):
            pointer = str(self.columns["pointer"][row]) if "pointer" in self.columns else ""
            if phase == "down":
                runs.append([row])
                touching[pointer] = runs[-1]
            elif phase == "move" and pointer in touching:
                touching[pointer].append(row)
            elif phase in ("up", "cancel") and (run := touching.pop(pointer, None)):
                moved = self._position(row) not in (self._position(run[-1]), (None, None))
                if phase == "up" and moved:
                    run.append(row)
        return runs

    def _position(self, row: int) -> tuple[object, object]:
        return self.columns["x"][row], self.columns["y"][row]

    def _runs(self, one_stroke: bool) -> Iterator[list[int]]:
        begins, ends, lifted = self._flags("begins"), self._flags("ends"), self._flags("up")
        # In sequence data sets, a lone "pen up" flag is on the last point of each stroke.
        if lifted and lifted[-1] and sum(map(all, pairwise(lifted))) * 2 < sum(lifted):
            ends, lifted = lifted, []
        down = [not flag for flag in lifted] or self._contact(one_stroke)
        names = self.columns.get("stroke")
        run: list[int] = []
        name = None
        for row in range(len(self.columns["x"])):
            renamed = names is not None and names[row] not in (None, name)
            if names is not None and renamed:
                name = names[row]
            inked = down[row] if down else True
            if run and (renamed or not inked or (begins and begins[row]) or (ends and ends[row - 1])):
                yield run
                run = []
            if inked:
                run.append(row)
        if run:
            yield run

    def _contact(self, one_stroke: bool) -> list[bool]:
        """Whether each row is ink, or nothing if they all are."""
        if "buttons" in self.columns:
            # The lowest bit is the tip; the others are the barrel button and the eraser.
            return [_word(value).endswith(tuple("13579")) for value in self.columns["buttons"]]
        for role in ("down", "event"):
            if role in self.columns and (role == "down" or _word(self.columns[role][0]) in _PEN_STATES):
                return self._flags(role, _PEN_STATES)
        # A tablet's button is the tip. A browser's says which button changed, with -1 for none.
        if {"1"} <= set(map(_word, self.columns.get("button", ()))) <= {"0", "1"}:
            return self._flags("button")
        if one_stroke or self.columns.keys() & (STROKE_ROLES - {"event", "button"}):
            return []
        pressed = [value != 0 for value in self.columns.get("p", ())]
        return pressed if any(pressed) else []

    def _flags(self, role: str, meanings: Mapping[str, bool] = _FLAGS) -> list[bool]:
        flags = []
        for row, value in enumerate(self.columns.get(role, ())):
            if value is None and meanings is _FLAGS:
                flags.append(False)
            elif _word(value) in meanings:
                flags.append(meanings[_word(value)])
            else:
                found = "missing" if value is None else reprlib.repr(value)
                raise bad_file(self.place(row), f"the pen's state is {found}, not 0 or 1")
        return flags


def _word(value: object) -> str:
    return re.sub(r"[.,]0+$", "", str(value).strip().lower())


def _phase(value: object) -> str | None:
    match = _EVENT.fullmatch(value.lower()) if isinstance(value, str) else None
    return _PHASES.get(match[1]) if match else None
