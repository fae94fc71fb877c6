"""UNIPEN's syntax: a run of `.KEYWORD arguments`, some of which include other files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from inkveil.ink.datasets.source import bad_file, read_text

_KEYWORD = re.compile(r"\n[ \t]*\.([A-Z][A-Z_0-9]*)(?=\s|$)")
# Real files have three or four. Counting them all stops both deep chains and files that multiply.
_MAX_INCLUDES = 100


class Statement(NamedTuple):
    keyword: str
    text: str
    path: Path
    line: int

    @property
    def place(self) -> str:
        return f"{self.path}, line {self.line}"


def read_statements(path: Path) -> Iterator[Statement]:
    """The file's statements, each `.INCLUDE` followed by those of the file that it names."""
    folders = (folder / "include" for folder in path.resolve().parents)
    root = next((folder for folder in folders if folder.is_dir()), path.parent).resolve()
    includes = 0
    for statement in _expand(path, root, (path.resolve(),)):
        includes += statement.keyword == "INCLUDE"
        if includes > _MAX_INCLUDES:
            raise bad_file(path, f"it includes more than {_MAX_INCLUDES} files")
        yield statement


def _expand(path: Path, root: Path, open_files: tuple[Path, ...]) -> Iterator[Statement]:
    # The comments of published files are in assorted 8-bit encodings.
    preamble, *parts = _KEYWORD.split("\n" + read_text(path, errors="replace"))
    line = preamble.count("\n") + 1
    for keyword, text in zip(parts[::2], parts[1::2], strict=True):
        statement = Statement(keyword, text.strip(), path, line)
        line += text.count("\n") + 1
        yield statement
        if keyword == "INCLUDE":
            target = _included(statement, root)
            if target in open_files:
                raise bad_file(statement.place, f".INCLUDE {statement.text} forms a cycle")
            yield from _expand(target, root, (*open_files, target))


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
