"""Readers for files and folders of samples. The formats are described in docs/data.md."""

from inkveil.ink.datasets.reader import (
    Reading,
    find_files,
    read_dataset,
    read_file,
    read_samples,
    read_upload,
)

__all__ = ["Reading", "find_files", "read_dataset", "read_file", "read_samples", "read_upload"]
