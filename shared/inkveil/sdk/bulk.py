"""Checking and cutting up a table of vectors, without ever holding a second copy of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inkveil.errors import BadInput
from inkveil.mpc.ring import Floats
from inkveil.names import check_name
from inkveil.sdk.embedding import unit_rows
from inkveil.wire.operations import MAX_IMPORT_VALUES, MAX_ROWS


def read_vectors(path: Path) -> NDArray[Any]:
    try:
        table: NDArray[Any] = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise BadInput("invalid_file", f"{path} is not a whole .npy file of numbers: {error}") from None
    return table


def batches(table: NDArray[Any]) -> Iterator[tuple[int, Floats]]:
    """The first row's number, and unit vectors, as many as one request takes."""
    size = min(MAX_ROWS, MAX_IMPORT_VALUES // table.shape[1])
    for start in range(0, len(table), size):
        yield start, unit_rows(np.asarray(table[start : start + size], np.float64), "row", start)


def checked_table(
    vectors: ArrayLike, subjects: Sequence[str] | None, dimensions: int
) -> tuple[NDArray[Any], Sequence[str]]:
    try:
        table = np.asarray(vectors)
    except ValueError:
        raise BadInput("wrong_dimensions", "the vectors differ in length") from None
    if table.dtype.kind not in "fiu" or table.ndim != 2 or table.shape[1] != dimensions or not len(table):
        found = f"{table.dtype} in the shape {list(table.shape)}"
        raise BadInput(
            "wrong_dimensions", f"the gallery takes rows of {dimensions} numbers, but this is {found}"
        )
    names = [str(row) for row in range(len(table))] if subjects is None else subjects
    if len(names) != len(table):
        raise BadInput("invalid_ids", f"there are {len(names):,} names for {len(table):,} vectors")
    for row, name in enumerate(subjects or ()):
        check_name(name, f"subject (row {row})")
    if len(set(names)) < len(names):
        raise BadInput(
            "invalid_ids", f"the name {Counter(names).most_common(1)[0][0]} is given more than once"
        )
    for _ in batches(table):
        pass  # a row that has no direction raises
    return table, names
