"""Several byte strings in one: a count, their lengths, and then the strings."""

import struct
from collections.abc import Sequence

import numpy as np

from inkveil.errors import BadInput
from inkveil.mpc.ring import Ring, join

Bytes = bytes | bytearray | memoryview


def join_parts(parts: Sequence[Bytes]) -> bytes:
    return b"".join([struct.pack(f"<B{len(parts)}I", len(parts), *map(len, parts)), *parts])


def split_parts(data: Bytes, count: int) -> list[memoryview]:
    view, start = memoryview(data), 1 + 4 * count
    if len(view) < start or view[0] != count:
        raise BadInput("malformed_message", f"the message must have {count} parts")
    lengths = struct.unpack_from(f"<{count}I", view, 1)
    if start + sum(lengths) != len(view):
        raise BadInput("malformed_message", "the message is not as long as its parts")
    ends = np.cumsum([start, *lengths]).tolist()
    return [view[ends[i] : ends[i + 1]] for i in range(count)]


def words_to_bytes(words: Ring) -> memoryview:
    """Little-endian, as CrypTen's tensors are on every machine that it runs on."""
    return np.ascontiguousarray(words, "<i8").ravel().view(np.uint8).data


def bytes_to_words(data: Bytes, count: int) -> Ring:
    if len(data) != 8 * count:
        raise BadInput(
            "wrong_share_size", f"a share of {count} values must be {8 * count} bytes, not {len(data)}"
        )
    return np.require(np.frombuffer(data, "<i8"), np.int64, "A")


def join_shares(shares: Sequence[Bytes]) -> Ring:
    """The sum of every server's share of the same words."""
    return join([bytes_to_words(share, len(shares[0]) // 8) for share in shares])
