import numpy as np
import pytest

from inkveil.biometrics.det_plot import plot_det
from inkveil.biometrics.metrics import summarize
from inkveil.errors import BadInput


def normal_scores(writers, probes, distance):
    truth = np.arange(writers).repeat(probes)
    return np.random.default_rng(0).normal(size=(len(truth), writers)) + distance * np.eye(writers)[
        truth
    ], truth


def test_rates_are_counted_and_a_score_at_the_threshold_is_accepted():
    summary = summarize([[0.9, 0.1], [0.4, 0.5], [0.2, 0.5], [0.3, 0.8]], [0, 0, 1, 1], 0.5)
    assert [estimate.value for estimate in summary] == [0.75, 0.25, 0.25, 0.25]


def test_intervals_hold_the_true_rates_of_normal_scores():
    summary = summarize(*normal_scores(20, 100, 3), threshold=2)
    truths = {summary.eer: 0.0668, summary.false_accepts: 0.0228, summary.false_rejects: 0.1587}
    for estimate, true in truths.items():
        assert estimate.low < true < estimate.high < estimate.low + 0.05


def test_no_errors_still_leaves_room_for_some():
    summary = summarize(*normal_scores(5, 20, 50), threshold=25)
    assert summary.top_1 == pytest.approx((1, 0.963, 1), abs=1e-3)
    assert summary.eer == summary.false_rejects == pytest.approx((0, 0, 0.037), abs=1e-3)
    assert summary.false_accepts == pytest.approx((0, 0, 0.0095), abs=1e-4)


def test_errors_that_are_all_one_writers_widen_the_interval():
    scores, truth = normal_scores(10, 100, 50)
    scores[truth == 0, 0] = 0
    assert summarize(scores, truth, 25).false_rejects == pytest.approx((0.1, 0, 0.3))


def test_equal_scores_identify_nobody():
    summary = summarize(np.zeros((4, 2)), [0, 0, 1, 1], 0.5)
    assert (summary.top_1.value, summary.eer.value) == (0, 0.5)


@pytest.mark.parametrize(
    ("scores", "truth"), [([[1.0]], [0]), ([[1, np.nan]], [0]), ([[1, 0]], [2]), ([[1, 0]], [0, 1]), ([], [])]
)
def test_unusable_scores_are_refused(scores, truth):
    with pytest.raises(BadInput):
        summarize(scores, truth, 0.5)


@pytest.mark.parametrize("distance", [3, 50])
def test_the_plot_is_written(tmp_path, distance):
    plot_det(*normal_scores(5, 20, distance), 2, tmp_path / "det.png")
    assert (tmp_path / "det.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", ["missing/det.png", "det.unknown"])
def test_a_path_that_cannot_take_the_plot_is_named(tmp_path, name):
    with pytest.raises(BadInput, match="cannot write the plot"):
        plot_det(*normal_scores(2, 5, 3), 2, tmp_path / name)
