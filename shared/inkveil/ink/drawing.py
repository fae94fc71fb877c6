"""Pictures of samples, to check by eye that a file was read as it was written."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from inkveil.ink.sample import Sample

_PANEL_INCHES = 3.2
_TITLE_LENGTH = 40
# Past this, the arithmetic of the axes overflows.
_LARGEST = 1e150


def draw_samples(panels: Sequence[tuple[str, Sample]], picture: Path) -> None:
    """A titled panel for each sample. The picture's suffix chooses its format."""
    columns = math.ceil(math.sqrt(len(panels)))
    rows = math.ceil(len(panels) / columns)
    figure = Figure((columns * _PANEL_INCHES, rows * _PANEL_INCHES))
    figure.subplots_adjust(0.02, 0.02, 0.98, 1 - 0.12 / rows, wspace=0.1, hspace=0.25)
    for number, (title, sample) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number, xticks=[], yticks=[])
        # The bundled font has few other characters, and a label's dollar signs are not formulas.
        shown = title.encode("latin-1", "replace").decode("latin-1")[:_TITLE_LENGTH]
        axes.set_title(shown, fontsize=9, parse_math=False)
        _draw(axes, sample)
    figure.savefig(picture)


def _draw(axes: Axes, sample: Sample) -> None:
    if sample.strokes is None:
        axes.plot(np.clip(sample.series or sample.vector or [], -_LARGEST, _LARGEST), linewidth=0.8)
        return
    for stroke in sample.strokes:
        x, y = np.clip([stroke.x, stroke.y], -_LARGEST, _LARGEST)
        # The dot shows where the stroke begins, and is all there is to see of a tap.
        axes.plot(x, y, marker="o", markevery=[0], markersize=3, linewidth=1.4)
    axes.set_aspect("equal", adjustable="datalim")
    axes.invert_yaxis()
