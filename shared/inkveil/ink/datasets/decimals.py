"""Numbers as spreadsheets write them: with a decimal point or comma, and perhaps grouped in thousands."""

import math
import re
import reprlib
from collections.abc import Callable, Sequence

from inkveil.ink.datasets.source import bad_file

NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,' \u00a0\u202f]*+(?:[eE][-+]?\d+)?")

_OTHER = {".": ",", ",": "."}
_GROUPED = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+") for mark in _OTHER}
_GROUP_MARK = {
    mark: re.compile(rf"(?<=\d)[{other}' \u00a0\u202f](?=\d{{3}}(?!\d))") for mark, other in _OTHER.items()
}
_HUNDREDS = re.compile(r"[-+−]?\d{3}")


def parse_columns(columns: Sequence[Sequence[str]], place: Callable[[int], str]) -> list[list[float | None]]:
    """The numbers in a table's columns, with None for an empty cell. One decimal mark holds for them all."""
    mark = _decimal_mark(columns, place)
    parsed = []
    for column in columns:
        values: list[float | None] = []
        for row, cell in enumerate(column):
            try:
                values.append(_number(cell, mark) if cell else None)
            except ValueError:
                cause = f"{reprlib.repr(cell)} is not a number such as 12{mark}5"
                raise bad_file(place(row), cause) from None
        parsed.append(values)
    return parsed


def _number(cell: str, mark: str) -> float:
    try:
        value = float(cell.replace(".", "?").replace(",", ".") if mark == "," else cell)
    except ValueError:
        plain = _GROUP_MARK[mark].sub("", cell).replace("−", "-")
        value = float(plain.replace(_OTHER[mark], "?").replace(",", "."))
    if not math.isfinite(value) or "_" in cell:
        raise ValueError(cell)
    return value


def _decimal_mark(columns: Sequence[Sequence[str]], place: Callable[[int], str]) -> str:
    undecided = []
    for column in columns:
        doubtful = None
        for row, cell in enumerate(column):
            mark = max(_OTHER, key=cell.rfind)
            if mark not in cell or not NUMBER.fullmatch(cell):
                continue
            if not _GROUPED[mark].fullmatch(cell):
                return mark
            if cell.count(mark) > 1:
                return _OTHER[mark]
            doubtful = doubtful or (row, mark)
        if doubtful:
            undecided.append((column, *doubtful))
    # Every mark is followed by three digits. Beside 987, a value of 1.012 may well be a thousand and twelve.
    for column, row, mark in undecided:
        whole = any(map(_HUNDREDS.fullmatch, column))
        if mark != undecided[0][2] or (whole and not any(len(cell.lstrip("-")) == 7 for cell in column)):
            cause = f"{column[row]} could be a fraction or thousands; save it without thousands separators"
            raise bad_file(place(row), cause)
    return undecided[0][2] if undecided else "."
