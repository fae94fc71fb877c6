"""UNIPEN's syntax: a run of `.KEYWORD arguments`, some of which include other files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from inkveil.ink.datasets.source import Source, bad_file

_KEYWORD = re.compile(r"\n[ \t]*\.([A-Z][A-Z_0-9]*)(?=\s|$)")
# Real files have three or four. Counting them all stops both deep chains and files that multiply.
_MAX_INCLUDES = 100


class Statement(NamedTuple):
    keyword: str
    text: str
    source: Source
    line: int

    @property
    def place(self) -> str:
        return self.source.at(self.line)


def read_statements(source: Source) -> Iterator[Statement]:
    """The file's statements, each `.INCLUDE` followed by those of the file that it names."""
    if source.path is None:
        for statement in _split(source):
            if statement.keyword == "INCLUDE":
                raise bad_file(statement.place, "an upload cannot .INCLUDE other files; paste their text in")
            yield statement
        return
    path = source.path.resolve()
    folders = (folder / "include" for folder in path.parents)
    root = next((folder for folder in folders if folder.is_dir()), source.path.parent).resolve()
    includes = 0
    for statement in _expand(source, root, (path,)):
        includes += statement.keyword == "INCLUDE"
        if includes > _MAX_INCLUDES:
            raise bad_file(source.name, f"it includes more than {_MAX_INCLUDES} files")
        yield statement


def _split(source: Source) -> Iterator[Statement]:
    # The comments of published files are in assorted 8-bit encodings.
    preamble, *parts = _KEYWORD.split("\n" + source.text(errors="replace"))
    line = preamble.count("\n") + 1
    for keyword, text in zip(parts[::2], parts[1::2], strict=True):
        yield Statement(keyword, text.strip(), source, line)
        line += text.count("\n") + 1


def _expand(source: Source, root: Path, open_files: tuple[Path, ...]) -> Iterator[Statement]:
    for statement in _split(source):
        yield statement
        if statement.keyword == "INCLUDE":
            target = _included(statement, root)
            if target in open_files:
                raise bad_file(statement.place, f".INCLUDE {statement.text} forms a cycle")
            yield from _expand(Source.open(target), root, (*open_files, target))


def _included(statement: Statement, root: Path) -> Path:
    name = statement.text
    try:
        target = (root / name).resolve()
        if not target.is_relative_to(root):
            raise bad_file(statement.place, f".INCLUDE {name} leads outside {root}")
        if not target.is_file():
            raise bad_file(statement.place, f".INCLUDE {name} is not in {root}")
    except (OSError, RuntimeError, ValueError) as error:
        raise bad_file(statement.place, ".INCLUDE is not followed by a usable file name") from error
    return target
