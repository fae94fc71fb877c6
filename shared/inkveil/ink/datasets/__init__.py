"""Readers for files and folders of samples. The formats are described in docs/data.md."""

from inkveil.ink.datasets.reader import read_dataset, read_samples

__all__ = ["read_dataset", "read_samples"]
