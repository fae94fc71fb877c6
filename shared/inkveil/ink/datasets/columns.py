"""What the name of a CSV column or a JSON key says about its values."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from itertools import pairwise
from statistics import median

MILLISECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1e3),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1.0),
    **dict.fromkeys(("us", "μs", "usec", "micros", "microseconds"), 1e-3),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-6),
}
MILLIMETRES = {"m": 1e3, "cm": 10.0, "mm": 1.0, "in": 25.4, "pt": 25.4 / 72, "pc": 25.4 / 6, "himetric": 0.01}

_AXIS = "{0} {0}pos pos{0} {0}position position{0} {0}coord coord{0} {0}coordinate pen{0} point{0} "
_BROWSER_AXIS = "offset{0} client{0} page{0} screen{0}"
# Where a table has several names of one role, the earliest here wins.
_NAMES = {
    "x": (_AXIS + _BROWSER_AXIS).format("x"),
    "y": (_AXIS + _BROWSER_AXIS).format("y"),
    "t": "t time timestamp ts elapsed elapsedtime timeelapsed secondselapsed datetime "
    "ms millis milliseconds seconds micros microseconds nanos nanoseconds",
    "p": "p pressure penpressure press force f",
    "stroke": "stroke strokeid strokeindex strokeidx strokeno strokenr strokenum strokenumber trace traceid "
    "segment segmentid path pathid",
    "begins": "strokestart newstroke start",
    "ends": "strokeend endofstroke endstroke eos",
    "event": "type event eventtype action phase",
    "pointer": "pointerid identifier",
    "buttons": "buttons",
    "down": "pendown ispendown down isdown penstatus penstate pen contact touch touching onsurface drawing "
    "isdrawing buttonstatus status state",
    "button": "button",
    "up": "penup ispenup up lift penlift inair hover",
    "label": "label character char letter symbol digit class truth word",
    "writer": "writer writerid subject subjectid user userid participant author",
    "sample": "sample sampleid sampleindex sampleno samplenumber sequence sequenceid seq recording trial",
}
_ROLES = {name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())}
_UNITS = {*MILLISECONDS, *MILLIMETRES, "px", "pixel", "pixels", "raw", "norm", "up", "down"}
_LONGEST_NAME = 80
# No pen reports 2,000 times a second, so a shorter step than this is not in milliseconds.
_SHORTEST_STEP_MS = 0.5


def split_name(name: str) -> tuple[str, str]:
    """`Time (ms)`, `time_ms` and `timeMs` are all ("time", "ms")."""
    stem, *bracketed = re.split(r"[(\[]", name[:_LONGEST_NAME], maxsplit=1)
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stem).casefold())
    whole = "".join(words)
    if bracketed:
        return whole, re.split(r"[)\]]", bracketed[0])[0].strip().casefold()
    if whole not in _ROLES and len(words) > 1 and words[-1] in _UNITS:
        return "".join(words[:-1]), words[-1]
    return whole, whole if whole in MILLISECONDS else ""


def role_of(name: str) -> str | None:
    found = _ranked(name[:_LONGEST_NAME])
    return found[0] if found else None


def find_roles(names: Iterable[str]) -> dict[str, str]:
    """The name that fills each role."""
    ranked = sorted((found, name) for name in names if (found := _ranked(name[:_LONGEST_NAME])))
    return {role: name for (role, _), name in reversed(ranked)}


@lru_cache(maxsize=1024)
def _ranked(name: str) -> tuple[str, int] | None:
    return _ROLES.get(split_name(name)[0])


def time_scale(times: Iterable[float], unit: str = "") -> float:
    """Milliseconds in one unit of these times. Without a stated unit, they are seconds or milliseconds."""
    if unit in MILLISECONDS:
        return MILLISECONDS[unit]
    steps = [later - earlier for earlier, later in pairwise(times) if later > earlier]
    return 1000 if steps and median(steps) < _SHORTEST_STEP_MS else 1


def parse_moment(text: str) -> float:
    """An ISO 8601 date and time, in milliseconds since 1970."""
    moment = datetime.fromisoformat(text.strip())
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000
