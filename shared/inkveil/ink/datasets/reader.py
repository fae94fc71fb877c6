"""Finds the files under a path and hands each to the reader of its format."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from inkveil.ink.datasets.digilets import read_digilets
from inkveil.ink.datasets.json_files import read_json
from inkveil.ink.datasets.source import Source, bad_file
from inkveil.ink.datasets.unipen import read_unipen
from inkveil.ink.sample import Sample

_FORMATS = "JSON, JSON Lines, UNIPEN or DigiLeTs"
_DATA_FILE = re.compile(r"[^.].*\.(jsonl?|ndjson|dat)|\d{3}(-.*)?\.txt", re.IGNORECASE)


class Reading(NamedTuple):
    format: str
    samples: list[Sample]


def read_file(path: Path) -> Reading:
    return _read_source(Source.open(path))


def read_upload(name: str, content: bytes) -> Reading:
    """As `read_file`, without touching the file system."""
    return _read_source(Source(name, content))


def find_files(paths: Sequence[Path]) -> list[Path]:
    """Files as they are given, even missing ones, and in place of each folder its files of ink."""
    return [file for path in paths for file in (_data_files(path) if path.is_dir() else [path])]


def read_dataset(path: Path) -> list[Sample]:
    """Every sample in a file or folder. Each has a label and a writer."""
    return _read(path, labelled=True)


def read_samples(path: Path) -> list[Sample]:
    """Every sample in a file or folder, with or without a label."""
    return _read(path, labelled=False)


def _read(path: Path, labelled: bool) -> list[Sample]:
    readings = (_read_source(Source.open(file, labelled)) for file in find_files([path]))
    samples = [sample for reading in readings for sample in reading.samples]
    if not samples:
        raise bad_file(path, f"it holds no samples in {_FORMATS} form")
    return samples


def _data_files(folder: Path) -> list[Path]:
    files = sorted(
        path
        for path in folder.rglob("*")
        if _DATA_FILE.fullmatch(path.name)
        and path.is_file()
        and "include" not in path.relative_to(folder).parts
    )
    if not files:
        raise bad_file(folder, f"it holds no samples in {_FORMATS} form")
    return files


def _read_source(source: Source) -> Reading:
    first = source.text(errors="replace").lstrip()[:1]
    if not first:
        raise bad_file(source.name, "the file is empty")
    if first in "{[":
        return Reading("JSON", list(read_json(source)))
    if first == ".":
        return Reading("UNIPEN", list(read_unipen(source)))
    if first in "-0123456789":
        return Reading("DigiLeTs", list(read_digilets(source)))
    raise bad_file(source.name, f"it starts with {first!a}, so it is not UTF-8 text in {_FORMATS} form")
