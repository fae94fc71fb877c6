"""InkML (W3C, 2011): a sample for each labelled symbol, and one for whatever ink is left."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inkveil.ink.datasets.inkml_contexts import Definitions
from inkveil.ink.datasets.inkml_traces import Trace, Traces
from inkveil.ink.datasets.source import Source, bad_file, check_depth, located
from inkveil.ink.datasets.xml_tree import Element, parse_xml
from inkveil.ink.sample import Sample, Stroke

_INK = ("trace", "traceGroup", "traceView")
_LABELS = ("truth", "label", "transcription", "normalizedlabel")
_WRITERS = ("writer", "writerid")
_INDICES = re.compile(r"[1-9]\d{0,8}(?::[1-9]\d{0,8}){0,63}")


class _Span(NamedTuple):
    trace: Trace
    start: int
    stop: int


_Tree = _Span | list["_Tree"]


def is_xml(head: str) -> bool:
    # The parser follows a UTF-16 byte-order mark, which shows here as undecodable bytes.
    return head.lstrip("\ufffd\0 \t\r\n").startswith("<")


def read_inkml(source: Source) -> Iterator[Sample]:
    document = parse_xml(source)
    root = next((element for element in document.walk() if element.tag == "ink"), None)
    if root is None:
        raise bad_file(source.at(1), "this XML has no <ink> element, so it is not InkML")
    ink = _Ink(root, source)
    everything = ink.spans(root)
    symbols = sorted(ink.symbols(), key=lambda symbol: _order(symbol[1][0]))
    writer = _annotation(root, _WRITERS)
    for group, spans in symbols:
        with located(source.at(group.line)):
            yield Sample(
                strokes=_strokes(spans), label=_label(group), writer=_annotation(group, _WRITERS) or writer
            )
    if rest := ink.take(everything):
        with located(source.name):
            # A data set needs labels, and what lies between its symbols has none.
            if not (symbols and source.labelled):
                yield Sample(strokes=_strokes(rest), label=None if symbols else _label(root), writer=writer)
    elif not symbols:
        raise bad_file(source.at(root.line), "the InkML has no trace with the pen down")


class _Ink:
    """Which points each element stands for, and which are already in a sample."""

    def __init__(self, root: Element, source: Source) -> None:
        self._root = root
        self._source = source
        self._definitions = Definitions(root, source)
        self._traces = Traces(root, self._definitions, source).found
        self._taken = {trace: np.zeros_like(trace.down) for trace in self._traces.values()}

    def spans(self, element: Element) -> list[_Span]:
        return list(_leaves(self._resolve(element, 0)))

    def symbols(self) -> Iterator[tuple[Element, list[_Span]]]:
        """The labelled groups that hold no ink of a smaller one: the letters, not also their word."""
        labelled = [(group, self.spans(group)) for group in _groups(self._root) if _label(group)]
        for group, spans in sorted(labelled, key=lambda pair: sum(s.stop - s.start for s in pair[1])):
            # Neighbours that were cut from one trace may share the point between them.
            if any(self._taken[trace][start + 1 : stop - 1].any() for trace, start, stop in spans):
                continue
            if kept := self.take(spans):
                yield group, kept

    def take(self, spans: list[_Span]) -> list[_Span]:
        """The parts with the pen down that no sample has yet, in the order of writing."""
        kept = []
        for trace, start, stop in sorted(spans, key=_order):
            free = trace.down[start:stop] & ~self._taken[trace][start:stop]
            self._taken[trace][start:stop] = True
            edges = np.flatnonzero(np.diff(free, prepend=False, append=False)) + start
            for first, end in edges.reshape(-1, 2).tolist():
                self._source.count_stroke(0)
                kept.append(_Span(trace, first, end))
        return kept

    def _resolve(self, element: Element, depth: int) -> _Tree:
        place = self._source.at(element.line)
        check_depth(place, depth)
        if trace := self._traces.get(element):
            self._source.count_stroke(len(trace.down))
            return _Span(trace, 0, len(trace.down))
        self._source.count_stroke(len(element.children))
        if not element.get("traceDataRef"):
            return [self._resolve(child, depth + 1) for child in element.children if child.tag in _INK]
        tree = self._resolve(self._definitions.find(element, "traceDataRef", *_INK), depth + 1)
        with located(place):
            return _select(tree, _indices(element.get("from")), _indices(element.get("to")))


def _groups(parent: Element) -> Iterator[Element]:
    """Inner groups come first, so that they win over a group that holds nothing else."""
    for child in parent.children:
        if child.tag in _INK:
            yield from _groups(child)
            yield child


def _indices(text: str) -> list[int]:
    if text and not _INDICES.fullmatch(text):
        raise ValueError("from and to count from 1, and should read like 3 or 2:15")
    return [int(part) for part in text.split(":")] if text else []


def _select(tree: _Tree, first: list[int], last: list[int]) -> _Tree:
    """The part between two paths of indices, both included. An empty path stands for that end."""
    if not first and not last:
        return tree
    size = len(tree) if isinstance(tree, list) else tree.stop - tree.start
    start, stop = first[0] - 1 if first else 0, last[0] if last else size
    if not start < stop <= size:
        raise ValueError(f"the view asks for {start + 1} to {stop} of {size} traces or points")
    if not isinstance(tree, list):
        if first[1:] or last[1:]:
            raise ValueError("the view's from or to has more levels than the ink it refers to")
        return _Span(tree.trace, tree.start + start, tree.start + stop)
    return [
        _select(tree[index], first[1:] if index == start else [], last[1:] if index == stop - 1 else [])
        for index in range(start, stop)
    ]


def _leaves(tree: _Tree) -> Iterator[_Span]:
    if isinstance(tree, list):
        for branch in tree:
            yield from _leaves(branch)
    else:
        yield tree


def _order(span: _Span) -> tuple[int, int]:
    return span.trace.order, span.start


def _strokes(spans: list[_Span]) -> list[Stroke]:
    strokes: list[dict[str, list[float]]] = []
    unfinished: dict[Trace | None, dict[str, list[float]]] = {}
    for trace, start, stop in spans:
        stroke = unfinished.pop(trace.prior, None) if start == 0 else None
        if stroke is None:
            stroke = {}
            strokes.append(stroke)
        for name, column in trace.columns.items():
            stroke.setdefault(name, []).extend(column[start:stop].tolist())
        if stop == len(trace.down):
            unfinished[trace] = stroke
    return [Stroke(**stroke) for stroke in strokes]


def _label(element: Element) -> str | None:
    label = _annotation(element, _LABELS)
    # CROHME's name for the group that holds the symbols.
    return None if label == "Segmentation" else label


def _annotation(element: Element, kinds: tuple[str, ...]) -> str | None:
    notes = {note.get("type").lower(): note.text for note in element.children if note.tag == "annotation"}
    return next((notes[kind] for kind in kinds if notes.get(kind)), None)
