"""Labelled characters, packed for training and split by writer."""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from inkveil.errors import BadInput
from inkveil.ink.datasets import read_dataset
from inkveil.ink.datasets.split import is_held_out, is_validation
from inkveil.ink.traces import Indices, Traces

SYMBOLS = string.digits + string.ascii_uppercase + string.ascii_lowercase
ALPHABETS = {
    "digits": string.digits,
    "upper": string.ascii_uppercase,
    "lower": string.ascii_lowercase,
    "alnum": SYMBOLS,
}
_CLASSES = {symbol: index for index, symbol in enumerate(SYMBOLS)}


def classes_of(symbols: str) -> list[int]:
    return [_CLASSES[symbol] for symbol in symbols]


@dataclass(frozen=True)
class Corpus:
    traces: Traces
    targets: Indices
    """Each character's place in the alphabet."""
    writers: tuple[str, ...]

    @classmethod
    def read(cls, data: Sequence[Path]) -> Self:
        """The ink in these data sets whose label is one of `SYMBOLS`."""
        rows = [
            (Traces.of(sample.strokes), _CLASSES[sample.label], sample.writer)
            for path in data
            for sample in read_dataset(path)
            if sample.strokes and sample.writer and sample.label in _CLASSES
        ]
        if not rows:
            cause = "the data has no strokes labelled 0-9, A-Z or a-z"
            raise BadInput(
                "no_training_data", f"{cause}; for other data, name a model of the lab, such as fcn"
            )
        traces, targets, writers = zip(*rows, strict=True)
        return cls(Traces.join(traces), np.array(targets), writers)

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Indices) -> Self:
        return type(self)(
            self.traces.take(rows), self.targets[rows], tuple(self.writers[row] for row in rows)
        )

    def split(self) -> tuple[Self, Self, Self]:
        """The training, validation and test writers' characters."""
        part = np.array([2 if is_held_out(writer) else int(is_validation(writer)) for writer in self.writers])
        training, validation, test = (self.take(np.flatnonzero(part == index)) for index in range(3))
        return training, validation, test

    def narrowed(self, classes: list[int]) -> Self:
        """Only these classes, in ascending order, numbered from 0."""
        kept = self.take(np.flatnonzero(np.isin(self.targets, classes)))
        return type(self)(kept.traces, np.searchsorted(classes, kept.targets), kept.writers)
