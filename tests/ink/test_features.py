from collections.abc import Callable

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from inkveil.errors import BadInput
from inkveil.ink.features import CHANNELS, RANGE, SHAPE, ink_features, trace_features
from inkveil.ink.glyphs import CHARACTERS, glyph
from inkveil.ink.sample import Stroke
from inkveil.ink.traces import Traces

FINITE = st.floats(allow_nan=False, allow_infinity=False)
CHANGES = {
    "moved": lambda values: values + 1e6,
    "huge": lambda values: (values - 45) * 3e306,
    "tiny": lambda values: values * 1e-308,
    "repeated": lambda values: values.repeat(3),
    "denser": lambda values: np.interp(np.arange(0, len(values) - 0.9, 0.25), range(len(values)), values),
}


def strokes_of(character: str) -> list[Stroke]:
    return glyph(character).strokes or []


def channels(strokes: list[Stroke]) -> dict[str, np.ndarray]:
    return dict(zip(CHANNELS, ink_features(strokes), strict=True))


def test_a_straight_stroke_runs_evenly_down_the_box() -> None:
    line = channels([Stroke(x=[5, 5], y=[0, 10])])
    assert line["y"] == pytest.approx(np.linspace(-31 / 32, 31 / 32, 32), abs=1e-6)
    assert line["heading y"] == pytest.approx(1) and line["turn cosine"] == pytest.approx(1)
    for name in ("x", "heading x", "turn sine", "lifted", "ink middle left", "ink lower right"):
        assert line[name] == pytest.approx(0, abs=1e-6)
    assert line["ink upper centre"][0] < 0.01 and line["ink lower centre"][0] > 0.5


def test_the_jump_to_a_dot_is_marked_as_lifted() -> None:
    lifted = channels(strokes_of("i"))["lifted"]
    assert lifted[:11] == pytest.approx(0) and lifted[-18:] == pytest.approx(1)


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_position_size_and_sampling_do_not_matter(change: Callable[[np.ndarray], np.ndarray]) -> None:
    for strokes in map(strokes_of, CHARACTERS):
        changed = [
            Stroke(x=change(np.array(s.x)).tolist(), y=change(np.array(s.y)).tolist()) for s in strokes
        ]
        assert np.abs(ink_features(changed) - ink_features(strokes)).max() < 1e-4


def test_a_batch_gives_the_same_features_as_its_characters() -> None:
    characters = [*map(strokes_of, "4i"), [Stroke(x=[3], y=[3])], strokes_of("E")]
    batch = trace_features(Traces.join([Traces.of(strokes) for strokes in characters]))
    assert np.abs(batch - [ink_features(strokes) for strokes in characters]).max() < 1e-5


@given(st.lists(st.lists(st.tuples(FINITE, FINITE), min_size=1, max_size=6), min_size=1, max_size=4))
@example([[(0.0, 0.0)]])
@example([[(1.7e308, 5e-324), (-1.7e308, 0.0)]])
@example([[(1e308, 0.0)], [(1e308, 5e-324)]])
def test_any_finite_ink_stays_in_range(ink: list[list[tuple[float, float]]]) -> None:
    features = ink_features([Stroke(x=[x for x, _ in points], y=[y for _, y in points]) for points in ink])
    assert (features.shape, features.dtype) == (SHAPE, np.float32)
    assert np.abs(features).max() <= RANGE


def test_no_points_is_bad_input() -> None:
    with pytest.raises(BadInput, match="no points"):
        ink_features([Stroke(x=[], y=[])])
