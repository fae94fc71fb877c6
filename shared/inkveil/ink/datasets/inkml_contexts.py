"""InkML's contexts: which channels a trace has, and what their values mean."""

import math
import re
import reprlib
from collections import defaultdict
from dataclasses import dataclass, replace

from inkveil.ink.datasets.columns import MILLIMETRES, MILLISECONDS, parse_moment
from inkveil.ink.datasets.inkml_values import MAX_CHANNELS
from inkveil.ink.datasets.source import Source, bad_file, check_depth, located
from inkveil.ink.datasets.xml_tree import Element

_DEFAULTS = ("DefaultContext", "DefaultTraceFormat", "DefaultCanvasTransform")
_OFFICE_SOURCE = re.compile(r"inkSrc\d+")

Row = tuple[float, float, float]


@dataclass(frozen=True)
class Channel:
    name: str
    intermittent: bool = False
    default: float = 0
    sign: int = 1
    units: str = ""
    low: float = 0
    high: float | None = None
    since: float | None = None
    """The moment that a time channel counts from, if not the start of its trace."""


@dataclass(frozen=True)
class Context:
    channels: tuple[Channel, ...] | None = None
    """None until a format is declared."""
    resolutions: dict[str, tuple[float, str]] | None = None
    """How many of a channel's steps make one of which unit."""
    moment: float | None = None
    transform: tuple[Row, Row] | None = None

    def scale(self, channel: Channel) -> float | None:
        """Millimetres, or for time milliseconds, in one step of the channel, if the file says."""
        units = MILLISECONDS if channel.name == "T" else MILLIMETRES
        steps, unit = (self.resolutions or {}).get(channel.name, (0, ""))
        return units.get(unit or channel.units, 1) / steps if steps else units.get(channel.units)


