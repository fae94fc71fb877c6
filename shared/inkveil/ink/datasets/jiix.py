"""MyScript's JIIX: a tree of what was recognised, with the strokes as its leaves."""

from collections.abc import Iterator
from typing import Any

from inkveil.ink.datasets.columns import parse_moment
from inkveil.ink.datasets.source import Source, bad_file, check_depth, located
from inkveil.ink.sample import Stroke

_BLOCKS = ("Text", "Math", "Diagram", "Raw Content", "Drawing", "Container")


def is_jiix(value: dict[str, Any]) -> bool:
    return value.get("type") in _BLOCKS and "strokes" not in value


def jiix_strokes(document: dict[str, Any], place: str, source: Source) -> list[Stroke]:
    """Each stroke once, in the order of writing."""
    found: dict[tuple[object, ...], tuple[float, Stroke]] = {}
    for index, item in enumerate(_items(document, place, 0)):
        with located(f"{place}, stroke {index}"):
            stroke = Stroke.model_validate(
                {"x": item["X"], "y": item.get("Y"), "t": item.get("T"), "p": item.get("F")}
            )
            start = parse_moment(str(item["timestamp"])) if "timestamp" in item else 0
        source.count_stroke(len(stroke.x))
        stroke.t = stroke.t and [start + time for time in stroke.t]
        found[str(item.get("id")), start, *stroke.x, *stroke.y] = start, stroke
    if not found:
        raise bad_file(place, "this JIIX holds no strokes; export it with export.jiix.strokes set to true")
    return [stroke for _, stroke in sorted(found.values(), key=lambda pair: pair[0])]


def _items(value: object, place: str, depth: int) -> Iterator[dict[str, Any]]:
    check_depth(place, depth)
    if isinstance(value, list):
        for item in value:
            yield from _items(item, place, depth + 1)
    elif isinstance(value, dict) and "X" in value:
        yield value
    elif isinstance(value, dict):
        in_words = list(_items(value.get("words"), place, depth + 1))
        yield from in_words
        # The characters and lines of a text repeat its words' ink, cut differently.
        seen = ("words", "chars", "lines") if in_words else ("words",)
        for key, item in value.items():
            if key not in seen:
                yield from _items(item, place, depth + 1)
