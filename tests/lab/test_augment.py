import numpy as np

from inkveil.ink.features import trace_features
from inkveil.ink.glyphs import glyph
from inkveil.ink.sample import Stroke
from inkveil.ink.traces import Traces
from inkveil.lab.augment import augment


def test_characters_vary_but_stay_whole_and_apart() -> None:
    parts = [Traces.of(glyph("E").strokes or []), Traces.of([Stroke(x=[0], y=[0])])]
    traces = augment(Traces.join(parts * 500), np.random.default_rng(0))

    assert traces.sizes.sum() == len(traces.points) and traces.lands[traces.starts].all()
    assert set(traces.sizes[1::2]) == {1}
    assert set(np.add.reduceat(traces.lands, traces.starts, dtype=int)[::2]) == {1, 2, 3}
    features = trace_features(traces)
    assert np.isfinite(features).all()
    assert len(np.unique(features[::2], axis=0)) == 500
