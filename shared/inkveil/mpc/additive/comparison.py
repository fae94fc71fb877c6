"""Comparing public numbers with the dealer's, in at most two rounds. Few values take wider gates, and fewer."""

from functools import cache
from itertools import pairwise

import numpy as np

from inkveil.mpc.additive.layers import Layer, first_layer, joining_layer
from inkveil.mpc.additive.party import Party
from inkveil.mpc.kernels.groups import BITS
from inkveil.mpc.ring import Ring, nothing
from inkveil.mpc.steps import Step

ROUND_WORDS = 1 << 14
"""What a round is taken to be worth in traffic."""
_WIDEST_GATE = 7


def _traffic(counts: tuple[int, ...]) -> int:
    """Roughly the planes that are dealt and opened, if the layers leave these numbers of runs."""
    total = 0
    for layer, (count, runs) in enumerate(pairwise(counts)):
        size, longer = divmod(count, runs)
        total += (3 if layer else 2) * (runs + longer << size) // 2 + (2 * count if layer else -runs)
    return total


@cache
def _layers(width: int, columns: int) -> list[Layer]:
    plans: list[tuple[int, ...]] = [(width, 1)]
    for runs in range(2, width // 2 + 1):
        plans += [(width, runs, 1), *((width, runs, fewer, 1) for fewer in range(2, min(runs, _WIDEST_GATE)))]
    counts = min(
        (plan for plan in plans if all(count <= runs * _WIDEST_GATE for count, runs in pairwise(plan))),
        key=lambda plan: _traffic(plan) * columns + ROUND_WORDS * len(plan),
    )
    first, *later = pairwise(counts)
    return [first_layer(*first), *(joining_layer(*pair) for pair in later)]


def mask_exceeds(party: Party, planes: Ring) -> Step[Ring]:
    """A plane of XOR shares of [r > c]. The `planes` are of c at the servers and of r at the dealer."""
    # Rounded, so that there are few plans to keep.
    first, *later = _layers(len(planes), 1 << planes.shape[1].bit_length() - 1)
    wires = _evaluate(party, first, planes)
    for layer in later:
        opened, masks = yield from party.open_with_mask(wires.take(layer.to_open, 0), BITS)
        wires = _evaluate(party, layer, opened if party.is_dealer else np.concatenate([opened, masks, wires]))
    exceeds: Ring = wires[0]
    return exceeds


def _evaluate(party: Party, layer: Layer, known: Ring) -> Ring:
    columns = known.shape[1]
    count = len(layer.dealer.outputs) * columns
    dealt = party.deal(lambda: layer.dealer.run(known, known[:0]), count, group=BITS)
    if party.is_dealer:
        return nothing(len(layer.server.outputs), columns)
    return layer.server.run(dealt.reshape(-1, columns), known, party.is_leader)
