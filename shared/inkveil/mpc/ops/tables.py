"""Public tables, read at a secret place."""

import numpy as np

from inkveil.mpc.protocol import Protocol
from inkveil.mpc.ring import Floats, Ring, encode
from inkveil.mpc.secret import Secret
from inkveil.mpc.steps import Step

RATIO = 1.02


def edges_passed(p: Protocol, x: Secret, edges: Ring, bits: int) -> Step[Secret]:
    """Along a new last axis, [x ≥ edge] for each of the rising `edges`. Needs |x − edge| < 2^bits."""
    return p.nonnegative(p.add_public(x[..., None], -edges), bits)


def look_up(passed: Secret, values: Floats, fraction: int) -> Secret:
    """The value for the last edge that was passed, or zero if none was."""
    return passed @ np.diff(encode(values, fraction), prepend=0)


def one_hot(p: Protocol, x: Secret, values: Ring, bits: int) -> Step[Secret]:
    """Along a new last axis, [x = value], for an x that is one of the rising `values`."""
    passed = yield from edges_passed(p, x, values, bits)
    return passed.linear(lambda part: -np.diff(part, append=0))


def nearest_centre(
    p: Protocol, x: Secret, fraction: int, low: float, high: int
) -> Step[tuple[Secret, Floats]]:
    """Place an x of at most `high` within 1 % of a centre. Below `low` it passes no edge."""
    centres: Floats = low * RATIO ** np.arange(int(np.log(high / low) / np.log(RATIO)) + 2, dtype=np.float64)
    edges = encode(centres / np.sqrt(RATIO), fraction)
    return (yield from edges_passed(p, x, edges, fraction + high.bit_length() + 1)), centres
