import numpy as np
import pytest
import torch

from inkveil.ink.glyphs import glyph
from inkveil.ink.sample import Sample, Stroke


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def written():
    """Made-up handwriting: each writer has a slant and a width."""

    def write(characters, writers=1):
        rng, samples = np.random.default_rng(0), []
        for writer in range(writers):
            slant, width = rng.uniform(-0.15, 0.15), rng.uniform(0.85, 1.15)
            for character in characters:
                strokes = [
                    Stroke(x=(width * np.array(s.x) + slant * np.array(s.y)).tolist(), y=s.y)
                    for s in glyph(character).strokes
                ]
                samples.append(Sample(strokes=strokes, label=character, writer=f"writer {writer}"))
        return samples

    return write
