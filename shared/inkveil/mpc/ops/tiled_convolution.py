"""Which convolutions are worth cutting into tiles for `kernels.toom_cook`, and how they are cut."""

from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from inkveil.mpc.kernels.dot import BLOCK, dot, to_panels
from inkveil.mpc.kernels.toom_cook import LOST_BITS, POINTS, lagrange, mix, powers
from inkveil.mpc.ops.windows import Window
from inkveil.mpc.protocol import MAX_PRODUCT_BITS
from inkveil.mpc.ring import Ring, Shape

MAX_TILED_BITS = MAX_PRODUCT_BITS - LOST_BITS
"""A tiled convolution's product is good for steps with at most these `bits`."""
# With fewer, reading up to three times the weights, or changing to and from the points, costs what is saved.
_FEWEST_POSITIONS, _FEWEST_CHANNELS, _FEWEST_TERMS = 48, 32, 192
_LONGEST_RUN = 7
TILED_AXES = 5


class Tiling(NamedTuple):
    window: Window
    filters: int
    run: int
    """Taps that are taken together. A long kernel is cut into runs as long as a tile, which then share tiles."""

    @classmethod
    def of(cls, window: Window, filters: int) -> Self:
        return cls(window, filters, window.size if window.size <= _LONGEST_RUN else (POINTS + 1) // 2)

    @staticmethod
    def pays(windows: tuple[Window, ...], weight: Shape) -> bool:
        """`weight` is (groups, taps × channels, filters)."""
        if len(windows) != 1 or weight[0] != 1:
            return False
        (window,) = windows
        channels = min(weight[1] // window.size, weight[2])
        is_wide = channels >= max(_FEWEST_CHANNELS, _FEWEST_TERMS / window.size)
        is_plain = window.stride == window.dilation == 1
        return is_wide and is_plain and window.size >= 3 and window.positions >= _FEWEST_POSITIONS

    @property
    def runs(self) -> int:
        return -(-self.window.size // self.run)

    def panels(self, weights: Ring) -> Ring:
        """`to_panels`, with a group for each point, under a further axis that marks them as tiled."""
        taps = weights.reshape(self.window.size, -1)
        runs = np.pad(taps, ((0, -len(taps) % self.run), (0, 0))).reshape(self.runs, self.run, -1)
        values = np.einsum("pt,rtw->prw", powers(self.run), runs)
        return to_panels(values.reshape(POINTS, -1, self.filters))[None]

    def product(self, x: Ring, panels: Ring) -> Ring:
        *outer, length, channels = x.shape
        window, filters, outputs = self.window, self.filters, POINTS + 1 - self.run
        tiles = -(-window.positions // outputs)
        reads = tiles + self.runs - 1
        padded = np.zeros(
            (*outer, max(window.before + length, reads * outputs + self.run - 1), channels), x.dtype
        )
        padded[..., window.before : window.before + length, :] = x
        series = padded.reshape(-1, padded.shape[-2] * channels)
        result = np.empty((len(series), tiles, outputs, filters), x.dtype)
        at_once, step = max(1, BLOCK // tiles), POINTS * channels
        for first in range(0, len(series), at_once):
            part = series[first : first + at_once]
            starts = _grid(len(part), part.shape[1], reads, outputs * channels)
            values = mix(lagrange(), part, starts, 0, np.empty((len(starts), POINTS, channels), x.dtype))
            starts = _grid(len(part), reads * step, tiles, step)
            sums = dot(values, starts, np.arange(self.runs) * step, panels[0], POINTS * filters)
            starts = np.arange(len(sums)) * sums.shape[1]
            mix(powers(outputs).T, sums, starts, LOST_BITS, result[first : first + at_once])
        return result.reshape(*outer, -1, filters)[..., : window.positions, :]


@lru_cache(256)
def _grid(rows: int, row_stride: int, columns: int, column_stride: int) -> Ring:
    return np.add.outer(np.arange(rows) * row_stride, np.arange(columns) * column_stride).ravel()
