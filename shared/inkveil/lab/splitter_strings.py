"""Puts one writer's separate characters together into strings, whose right split is then known."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from inkveil.ink.sample import Sample
from inkveil.ink.traces import Indices, Mask, Points, Reals, Traces, first_indices
from inkveil.lab.corpus import ALPHABETS

# Strings of these are where a split goes wrong, so training sees more of them.
_AWKWARD = ("147IHKTMNFJlijtkfr", "17Ili")
_LARGEST = 3.0


@dataclass(frozen=True)
class Style:
    """How strings are put together. Lengths are in heights of the writer's median character."""

    gaps: tuple[float, float] = (0.05, 0.8)
    """The range of the blanks between characters' boxes. Half of the strings keep to one blank."""
    lengths: tuple[int, int] = (1, 10)
    one_height: float = 0.0
    """The share of strings whose characters are scaled to one height."""
    slant: float = 0.0
    """The largest shear of a finished string."""
    late: float = 0.0
    """The share of strings whose dots and bars are added at the end."""
    rough: bool = False
    """For training: awkward characters more often, and ink that is distorted and reordered."""


@dataclass(frozen=True)
class Strings:
    strokes: Traces
    """One stroke as each of its characters, in writing order."""
    counts: Indices
    """How many strokes each string has."""
    owners: Indices
    """The character that each stroke is of, counted through all the strings."""


class Composer:
    """Takes samples that each have strokes, a writer and a label of one character."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._ink = Traces.join([_traces(sample) for sample in samples])
        self._labels = np.array([sample.label for sample in samples])
        rows = defaultdict(list)
        for row, sample in enumerate(samples):
            rows[sample.writer].append(row)
        writers = [np.array(own) for own in rows.values()]
        self._drops = np.where(self._among("gjpqy"), 0.4, 0)
        self._fit(writers)
        plain = [self._among(alphabet) for alphabet in ALPHABETS.values()]
        many_strokes = np.add.reduceat(self._ink.lands, self._ink.starts, dtype=int) > 2
        among = [*plain, *map(self._among, _AWKWARD), many_strokes]
        pools = [(own[has[own]], kind) for own in writers for kind, has in enumerate(among) if has[own].any()]
        self._pooled = np.concatenate([pool for pool, _ in pools])
        self._pool_sizes = np.array([len(pool) for pool, _ in pools])
        self._awkward = np.array([kind >= len(plain) for _, kind in pools])

    def _among(self, symbols: str) -> Mask:
        return np.isin(self._labels, list(symbols))

    def _fit(self, writers: list[Indices]) -> None:
        """Centre each character and scale it by its writer's median, noting how far below the line it ends."""
        centre, half = self._ink.bounds()
        scale, bottom = np.ones(len(centre)), (centre + half).imag
        for own in writers:
            unit = 2 * np.median(half[own].imag) or 1
            # A few writers' files differ in their unit.
            scale[own] = 1 / np.maximum(unit, 2 * half[own].imag / _LARGEST)
            drops = (bottom[own] - np.median(bottom[own])) / unit
            if np.mean(np.abs(drops) < 0.6) > 0.9:  # written in one box, so the heights mean something
                self._drops[own] = drops.clip(-0.6, 0.6)
        sizes = self._ink.sizes
        self._ink = Traces(
            (self._ink.points - centre.repeat(sizes)) * scale.repeat(sizes), self._ink.lands, sizes
        )

    def compose(self, count: int, style: Style, rng: Generator) -> Strings:
        lengths = rng.integers(style.lengths[0], style.lengths[1] + 1, count)
        if style.rough:  # a character alone has no gaps to be judged by, and needs more practice
            lengths[rng.random(count) < 0.12] = 1
        rows = self._choose(lengths, style, rng)
        ink = self._ink.take(rows)
        if style.rough:  # the pen skips now and then
            skips = rng.random(len(ink.lands)) < (0.03 / ink.sizes).repeat(ink.sizes)
            ink = Traces(ink.points, ink.lands | skips, ink.sizes)
        firsts = np.flatnonzero(ink.lands)
        sizes = np.diff(firsts, append=len(ink.lands))
        owners = np.searchsorted(ink.starts, firsts, side="right") - 1
        lines = np.arange(count).repeat(lengths)
        if style.rough:
            ink = _distort(ink, lengths, sizes, owners, rng)
        points = _place(ink, lengths, self._drops[rows], style, rng)
        strokes = Traces(points, ink.lands, sizes)
        turns = _turns(strokes, owners, lines[owners], self._labels[rows][owners], style, rng)
        order = np.lexsort((turns, lines[owners]))
        return Strings(strokes.take(order), np.bincount(lines[owners]), owners[order])

    def _choose(self, lengths: Indices, style: Style, rng: Generator) -> Indices:
        # The root keeps the writers of thousands of characters from drowning the rest.
        weights = np.sqrt(self._pool_sizes) * np.where(self._awkward, 1.2 * style.rough, 1)
        pools = rng.choice(len(weights), len(lengths), p=weights / weights.sum()).repeat(lengths)
        picks: Indices = first_indices(self._pool_sizes)[pools] + rng.integers(self._pool_sizes[pools])
        return self._pooled[picks]


