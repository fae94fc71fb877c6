"""Splits a line of printed characters into its characters. The card is in docs/splitting.md."""

from collections.abc import Mapping, Sequence
from functools import cache
from heapq import heapify, heappop, heappush
from pathlib import Path

import numpy as np

from inkveil import bundled
from inkveil.ink.sample import Stroke
from inkveil.ink.splitting_features import Floats, Layout
from inkveil.ink.traces import Traces

WEIGHTS_FILE = "splitter.npz"
ROUNDS = 3
# In heights of the writing. Training has too few wider gaps for the network to be trusted there.
_WIDEST_GAP = 2.5

Weights = Mapping[str, Floats]


def split_characters(strokes: Sequence[Stroke]) -> list[list[int]]:
    """The characters from left to right, each as the indices of its strokes in writing order."""
    ink = Traces.of(strokes)
    sizes = np.array([len(stroke.x) for stroke in strokes])
    inked = sizes > 0
    layout = Layout.of(Traces(ink.points, ink.lands, sizes[inked]), np.array([inked.sum()]))
    # A stroke with no points goes with the one written before it.
    members: list[list[int]] = [[] for _ in layout.order]
    for index, owner in enumerate((inked.cumsum() - 1).clip(0).tolist()):
        members[owner].append(index)
    return [
        sorted(index for stroke in character for index in members[stroke])
        for character in gather(layout, affinities(layout, _bundled_weights()))
    ]


def read_weights(path: Path) -> Weights:
    with np.load(path, allow_pickle=False) as file:
        return {name: file[name].astype(np.float32) for name in file.files}


@cache
def _bundled_weights() -> Weights:
    return read_weights(Path(bundled.__file__).with_name(WEIGHTS_FILE))


def affinities(layout: Layout, weights: Weights) -> Floats:
    """The log odds that each pair's strokes are of one character.

    Pairs and strokes inform each other in turn, which is how the stems of an H learn of its bar.
    """

    def layer(name: str, rows: Floats) -> Floats:
        return rows @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    strokes, pairs = layer("stroke", layout.strokes).clip(0), layer("pair", layout.pairs)
    sizes = np.bincount(layout.lines).astype(np.float32)[:, None]
    for step in range(ROUNDS):
        if step:
            ahead, behind, line = np.zeros((3, *strokes.shape), np.float32)
            np.add.at(ahead, layout.first, pairs)
            np.add.at(behind, layout.second, pairs)
            np.add.at(line, layout.lines, strokes)
            heard = np.hstack([strokes, ahead / 2, behind / 2, (line[: len(sizes)] / sizes)[layout.lines]])
            strokes = strokes + layer(f"hear{step}", heard).clip(0)
        ends = layer(f"first{step}", strokes)[layout.first] + layer(f"second{step}", strokes)[layout.second]
        pairs = pairs + (layer(f"keep{step}", pairs) + ends).clip(0)
    return layer("odds", layer("last", pairs).clip(0))[:, 0]


def gather(layout: Layout, odds: Floats) -> list[list[int]]:
    """Merge groups of strokes, the surest first, while the summed log odds between them are positive."""
    groups = {place: [place] for place in range(len(layout.order))}
    links: list[dict[int, float]] = [{} for _ in groups]
    costs = np.where(layout.gaps > _WIDEST_GAP, np.inf, -odds)
    queue = list(zip(costs.tolist(), layout.first.tolist(), layout.second.tolist(), strict=True))
    for cost, one, other in queue:
        links[one][other] = links[other][one] = cost
    heapify(queue)
    while queue and queue[0][0] < 0:
        cost, one, other = heappop(queue)
        if links[one].get(other) != cost:
            continue  # an earlier merger has changed this link
        if len(groups[one]) < len(groups[other]):
            one, other = other, one
        groups[one] += groups.pop(other)
        for third, extra in links[other].items():
            del links[third][other]
            if third != one:
                links[one][third] = links[third][one] = links[one].get(third, 0) + extra
                heappush(queue, (links[one][third], one, third))
        links[other] = {}
    # By its tallest stroke, since a character's dot or bar may stray past its neighbour.
    order, heights = layout.order.tolist(), layout.heights.tolist()
    ranked = sorted(groups.values(), key=lambda group: max(group, key=heights.__getitem__))
    return [sorted(order[place] for place in group) for group in ranked]
