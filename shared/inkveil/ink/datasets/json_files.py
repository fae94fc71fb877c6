"""Samples as JSON: one on each line, or one document that holds them all."""

import json
import re
from collections.abc import Iterator

from inkveil.ink.datasets.source import Source, bad_file, located
from inkveil.ink.sample import Sample

_DECODER = json.JSONDecoder()
_CONTENT = re.compile(r"\S")


def read_json(source: Source) -> Iterator[Sample]:
    """Each JSON value in the file is a Sample, a list of them or {"samples": [...]}."""
    for line, value in _values(source):
        place = source.at(line)
        if isinstance(value, dict) and "samples" in value:
            value = value["samples"]
        if isinstance(value, list):
            for index, item in enumerate(value):
                yield _sample(item, f"{place}, sample {index}", source.labelled)
        else:
            yield _sample(value, place, source.labelled)


def _values(source: Source) -> Iterator[tuple[int, object]]:
    text = source.text()
    line, position = 1, 0
    while content := _CONTENT.search(text, position):
        line += text.count("\n", position, content.start())
        try:
            value, position = _DECODER.raw_decode(text, content.start())
        except json.JSONDecodeError as error:
            cause = f"the JSON here is broken or cut short ({error})"
            raise bad_file(source.at(line), cause) from error
        except (RecursionError, ValueError) as error:
            cause = "the JSON here nests too deeply or has too long a number"
            raise bad_file(source.at(line), cause) from error
        yield line, value
        line += text.count("\n", content.start(), position)


def _sample(value: object, place: str, labelled: bool) -> Sample:
    if not isinstance(value, dict):
        raise bad_file(place, "a sample must be a JSON object")
    with located(place):
        sample = Sample.model_validate(value)
    if labelled and not (sample.label and sample.writer):
        raise bad_file(place, f"a data set's samples need a {'writer' if sample.label else 'label'}")
    return sample