class Definitions:
    """Resolves references, each once."""

    def __init__(self, root: Element, source: Source) -> None:
        self._source = source
        self._named: defaultdict[tuple[str, str], list[Element]] = defaultdict(list)
        self._contexts: dict[Element, Context] = {}
        self._moments: dict[Element, float] = {}
        for element in root.walk():
            self._named[element.tag, element.get("id")].append(element)
        self._has_brushes = any(tag == "brushProperty" for tag, _ in self._named)

    def find(self, element: Element, attribute: str, *tags: str) -> Element:
        """What a reference names. Some writers leave out the # or use an id again for another tag."""
        reference = element.get(attribute)
        name = reference.removeprefix("#")
        found = next((self._named[tag, name] for tag in tags if name and (tag, name) in self._named), [])
        if len(found) != 1:
            cause = (
                f"{attribute}={reprlib.repr(reference)} names {len(found) or 'no'} <{tags[0]}> in this file"
            )
            raise bad_file(self._source.at(element.line), cause)
        return found[0]

    def referred(self, element: Element, inherited: Context, depth: int = 0) -> Context:
        """The context that an element's contextRef names, or else the inherited one."""
        if not element.get("contextRef"):
            return inherited
        target = self._target(element, "context")
        return self._part(target, depth + 1) if target else Context()

    def changed(self, current: Context, element: Element) -> Context:
        """The context after a <context> or <traceFormat> among the traces."""
        part = self._part(element)
        changed = part if element.get("contextRef") else _merged(current, part)
        # A later reference to it means all that was in force here.
        self._contexts[element] = changed
        return changed

    def _target(self, element: Element, tag: str) -> Element | None:
        name = element.get(f"{tag}Ref").removeprefix("#")
        if not name or (name in _DEFAULTS and (tag, name) not in self._named):
            return None
        return self.find(element, f"{tag}Ref", tag)

    def _part(self, element: Element, depth: int = 0) -> Context:
        """What one element says, with all that it holds or refers to."""
        place = self._source.at(element.line)
        check_depth(place, depth)
        if element not in self._contexts:
            with located(place):
                self._contexts[element] = self._describe(element, depth)
        return self._contexts[element]

    def _describe(self, element: Element, depth: int) -> Context:
        if element.tag == "traceFormat":
            return Context(channels=self._channels(element))
        if element.tag == "timestamp":
            return Context(moment=self._moment(element))
        if element.tag == "canvasTransform":
            return Context(transform=_transform(element))
        context = self.referred(element, Context(), depth)
        if element.tag == "inkSource":
            resolutions = _resolutions(element)
            if self._has_brushes and _OFFICE_SOURCE.fullmatch(element.get("id")):
                # Office states the digitiser's resolution, but writes hundredths of a millimetre on both axes.
                resolutions |= dict.fromkeys("XY", (1, "himetric"))
            context = replace(context, resolutions=resolutions)
        if element.get("traceFormatRef") == "#DefaultTraceFormat":
            context = replace(context, channels=(Channel("X"), Channel("Y")))
        for tag in ("inkSource", "traceFormat", "timestamp", "canvasTransform"):
            if part := element.child(tag) or self._target(element, tag):
                context = _merged(context, self._part(part, depth + 1))
        return context

    def _channels(self, trace_format: Element) -> tuple[Channel, ...]:
        optional = trace_format.child("intermittentChannels")
        channels = tuple(
            self._channel(element, parent is optional)
            for parent in filter(None, (trace_format, optional))
            for element in parent.children
            if element.tag == "channel"
        )
        names = [channel.name for channel in channels]
        if names.count("X") != 1 or names.count("Y") != 1 or len(names) > MAX_CHANNELS:
            raise ValueError(f"a trace format needs one X and one Y, among up to {MAX_CHANNELS} channels")
        return channels

    def _channel(self, element: Element, intermittent: bool) -> Channel:
        name = element.get("name").upper()
        default = element.get("default", "0")
        timed = name == "T" and element.get("respectTo")
        return Channel(
            name,
            intermittent,
            default=float({"T": "1", "F": "0", "true": "1", "false": "0"}.get(default, default)),
            sign=-1 if element.get("orientation") == "-ve" else 1,
            units=element.get("units"),
            low=float(element.get("min") or 0),
            high=float(element.get("max")) if element.get("max") else None,
            since=self._moment(self.find(element, "respectTo", "timestamp")) if timed else None,
        )

    def _moment(self, stamp: Element, depth: int = 0) -> float:
        check_depth(self._source.at(stamp.line), depth)
        if stamp not in self._moments:
            if stamp.get("time"):
                moment = float(stamp.get("time"))
            elif stamp.get("timeString"):
                moment = parse_moment(stamp.get("timeString"))
            else:
                earlier = self._target(stamp, "timestamp")
                moment = self._moment(earlier, depth + 1) if earlier else 0
            self._moments[stamp] = moment + float(stamp.get("timeOffset") or 0)
        return self._moments[stamp]


def _merged(base: Context, change: Context) -> Context:
    return replace(base, **{name: value for name, value in vars(change).items() if value is not None})


def _resolutions(ink_source: Element) -> dict[str, tuple[float, str]]:
    found = {}
    for element in ink_source.walk():
        if element.tag == "channelProperty" and element.get("name") == "resolution":
            steps = float(element.get("value"))
            # Office writes 0 for "unknown".
            if 0 < steps < math.inf:
                found[element.get("channel").upper()] = steps, element.get("units").removeprefix("1/")
    return found


def _transform(element: Element) -> tuple[Row, Row] | None:
    """The rows that give x and y on the canvas from X, Y and 1."""
    mapping = element.child("mapping")
    if mapping is None or mapping.get("type", "unknown") in ("identity", "unknown"):
        return None
    matrix = mapping.child("affine") or mapping.child("matrix")
    rows = [[float(value) for value in row.split()] for row in matrix.text.split(",")[:2]] if matrix else []
    if len(rows) != 2 or min(map(len, rows)) < 3:
        raise ValueError("only a canvas transform that is the identity or an affine matrix can be read")
    x, y = rows
    return (x[0], x[1], x[-1]), (y[0], y[1], y[-1])
