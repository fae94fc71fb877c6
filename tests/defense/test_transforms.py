import numpy as np
import pytest

from inkveil.defense.methods import defend, view_probabilities
from inkveil.defense.transforms import VIEW_NAMES, VIEWS, make_views

STEPS = 201


@pytest.fixture(scope="module")
def places():
    """Views of a ramp, which show where each one reads."""
    ramp = np.broadcast_to(np.linspace(0, 1, STEPS), (500, 2, STEPS))
    return dict(zip(VIEW_NAMES, make_views(ramp, np.random.default_rng(0)).swapaxes(0, 1), strict=True))


def speeds(view):
    return np.diff(view[:, 0]) * (STEPS - 1)


def test_jitter_has_the_papers_spread_times_the_scale(places, rng):
    assert (places["jittering"] - places["original"]).std() == pytest.approx(0.03, rel=0.02)
    assert make_views(np.zeros((500, 2, 50)), rng, scale=10)[:, 1].std() == pytest.approx(0.3, rel=0.02)


def test_a_slice_is_nine_tenths_from_any_start(places):
    assert speeds(places["window slicing"]) == pytest.approx(0.9, abs=1e-3)
    starts = places["window slicing"][:, 0, 0]
    assert (starts.min(), starts.max()) == pytest.approx((0, 0.1), abs=0.002)


def test_a_time_warp_is_smooth_and_runs_forward(places):
    speed = speeds(places["time warping"])
    assert speed.min() > 0
    assert speed.std() == pytest.approx(0.17, abs=0.03)
    assert np.abs(np.diff(speed)).max() < 0.15


def test_a_window_warp_doubles_or_halves_a_tenth(places):
    speed = speeds(places["window warping"])
    usual = np.median(speed, axis=1)
    slowed = usual > 1
    assert 0.4 < slowed.mean() < 0.6
    assert usual == pytest.approx(np.where(slowed, 1.1, 0.95), abs=1e-3)
    inside = np.isclose(speed, np.where(slowed, 0.55, 1.9)[:, None], atol=1e-3)
    assert (speed * inside).mean(1) == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("name", ["time warping", "window warping"])
def test_a_warp_keeps_the_ends_and_moves_all_channels_together(places, name):
    assert np.allclose(places[name][:, 0, [0, -1]], [0, 1], atol=1e-5)
    assert np.array_equal(places[name][:, 0], places[name][:, 1])


@pytest.mark.parametrize("shape", [(1, 1, 2), (3, 13, 3), (2, 16, 32), (0, 2, 50)])
def test_any_shape_keeps_its_samples_and_channels_apart(shape, rng):
    levels = np.broadcast_to(rng.normal(size=(*shape[:2], 1)), shape)
    views = make_views(levels, rng, scale=0)
    assert views.shape == (shape[0], VIEWS, *shape[1:])
    assert np.allclose(views, levels[:, None], atol=1e-6)


class Spy:
    def __init__(self):
        self.batches = []

    def scores(self, series, noise=None):
        self.batches.append(series)
        return series[:, 0, :2]


def test_tta_averages_probabilities_from_one_batch(rng):
    spy = Spy()
    probabilities = defend(spy, rng.normal(size=(3, 1, 20)).astype(np.float32), "tta", rng)
    (batch,) = spy.batches
    first = 1 / (1 + np.exp(batch[:, 0, 1] - batch[:, 0, 0]))
    assert probabilities[:, 0] == pytest.approx(first.reshape(3, VIEWS).mean(1), abs=1e-6)


def test_a_large_request_goes_in_small_passes(rng):
    spy = Spy()
    assert view_probabilities(spy, np.zeros((4096, 1, 2), np.float32), "rse", rng).shape == (4096, 5, 2)
    assert max(map(len, spy.batches)) <= 320


def test_the_baselines_filter_and_add_noise(rng):
    spy = Spy()
    defend(spy, np.array([[[9, 1, 5, 2, 2, 7]]], np.float32), "median", rng)
    defend(spy, np.zeros((50, 2, 200), np.float32), "noise", rng)
    assert spy.batches[0].ravel().tolist() == [9, 5, 2, 2, 2, 7]
    assert spy.batches[1].std() == pytest.approx(0.0375, rel=0.02)
