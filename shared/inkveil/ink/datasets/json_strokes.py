"""Finds the strokes in JSON that another program wrote, as columns or as lists of points."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any

from inkveil.ink.datasets.columns import find_roles, parse_moment, split_name, time_scale
from inkveil.ink.datasets.points import Points
from inkveil.ink.datasets.source import Source, bad_file, check_depth, located
from inkveil.ink.sample import Stroke

SAMPLE_KEYS = ("strokes", "strokegroups", "drawing", "ink", "traces", "paths", "lines", "signature", "events")
_KEYS = (*SAMPLE_KEYS, "pointers", "points", "data")
# Quick Draw and Google's handwriting input write a stroke as [[x...], [y...], [t...]].
_COLUMN_KEYS = ("drawing", "ink")


def is_point(value: object) -> bool:
    if not isinstance(value, dict):
        return False
    roles = find_roles(value)
    return "x" in roles and "y" in roles and not isinstance(value[roles["x"]], list) and not ink_key(value)


def ink_key(value: dict[str, Any], keys: Sequence[str] = _KEYS) -> str | None:
    """The key under which an object holds its ink."""
    present = {key.lower(): key for key, item in value.items() if isinstance(item, list | dict)}
    return next((present[key] for key in keys if key in present), None)


def find_strokes(value: object, place: str, source: Source) -> list[Stroke]:
    finder = _Finder(source)
    strokes = finder.find(value, place)
    scale = time_scale(chain.from_iterable(stroke.t or () for stroke in strokes), finder.time_unit)
    if scale == 1:
        return strokes
    return [Stroke(x=s.x, y=s.y, t=s.t and [time * scale for time in s.t], p=s.p) for s in strokes]


@dataclass
class _Finder:
    source: Source
    time_unit: str = field(default="", init=False)

    def find(
        self, value: object, place: str, depth: int = 0, key: str = "", listed: bool = False
    ) -> list[Stroke]:
        """`key` is the nearest key above the value, and `listed` says that it is in a list of strokes."""
        check_depth(place, depth)
        if isinstance(value, dict):
            return self._in_object(value, place, depth, listed)
        if not isinstance(value, list):
            raise bad_file(place, "a stroke or a list of points should be here")
        filled = [item for item in value if item != []]
        if any(map(is_point, value)):
            return self._from_points(value, place, listed)
        if filled and isinstance(filled[0], list) and not isinstance(filled[0][0], dict):
            nested = isinstance(filled[0][0], list)
            return self._from_arrays(filled if nested else [value], place, key in _COLUMN_KEYS)
        found = (self.find(item, f"{place}[{i}]", depth + 1, key, True) for i, item in enumerate(value))
        return list(chain.from_iterable(found))

    def _in_object(self, value: dict[str, Any], place: str, depth: int, listed: bool) -> list[Stroke]:
        if value.get("compositeOperation") == "destination-out" or value.get("pointerType") == "eraser":
            return []
        roles = find_roles(name for name, item in value.items() if isinstance(item, list) and item)
        if "x" in roles and "y" in roles:
            return self._from_columns(
                {role: value[name] for role, name in roles.items()}, roles, place, listed
            )
        if key := ink_key(value):
            return self.find(value[key], f"{place}.{key}", depth + 1, key.lower(), listed)
        if value.get("x") == value.get("y") == []:
            return []
        raise bad_file(place, "no ink is here: expected strokes, points, or lists named x and y")

    def _from_points(self, points: list[Any], place: str, listed: bool) -> list[Stroke]:
        for index, point in enumerate(points):
            if not isinstance(point, dict):
                raise bad_file(f"{place}[{index}]", "a point should be an object with x and y")
        roles = find_roles({name for point in points for name in point})
        columns = {role: [point.get(name) for point in points] for role, name in roles.items()}
        return self._from_columns(columns, roles, place, listed)

    def _from_columns(
        self, columns: dict[str, list[Any]], names: dict[str, str], place: str, listed: bool
    ) -> list[Stroke]:
        count = len(columns["x"])
        for role, column in columns.items():
            if len(column) != count:
                raise bad_file(place, f"x and {names[role]} differ in length: {count} and {len(column)}")
        for role in ("sample", "label", "writer"):
            if role in columns and 1 < len(set(map(str, columns[role]))) < count:
                raise bad_file(place, f"the points differ in {names[role]}; give each sample its own object")
        if "t" in columns:
            self.time_unit = split_name(names["t"])[1]
            with located(place):
                columns["t"] = [
                    parse_moment(time) if isinstance(time, str) else time for time in columns["t"]
                ]
        return Points(columns, lambda row: f"{place}, point {row}").strokes(self.source, listed)

    def _from_arrays(self, strokes: list[Any], place: str, columns_first: bool) -> list[Stroke]:
        """Strokes that are each [[x, y], ...] or [[x...], [y...]]. One layout must fit them all."""
        for index, stroke in enumerate(strokes):
            if not isinstance(stroke, list) or not all(map(_is_numbers, stroke)):
                raise bad_file(
                    f"{place}, stroke {index}", "a stroke here should be a list of lists of numbers"
                )
        as_points = {len(row) for stroke in strokes for row in stroke} in ({2}, {3}, {4})
        as_columns = set(map(len, strokes)) in ({2}, {3}, {4}) and all(
            len(set(map(len, s))) == 1 for s in strokes
        )
        if as_points and not (as_columns and columns_first):
            strokes = [list(zip(*stroke, strict=True)) for stroke in strokes]
        elif not as_columns:
            raise bad_file(place, "the lists differ in length, so they are neither [x, y] points nor columns")
        roles = ["x", "y"]
        for index in range(2, len(strokes[0])):
            role = "t" if columns_first and index == 2 else _unnamed_role([s[index] for s in strokes], roles)
            if role is None:
                cause = (
                    f"value {index + 1} of each point is not clearly time or pressure; name it t, p or pen"
                )
                raise bad_file(place, cause)
            roles.append(role)
        found = []
        for index, stroke in enumerate(strokes):
            self.source.count_stroke(len(stroke[0]))
            with located(f"{place}, stroke {index}"):
                found.append(Stroke(**dict(zip(roles, map(list, stroke), strict=True))))
        return found


def _is_numbers(row: object) -> bool:
    return isinstance(row, list) and all(type(value) in (int, float) for value in row)


def _unnamed_role(strokes: list[Sequence[float]], taken: list[str]) -> str | None:
    """Time runs forward and pressure lies in 0 to 1. A pen flag or a stroke number does neither."""
    values = list(chain.from_iterable(strokes))
    small = all(0 <= value <= 1 for value in values)
    steps = [b - a for run in ([values] if small else strokes) for a, b in pairwise(run)]
    if "t" not in taken and min(steps, default=0) >= 0 and 2 * sum(map(bool, steps)) >= len(steps):
        return "t"
    return "p" if "p" not in taken and small and set(values) != {0, 1} else None
