"""The text of an InkML trace: points between commas, with values that may be differences."""

import re
import reprlib
from dataclasses import dataclass
from itertools import islice

MAX_CHANNELS = 64

# The longest match wins, so "3-5" and "0.9.4" are two values each.
_TOKEN = re.compile(
    r"""(?:([!'"])\s*+)?([-+]?(?:#[\dA-Fa-f]++|(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?)|[TF*?])|\S++"""
)
_POINT = re.compile(r"[^,]+")

Token = tuple[str | None, str]


@dataclass(slots=True)
class Decoder:
    """One channel's state. A prefix holds until the next: ! for values, ' and " for differences."""

    value: float | None = None
    order: str = "!"
    velocity: float = 0
    acceleration: float = 0

    def read(self, prefix: str | None, text: str) -> float | None:
        self.order = prefix or self.order
        if text == "?":
            return None
        if self.value is None and (self.order != "!" or text == "*"):
            raise ValueError("a trace must begin with a value, not with a difference or *")
        last = self.value or 0
        if self.order == "!":
            value = last if text == "*" else _number(text)
            velocity = 0 if self.value is None else value - last
        elif self.order == "'":
            velocity = self.velocity if text == "*" else _number(text)
            value = last + velocity
        else:
            velocity = self.velocity + (self.acceleration if text == "*" else _number(text))
            value = last + velocity
        self.value, self.velocity, self.acceleration = value, velocity, velocity - self.velocity
        return value


def split_points(text: str) -> list[list[Token]]:
    points = []
    for number, point in enumerate(_POINT.finditer(text), 1):
        tokens = []
        for match in islice(_TOKEN.finditer(point[0]), MAX_CHANNELS + 1):
            if match[2] is None:
                raise ValueError(f"point {number} of the trace has {reprlib.repr(match[0])} for a value")
            tokens.append((match[1], match[2]))
        if tokens:
            points.append(tokens)
    return points


def _number(text: str) -> float:
    if "#" in text:
        return float(int(text.replace("#", ""), 16))
    return float(text == "T") if text in ("T", "F") else float(text)
