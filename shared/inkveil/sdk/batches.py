"""Labelling many files in few requests, so that a bad file does not stop the others."""

from collections.abc import Callable, Iterable, Iterator

from pydantic import BaseModel, Field

from inkveil.errors import BadInput, InkveilError, TooLarge
from inkveil.ink.sample import Sample
from inkveil.sdk.results import Classification, Recognition, Result, Share
from inkveil.wire.cluster import is_none
from inkveil.wire.messages import Cost

Source = tuple[str, Callable[[], list[Sample]]]
"""A file's name, and how to read it."""
Read = tuple[str, list[Sample]]


class FileError(BaseModel):
    file: str
    code: str
    detail: str


class FileAnswers(Classification):
    errors: list[FileError] = Field(default_factory=list)
    cost: Cost | None = Field(None, exclude_if=is_none)
    model: str | None = Field(None, exclude_if=is_none)
    version: int | None = Field(None, exclude_if=is_none)
    share: Share | None = Field(None, exclude_if=is_none)

    def refuse(self, name: str, error: InkveilError) -> None:
        detail = error.detail if name in error.detail else f"{name}: {error.detail}"
        self.errors.append(FileError(file=name, code=error.code, detail=detail))


def label_files(
    sources: Iterable[Source], ask: Callable[[list[Sample]], Classification], size: int
) -> FileAnswers:
    """`ask` gets at most `size` samples at a time."""
    answers = FileAnswers(results=[])

    def label(files: list[Read]) -> None:
        samples = [sample for _, own in files for sample in own]
        try:
            batches = [ask(samples[start : start + size]) for start in range(0, len(samples), size)]
        except (BadInput, TooLarge) as error:
            if len(files) == 1:
                answers.refuse(files[0][0], error)
            else:
                for file in files:
                    label([file])
            return
        names = (name for name, own in files for _ in own)
        results: Iterator[Result] = (result for batch in batches for result in batch.results)
        answers.results += [
            r.model_copy(update={"file": name}) for name, r in zip(names, results, strict=True)
        ]
        for batch in batches:
            if isinstance(batch, Recognition):
                answers.cost = (answers.cost or Cost()) + batch.cost
                answers.model, answers.version = batch.model, batch.version
                answers.share = answers.share or batch.share

    waiting: list[Read] = []
    count = 0
    for name, read in sources:
        try:
            samples = read()
        except (BadInput, TooLarge) as error:
            answers.refuse(name, error)
            continue
        if count + len(samples) > size:
            label(waiting)
            waiting, count = [], 0
        waiting.append((name, samples))
        count += len(samples)
    label(waiting)
    return answers
