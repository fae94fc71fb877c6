"""Finds the files under a path and hands each to the reader of its format."""

import re
from collections.abc import Iterator
from pathlib import Path

from inkveil.ink.datasets.digilets import read_digilets
from inkveil.ink.datasets.json_files import read_json
from inkveil.ink.datasets.source import bad_file, read_text
from inkveil.ink.datasets.unipen import read_unipen
from inkveil.ink.sample import Sample

_FORMATS = "JSON, JSON Lines, UNIPEN or DigiLeTs"
_DATA_FILE = re.compile(r"[^.].*\.(jsonl?|ndjson|dat)|\d{3}(-.*)?\.txt", re.IGNORECASE)


def read_dataset(path: Path) -> list[Sample]:
    """Every sample in a file or folder. Each has a label and a writer."""
    return _read(path, labelled=True)


def read_samples(path: Path) -> list[Sample]:
    """Every sample in a file or folder, with or without a label."""
    return _read(path, labelled=False)


def _read(path: Path, labelled: bool) -> list[Sample]:
    files = _data_files(path) if path.is_dir() else [path]
    samples = [sample for file in files for sample in _read_file(file, labelled)]
    if not samples:
        raise bad_file(path, f"it holds no samples in {_FORMATS} form")
    return samples


def _data_files(folder: Path) -> list[Path]:
    # UNIPEN's include folders hold the points that its data files refer to, and no samples of their own.
    return sorted(
        path
        for path in folder.rglob("*")
        if _DATA_FILE.fullmatch(path.name)
        and path.is_file()
        and "include" not in path.relative_to(folder).parts
    )


def _read_file(path: Path, labelled: bool) -> Iterator[Sample]:
    # The first character tells the formats apart, and published files have all manner of extensions.
    first = read_text(path, errors="replace").lstrip()[:1]
    if not first:
        raise bad_file(path, "the file is empty")
    if first in "{[":
        return read_json(path, labelled)
    if first == ".":
        return read_unipen(path, labelled)
    if first in "-0123456789":
        return read_digilets(path)
    raise bad_file(path, f"it starts with {first!a}, so it is not UTF-8 text in {_FORMATS} form")
