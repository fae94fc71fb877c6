"""The `.ts` format of sktime and aeon: a header, then a line for each series, with colons between its channels."""

import re
from collections.abc import Iterator

import numpy as np

from inkveil.ink.datasets.source import MAX_FILE_POINTS, Source, bad_file, check_limit, located
from inkveil.ink.sample import Sample
from inkveil.ink.traces import Reals

_HEADER = re.compile(
    r"^[ \t]*@(problemname|classlabel|univariate|timestamps)\b", re.IGNORECASE | re.MULTILINE
)
_STAMPED = re.compile(r"\([^()]*,([^(),]*)\)")


def is_ts(head: str) -> bool:
    return bool(_HEADER.search(head))


def read_ts(source: Source) -> Iterator[Sample]:
    numbered = enumerate(map(str.strip, source.text().split("\n")), 1)
    lines = ((number, line) for number, line in numbered if line and line[0] not in "#%")
    header = _read_header(lines, source)
    has_label = any(header.get(key, [""])[0].lower() == "true" for key in ("classlabel", "targetlabel"))
    classes = {label.casefold(): label for label in header.get("classlabel", [])[1:]}
    stated = header.get("dimensions", header.get("dimension", [""]))[0]
    with located(source.name):
        width = int(stated) if stated.isdecimal() else None
    steps = 0
    for number, line in lines:
        with located(source.at(number)):
            fields = _STAMPED.sub(r"\1", line).split(":")
            label = _label(fields.pop().strip(), classes) if has_label else None
            if not any(field.strip(", ") for field in fields):
                source.empty += 1
                continue
            if len(fields) != (width := width or len(fields)):
                raise ValueError(f"the series has {len(fields)} channels, where the file has {width}")
            series = _series(fields)
            check_limit(source.name, steps := steps + len(series), MAX_FILE_POINTS, "time steps")
            if not len(series):
                source.empty += 1
                continue
            sample = Sample(series=series.tolist(), label=label)
        source.check_tags(sample, source.at(number))
        yield sample


def _read_header(lines: Iterator[tuple[int, str]], source: Source) -> dict[str, list[str]]:
    header: dict[str, list[str]] = {}
    for _, line in lines:
        key, *values = line.split()
        if key.lower() == "@data":
            return header
        if key.startswith("@"):
            header[key[1:].lower()] = values or [""]
    raise bad_file(source.name, "no @data line ends the header")


def _label(field: str, classes: dict[str, str]) -> str:
    if not field or ("," in field and field.casefold() not in classes):
        raise ValueError("the line does not end with a colon and its label")
    if classes and field.casefold() not in classes:
        raise ValueError(f"the label {field!r} is not among those of @classLabel")
    return field if field in classes.values() else classes.get(field.casefold(), field)


def _series(fields: list[str]) -> Reals:
    """Missing values at the end are padding, and those elsewhere are interpolated."""
    channels = [np.array(field.replace("?", "nan").strip(", ").split(","), float) for field in fields]
    if len(lengths := set(map(len, channels))) > 1:
        raise ValueError(f"its channels differ in length, from {min(lengths)} to {max(lengths)}")
    known = [np.flatnonzero(~np.isnan(channel)) for channel in channels]
    if not any(map(len, known)):
        return np.empty((0, len(fields)))
    if not all(map(len, known)):
        raise ValueError("one of its channels has only missing values")
    steps = np.arange(max(places[-1] for places in known) + 1)
    return np.transpose(
        [np.interp(steps, at, channel[at]) for at, channel in zip(known, channels, strict=True)]
    )
