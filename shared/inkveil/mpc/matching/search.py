"""The best of many templates, and its name. The servers learn no score and no place."""

from collections.abc import Sequence

import numpy as np

from inkveil.mpc.kernels.dot import dot, to_panels
from inkveil.mpc.kernels.vectors import COLUMNS
from inkveil.mpc.matching.templates import MARGIN_BITS, all_unit
from inkveil.mpc.ops.ranking import ALL_PAIRS, top_k
from inkveil.mpc.ops.tables import one_hot
from inkveil.mpc.protocol import Protocol
from inkveil.mpc.ring import FRACTION, ONE, Ring
from inkveil.mpc.secret import Secret, concatenate
from inkveil.mpc.sharing import Share
from inkveil.mpc.steps import Step, together

ROW_MULTIPLE = COLUMNS
ABSENT = -5 << MARGIN_BITS - 3
"""The margin of an empty place, −2.5: below any real one, and within 8 of all."""
_ORIGIN = np.zeros(1, np.int64)


def load_block(p: Protocol, templates: Share) -> Step[Secret]:
    """Prepare (rows, dimensions) templates, where rows is a multiple of ROW_MULTIPLE."""
    return p.load(p.from_share(templates).linear(lambda part: to_panels(part.T[None])))


def _scores(probe: Ring, panels: Ring) -> Ring:
    return dot(probe, _ORIGIN, _ORIGIN, panels, panels.shape[1] * COLUMNS).ravel()


def search(
    p: Protocol, probes: Share, blocks: Sequence[Sequence[Secret]], offsets: Ring, names: Ring
) -> Step[Share]:
    """A share of the row of `names` with the highest margin, or of zeros if that is negative.

    Each probe is scored against its own list of loaded blocks, and a margin is a score plus the public
    offset for its place. It is zeros too unless every probe is a unit vector.
    """
    x = p.from_share(probes)
    valid, (reached, name) = yield from together(all_unit(p, x), _best(p, x, blocks, offsets, names))
    accepted = yield from p.multiply(valid, reached)
    return p.to_share((yield from p.multiply(accepted, name)))


def _best(
    p: Protocol, x: Secret, blocks: Sequence[Sequence[Secret]], offsets: Ring, names: Ring
) -> Step[tuple[Secret, Secret]]:
    """Halve the field until ALL_PAIRS are left.

    Each level appends to a margin one bit for the half that it came from, so the winner carries its own
    place and nothing else has to be selected along the way.
    """
    levels = ((len(offsets) - 1) // ALL_PAIRS).bit_length()
    finalists = -(-len(offsets) >> levels)
    spare = (finalists << levels) - len(offsets)
    scores = yield from together(*(p.weigh(x[i], loaded, _scores) for i, loaded in enumerate(blocks)))
    pieces = [*(piece for section in scores for piece in section), p.constant(np.full(spare, ABSENT))]
    field = concatenate(pieces, 0) + p.constant(np.pad(offsets, (0, spare)))
    for level in range(levels):
        half = field.shape[0] // 2
        first, second = field[:half] * 2, p.add_public(field[half:] * 2, 1)
        field = yield from p.larger(first, second, 0, MARGIN_BITS + level + 2)
    bits = MARGIN_BITS + levels
    best = (yield from top_k(p, (yield from p.truncate(field, 0, bits)), 1, bits))[:, 0]
    table = np.pad(names, ((0, spare), (0, 0))).reshape(1 << levels, finalists, -1)
    reached, name = yield from together(
        p.nonnegative(best[:1], bits), _name(p, best[0:1], best[1:], table, bits)
    )
    return reached, name


def _name(p: Protocol, margin: Secret, finalist: Secret, table: Ring, bits: int) -> Step[Secret]:
    """table[the low bits of margin, finalist], through a one-hot vector for each axis."""
    halves, finalists, _ = table.shape
    levels = halves.bit_length() - 1

    def row() -> Step[Secret]:
        # Truncation may round up, which leaves the low bits less 2^levels: both are looked for.
        low = margin - (yield from p.truncate(margin, levels, bits)) * halves
        either = yield from one_hot(p, low, np.arange(-halves, halves), levels + 1)
        return either.reshape(2, halves).sum(0).linear(lambda chosen: np.einsum("h,hfw->fw", chosen, table))

    column = one_hot(p, finalist, np.arange(finalists) * ONE, FRACTION + finalists.bit_length())
    entries, chosen = yield from together(row(), column)
    return (yield from p.multiply(chosen, entries, np.matmul))[0]
