"""The cluster under test, and how its figures are reported."""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import httpx
from pydantic import BaseModel

REST_SECONDS = 0.1
"""Long enough for the dealer to make the next request's material."""
INKVEIL, INKVEIL_RESTED = "Inkveil", "Inkveil, after a pause"


class Figures(BaseModel):
    ms: float
    """The median."""
    rounds: int | None = None
    bytes: int | None = None
    error: float
    """The largest difference from plaintext."""


class Comparison(BaseModel):
    workload: str
    systems: dict[str, Figures]
    """Inkveil's requests are back to back, so that the dealer's work is inside the time."""
    summary: dict[str, float]


class Target(NamedTuple):
    folder: Path
    url: str
    token: str

    def measure(
        self, path: str, repeats: int, check: Callable[[Any], tuple[Any, float]], **request: Any
    ) -> dict[str, Figures]:
        """From plain request to plain answer, as an app sees it: sharing, sealing, HTTP and TLS are all timed.

        `check` gives an answer's cost and its error.
        """
        figures = {}
        with httpx.Client(
            headers={"Authorization": f"Bearer {self.token}"}, timeout=None, trust_env=False
        ) as http:
            for system, pause in ((INKVEIL, 0), (INKVEIL_RESTED, REST_SECONDS)):
                times, errors = [], []
                for _ in range(1 + repeats):
                    time.sleep(pause)
                    started = time.perf_counter()
                    answer = http.post(self.url + path, **request).raise_for_status().json()
                    times.append(1000 * (time.perf_counter() - started))
                    cost, error = check(answer)
                    errors.append(error)
                figures[system] = Figures(
                    ms=median(times[1:]), rounds=cost["rounds"], bytes=cost["bytes"], error=max(errors)
                )
        return figures