def _traces(sample: Sample) -> Traces:
    """In the sample's own unit, unlike `Traces.of`."""
    strokes = [np.array(stroke.x) + 1j * np.array(stroke.y) for stroke in sample.strokes or []]
    lands = np.concatenate([np.arange(len(stroke)) == 0 for stroke in strokes])
    return Traces(np.concatenate(strokes), lands, np.array([len(lands)]))


def _sometimes(share: float, values: Reals, rng: Generator) -> Reals:
    return values * (rng.random(len(values)) < share)


def _distort(ink: Traces, lengths: Indices, sizes: Indices, owners: Indices, rng: Generator) -> Traces:
    """Stretch and shear each character, shift its strokes apart, and write a few of them backwards."""
    count, characters = len(lengths), len(ink.sizes)
    source = np.arange(len(ink.points))
    mirror = (2 * first_indices(sizes) + sizes - 1).repeat(sizes) - source
    points = ink.points[np.where((rng.random(len(sizes)) < 0.04).repeat(sizes), mirror, source)]
    looseness = _sometimes(0.4, rng.uniform(0, 0.12, characters), rng) * ink.bounds()[1].imag
    points += (looseness[owners] * (rng.normal(size=(len(sizes), 2)) @ [1, 1j])).repeat(sizes)
    stretch = np.exp(rng.normal(0, 0.13, count).repeat(lengths) + rng.normal(0, 0.07, characters))
    shear = _sometimes(0.4, rng.normal(0, 0.2, count), rng).repeat(lengths) + rng.normal(0, 0.04, characters)
    points.real = points.real * stretch.repeat(ink.sizes) + points.imag * shear.repeat(ink.sizes)
    return Traces(points, ink.lands, ink.sizes)


def _place(ink: Traces, lengths: Indices, drops: Reals, style: Style, rng: Generator) -> Points:
    """Set the characters side by side: on a baseline, on a centre line or at their natural heights."""
    count, characters = len(lengths), len(ink.sizes)
    centre, half = ink.bounds()
    one_height = (rng.random(count) < style.one_height).repeat(lengths)
    scale = np.where(one_height, 0.5 / np.maximum(half.imag, half.real / 10 + 1e-9), 1)
    half = half * scale
    level = np.choose(rng.integers(3, size=count).repeat(lengths), [-half.imag, 0, drops - half.imag])

    low, high = style.gaps
    # Narrow gaps are the hard ones.
    shares = rng.random((2, characters)) ** (1.5 if style.rough else 1)
    kept = rng.random(count) < 0.5
    steadiness = np.where(kept, 1, _sometimes(0.6 * style.rough, rng.random(count), rng)).repeat(lengths)
    gaps = low + (high - low) * (
        steadiness * shares[0, :count].repeat(lengths) + (1 - steadiness) * shares[1]
    )
    if style.rough:
        gaps += _sometimes(0.02, rng.uniform(0, 3, characters), rng)  # spaces between words
        level += _sometimes(0.5, rng.uniform(0, 0.12, count), rng).repeat(lengths) * rng.normal(
            size=characters
        )
    across = (2 * half.real + gaps).cumsum() - half.real
    across -= across[first_indices(lengths)].repeat(lengths)

    points = (ink.points - centre.repeat(ink.sizes)) * scale.repeat(ink.sizes)
    points += (across + 1j * level).repeat(ink.sizes)
    sizes = np.add.reduceat(ink.sizes, first_indices(lengths))
    slant = _sometimes(0.4 if style.rough else 1, rng.uniform(-style.slant, style.slant, count), rng)
    points.real -= points.imag * slant.repeat(sizes)
    if style.rough:
        points *= np.exp(1j * _sometimes(0.25, rng.normal(0, 0.07, count), rng)).repeat(sizes)
    return points


def _turns(
    strokes: Traces, owners: Indices, lines: Indices, labels: NDArray[np.str_], style: Style, rng: Generator
) -> Reals:
    """When each stroke is written, as a key to sort by within its string."""
    count, total = lines[-1] + 1, len(owners)
    turns = np.arange(total, dtype=float)
    heights = strokes.bounds()[1].imag
    starts = first_indices(np.bincount(owners))
    lesser = heights < np.maximum.reduceat(heights, starts)[owners]
    marks = lesser & np.isin(labels, list("ijt"))
    if style.rough:
        # Other characters get finishing touches too, and a string may be written in any order.
        marks |= (
            (np.diff(owners, append=-1) != 0)
            & (np.diff(owners, prepend=-1) == 0)
            & (rng.random(total) < 0.12)
        )
        mode = rng.random(count)[lines]
        turns = np.where(mode < 0.02, rng.permutation(len(starts))[owners] + turns / total, turns)
        turns = np.where(mode > 0.99, rng.permutation(total), turns)
    backwards = (rng.random(count) < 0.3)[lines]
    late = marks & (rng.random(count) < style.late)[lines]
    return np.where(late, 3 * total + np.where(backwards, -turns, turns), turns)
