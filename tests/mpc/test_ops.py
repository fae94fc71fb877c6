import numpy as np
import pytest

from inkveil.mpc.ops import guards, ranking, softmax
from inkveil.mpc.ring import ONE, decode, encode
from tests.support.parties import on_secrets


def exact_softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@pytest.mark.parametrize(
    ("count", "k"), [(1, 1), (2, 1), (2, 2), (10, 10), (62, 5), (65, 1), (333, 3), (2000, 1)]
)
def test_top_k_is_a_stable_sort(run, rng, count, k):
    x = rng.integers(-20, 20, (2, 3, count)) * rng.choice([1, (1 << 40) // 21], (2, 3, 1))
    x[0, 0] = 1 - (1 << 40)
    best = run(on_secrets(lambda p, x: ranking.top_k(p, x, k, 40)), x).value
    order = np.argsort(-x, -1, kind="stable")[..., :k]
    assert np.array_equal(best[..., 1, :], order * ONE)
    assert np.array_equal(best[..., 0, :], np.take_along_axis(x, order, -1))


@pytest.mark.parametrize("count", [1, 2, 26, 1000])
@pytest.mark.parametrize("spread", [0, 0.1, 3, 30, 1e6])
def test_softmax_is_accurate_for_any_scores(run, rng, count, spread):
    x = encode(rng.normal(5, spread, (6 if count < 1000 else 2, count)))
    expected = exact_softmax(decode(x))
    got = decode(run(on_secrets(lambda p, x: softmax.softmax(p, x, 41)), x).value)
    np.testing.assert_allclose(got, expected, atol=3e-4)
    logs = decode(run(on_secrets(lambda p, x: softmax.log_softmax(p, x, 41)), x).value)
    np.testing.assert_allclose(logs - logs.max(-1, keepdims=True), decode(x - x.max(-1, keepdims=True)))
    np.testing.assert_allclose(logs.max(-1), np.log(expected.max(-1)), atol=4e-4)


def test_candidates_stay_in_order_where_their_probabilities_round_to_zero(run):
    x = encode([[-90, 50, -70, 49, -80]])
    best = decode(run(on_secrets(lambda p, x: softmax.top_probabilities(p, x, 4, 24)), x).value)[0]
    assert best[1].tolist() == [1, 3, 2, 4]
    np.testing.assert_allclose(best[0], [0.73106, 0.26894, 0, 0], atol=3e-4)


@pytest.mark.parametrize(
    ("both_sides", "expected"), [(True, [-10, -10, 0, 10, 10, 10, 3]), (False, [-11, -10, 0, 10, 10, 10, 2])]
)
def test_clamp_holds_values_and_counts_them(run, both_sides, expected):
    def clamped(p, x):
        held, count = yield from guards.clamp(p, x, 10, both_sides, 20)
        return held.linear(lambda a, b: np.hstack([a, b]), count)

    assert run(on_secrets(clamped), [[-11, -10, 0, 10, 11, 99999]]).value.tolist() == [expected]
