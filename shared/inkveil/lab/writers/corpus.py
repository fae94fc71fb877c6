"""Characters by writer, and writers by the device that they wrote on."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from inkveil.biometrics.pieces import Pieces
from inkveil.biometrics.reading import Channels, Reading, read
from inkveil.biometrics.trials import ENROLMENT, PROBE
from inkveil.bundled.training_writers import writer_mark
from inkveil.errors import BadInput
from inkveil.ink.datasets import read_dataset
from inkveil.ink.datasets.split import is_held_out

FOLDS = 3
_FEWEST_CHARACTERS = 24
_FEWEST_COMPLETE_WRITERS = 12
_TEST_SHARE = 0.22
_USUAL_CHARACTER_MS, _USUAL_FLIGHT_MS = 500, 150


@dataclass(frozen=True, eq=False)
class Writer:
    name: str
    pieces: Pieces
    labels: list[str | None]
    complete: bool
    """Whether the ink has real time and pressure. If not, its time is made up from the order of its points."""

    @property
    def device(self) -> str:
        """Writers are named `source/id`, and each source is taken to have had one device."""
        return self.name.rpartition("/")[0]

    @property
    def can_be_tried(self) -> bool:
        return len(self.pieces) >= ENROLMENT + PROBE

    def has(self, channels: Channels) -> bool:
        return self.complete or "p" not in channels


class Split(NamedTuple):
    seen: list[Writer]
    unseen: list[Writer]


def read_writers(data: Sequence[Path]) -> list[Writer]:
    """Everyone with enough single characters, in the order of their marks."""
    written: dict[str, list[tuple[Reading, str | None]]] = defaultdict(list)
    for path in data:
        for sample in read_dataset(path):
            if sample.writer and sample.strokes and (reading := read(sample)) and len(reading.pieces) == 1:
                written[sample.writer].append((reading, sample.label))
    writers = [_writer(name, rows) for name, rows in written.items() if len(rows) >= _FEWEST_CHARACTERS]
    complete = [writer for writer in writers if writer.complete]
    largest = max((sum(writer.can_be_tried for writer in group) for group in by_device(complete)), default=0)
    if largest < _FEWEST_COMPLETE_WRITERS:
        raise BadInput(
            "too_few_writers",
            f"training needs {_FEWEST_COMPLETE_WRITERS} writers from one source, each with {ENROLMENT + PROBE}"
            f" characters that have time and pressure; the data has {largest}",
        )
    timed = [
        writer for group in by_device(w for w in writers if not w.complete) for writer in _with_time(group)
    ]
    return sorted(complete + timed, key=lambda writer: writer_mark(writer.name))


def by_device(writers: Iterable[Writer]) -> list[list[Writer]]:
    groups: dict[str, list[Writer]] = defaultdict(list)
    for writer in writers:
        groups[writer.device].append(writer)
    return list(groups.values())


def hold_out(writers: list[Writer]) -> Split:
    """Set aside the project's usual test writers, and more of the complete ones, who are few."""
    test = {writer for writer in writers if is_held_out(writer.name)}
    for group in by_device(writer for writer in writers if writer.complete and writer.can_be_tried):
        test.update(group[: round(len(group) * _TEST_SHARE)])
    return Split([w for w in writers if w not in test], [w for w in writers if w in test])


def folds(writers: list[Writer]) -> list[Split]:
    """Splits that leave each writer unseen once, with each device's writers spread evenly."""
    ordered = [writer for group in by_device(writers) for writer in group]
    return [
        Split([writer for index, writer in enumerate(ordered) if index % FOLDS != fold], ordered[fold::FOLDS])
        for fold in range(FOLDS)
    ]


def _writer(name: str, rows: list[tuple[Reading, str | None]]) -> Writer:
    full = [(reading, label) for reading, label in rows if reading.channels == "xytp"]
    complete = 2 * len(full) > len(rows)
    kept = full if complete else rows
    return Writer(
        name, Pieces.join([reading.pieces for reading, _ in kept]), [label for _, label in kept], complete
    )


def _with_time(group: list[Writer]) -> list[Writer]:
    """Tablets sample at a steady rate, so the order of the points gives the time up to one factor a device."""
    tick = _USUAL_CHARACTER_MS / np.median(np.concatenate([writer.pieces.traces.sizes for writer in group]))
    return [
        replace(w, pieces=replace(w.pieces, delays=np.where(w.pieces.traces.lands, _USUAL_FLIGHT_MS, tick)))
        for w in group
    ]
