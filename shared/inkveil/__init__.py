"""Inkveil's SDK: `Client` asks private questions, and `Owner` publishes private models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inkveil.errors import InkveilError
    from inkveil.ink.datasets import read_samples
    from inkveil.ink.sample import Sample, Stroke
    from inkveil.sdk.client import Client
    from inkveil.sdk.owner import Owner

__all__ = ["Client", "InkveilError", "Owner", "Sample", "Stroke", "read_samples"]

_HOMES = {
    "Client": "sdk.client",
    "InkveilError": "errors",
    "Owner": "sdk.owner",
    "Sample": "ink.sample",
    "Stroke": "ink.sample",
    "read_samples": "ink.datasets",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # On demand, so that a client does not load the compiler.
        if name not in _HOMES:
            raise AttributeError(name)
        return getattr(import_module(f"inkveil.{_HOMES[name]}"), name)
