"""Strings of separate characters: cut up before recognition, and put together after it."""

from collections.abc import Sequence
from itertools import islice

from inkveil.errors import BadInput
from inkveil.ink.sample import Sample
from inkveil.ink.splitting import split_characters
from inkveil.sdk.results import Character, Result

Groups = list[list[int]]
"""Each character's strokes, from left to right."""


def cut(samples: Sequence[Sample]) -> tuple[list[Sample], list[Groups]]:
    characters, strings = [], []
    for index, sample in enumerate(samples):
        if (strokes := sample.strokes) is None:
            raise BadInput("wrong_kind", f"samples[{index}] has no strokes, so it cannot be split")
        strings.append(split_characters(strokes))
        characters += [Sample(strokes=[strokes[stroke] for stroke in group]) for group in strings[-1]]
    return characters, strings


def joined(results: Sequence[Result], strings: Sequence[Groups]) -> list[Result]:
    remaining, whole = iter(results), []
    for groups in strings:
        own = zip(islice(remaining, len(groups)), groups, strict=True)
        characters = [Character(label=r.label, candidates=r.candidates, strokes=group) for r, group in own]
        text = "".join(character.label for character in characters)
        whole.append(Result(label=text, candidates=[], text=text, characters=characters))
    return whole
