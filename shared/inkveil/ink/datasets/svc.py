"""SVC: a count, then rows of x, y, time and pen status, and perhaps azimuth, altitude and pressure."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import median

from inkveil.ink.datasets.columns import time_scale
from inkveil.ink.datasets.decimals import parse_columns
from inkveil.ink.datasets.points import Points
from inkveil.ink.datasets.source import MAX_FILE_POINTS, Source, bad_file, check_limit, located
from inkveil.ink.sample import Sample

_COUNT = r"\d{1,9}[ \t]*+"
_VALUE = r"-?\d++(?:[.,]\d++)?[ \t]++"
_START = re.compile(
    rf"\s*+(?:{_COUNT}(?:\n\s*+(?:{_VALUE}|[-\d.]*+\Z)|\Z)|(?:{_VALUE}){{3}}[01] (?:{_VALUE}){{2}}[\d.]++ *+\n)"
)


def is_svc(head: str) -> bool:
    return bool(_START.match(head))


def read_svc(source: Source) -> Iterator[Sample]:
    lines, rows = _rows(source)

    def place(row: int) -> str:
        return source.at(lines[row])

    x, y, times, status, *others = (
        [value or 0.0 for value in column] for column in parse_columns(list(zip(*rows, strict=True)), place)
    )
    scale = time_scale(times)
    columns = {"x": x, "y": [-value for value in y], "t": [time * scale for time in times]}
    if others:
        columns["p"] = others[-1]
    for row, value in enumerate(status):
        if value not in (0, 1):
            raise bad_file(place(row), f"the fourth value is the pen's status, 0 or 1, but is {value:g}")
    if _zero_begins_a_stroke(status, columns.get("p", [])):
        columns["begins"] = [1 - value for value in status]
    else:
        columns["down"] = status
    with located(source.name):
        yield Sample(strokes=Points(columns, place).strokes(source))


def _rows(source: Source) -> tuple[list[int], list[list[str]]]:
    """The number and the values of each line that holds a point."""
    text = source.text()
    check_limit(source.name, text.count("\n"), MAX_FILE_POINTS, "lines")
    found = {number: line.split() for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    first, last = min(found), max(found)
    count = int(found.pop(first)[0]) if len(found[first]) == 1 else len(found)
    if count != len(found) or not count:
        cause = f"the first line promises {count:,} points, but there are {len(found):,}; is it cut short?"
        raise bad_file(source.at(last), cause)
    rows = list(found.values())
    width = len(rows[0])
    for number, row in found.items():
        if len(row) != width or width not in (4, 5, 7):
            expected = width if len(row) != width else "4, 5 or 7"
            raise bad_file(
                source.at(number), f"an SVC point here is {expected} values, but this has {len(row)}"
            )
    return list(found), rows


def _zero_begins_a_stroke(status: Sequence[float], pressures: Sequence[float]) -> bool:
    """SVC2004 records only ink, with 0 on each stroke's first point. Others give 0 to the pen in the air."""
    if status[0]:
        return False
    if any(pressures):
        return median(pressure for down, pressure in zip(status, pressures, strict=True) if not down) > 0
    return median(len(list(run)) for down, run in groupby(status) if not down) < 2
