"""The ops that training adds, on every protocol, against NumPy."""

import numpy as np
import pytest

from inkveil.mpc.kernels.dot_gradients import correlate, spread
from inkveil.mpc.ops import losses
from inkveil.mpc.ops.gradients import unpool
from inkveil.mpc.ops.norms import clip_norms
from inkveil.mpc.ops.pooling import largest_product
from inkveil.mpc.ops.roots import over_root
from inkveil.mpc.ring import decode, encode
from inkveil.mpc.secret import concatenate
from tests.support.parties import on_secrets

INT64 = np.iinfo(np.int64)


@pytest.mark.parametrize(("rows", "filters"), [(1, 1), (131, 4), (300, 37)])
def test_the_kernels_are_the_transposes_of_a_gathered_matrix(rng, rows, filters):
    starts, terms = rng.integers(0, 50, rows), np.r_[0:19, 30:35]
    x, errors, weights = (rng.integers(INT64.min, INT64.max, s) for s in (90, (rows, filters), (24, filters)))
    places, expected = starts[:, None] + terms, np.zeros(90, np.int64)
    np.add.at(expected, places, errors @ weights.T)
    assert np.array_equal(correlate(x, starts, terms, errors), x[places].T @ errors)
    assert np.array_equal(spread(errors, starts, terms, weights, 90), expected)
    with pytest.raises(ValueError, match="do not fit"):
        spread(errors, starts, terms, weights, places.max())


def test_a_prepared_secret_serves_many_products(run, rng):
    x, y = rng.integers(-1000, 1000, (2, 9, 9))

    def products(p, x, y):
        x, y = (yield from p.prepare(x)), (yield from p.prepare(y))
        first = yield from p.multiply_prepared(x, y, np.matmul)
        return (
            yield from p.truncate(first + (yield from p.multiply_prepared(x - y, x.swapaxes(0, 1))), 0, 40)
        )

    assert np.array_equal(run(on_secrets(products), x, y).value, x @ y + (x - y) * x.T)


@pytest.mark.parametrize("members", [1, 4, 7])
def test_an_error_goes_back_to_the_winner_of_its_pool(run, rng, members):
    x, errors = (
        rng.permutation(members * 100).reshape(members, 100),
        rng.integers(1 - (1 << 61), 1 << 61, 100),
    )

    def routed(p, x, errors):
        signs = []
        yield from largest_product(p, x, 0, 10, signs)
        back = yield from unpool(p, (yield from p.prepare(errors)), signs)
        ones = yield from p.prepare(p.constant(np.ones(1, np.int64)))
        return (yield from p.truncate((yield from p.multiply_prepared(back, ones)), 0, 61))

    assert np.array_equal(run(on_secrets(routed), x, errors).value, (x == x.max(0)) * errors)


@pytest.mark.parametrize(("shift", "bits"), [(0, 62), (20, 62), (20, 48), (3, 5)])
@pytest.mark.parametrize("signs", [None, []])
def test_the_larger_of_two_survives_truncation_at_any_size(run, rng, shift, bits, signs):
    top = (1 << bits - 1) - (1 << shift)
    x, y = np.hstack([rng.integers(-top, top, (2, 500)), [[top, -top, top], [-top, top, top]]])

    def larger(p, x, y):
        winners = yield from largest_product(p, concatenate([x[None], y[None]], 0), shift, bits, signs)
        return (yield from p.truncate(winners, 0, bits - 1))

    assert np.abs(run(on_secrets(larger), x, y).value - np.maximum(x, y)).max() < 1 << shift


@pytest.mark.parametrize("bound_bits", [22, 40, 58])
def test_clipping_bounds_long_vectors_and_leaves_short_ones(run, rng, bound_bits):
    limit, directions = 1 << 20, rng.normal(size=(80, 30))
    lengths = np.r_[0, 0.62 * limit, np.geomspace(1, 0.999 * 2.0**bound_bits, 78)]
    x = encode(directions * (lengths / np.linalg.norm(directions, axis=1))[:, None], 0)
    clipped = run(on_secrets(lambda p, x: clip_norms(p, x, 1, limit, 1 << bound_bits)), x).value
    short, norms = lengths < 5 / 8 * limit, np.linalg.norm(clipped, axis=1)
    assert np.array_equal(clipped[short], x[short])
    assert limit / 4 < norms[~short].min() and norms.max() <= limit
    assert np.allclose(clipped[~short] / norms[~short, None], x[~short] / lengths[~short, None], atol=1e-4)


def test_division_by_a_root_is_accurate_at_every_size(run, rng):
    powers = [(1 << bits) + step for bits in range(1, 60) for step in (-1, 0)]
    radicands = np.r_[powers, (1 << 60) - 1, encode(2 ** rng.uniform(0, 60, 200), 0)]
    x = np.trunc(np.sqrt(radicands) * rng.uniform(-63, 63, len(radicands))).astype(np.int64)
    result = run(on_secrets(lambda p, x, v: over_root(p, x, v, 24, 6)), x, radicands).value
    assert np.allclose(decode(result, 24), x / np.sqrt(radicands), rtol=3e-4, atol=2**-24)


def test_the_loss_and_its_gradient_are_accurate_for_any_scores(run, rng):
    scales = np.r_[0, np.geomspace(0.01, 2**20.9, 23)]
    scores, labels = encode(rng.uniform(-1, 1, (24, 7)) * scales[:, None], 18), np.arange(1, 25) % 7

    def both(p, scores):
        scored = yield from losses.exponentiate(p, scores, 18, 39)
        errors = yield from losses.errors(p, scored, labels, 24)
        return concatenate([errors.reshape(-1), (yield from losses.summary(p, scored, labels))], 0)

    result = run(on_secrets(both), scores).value
    shifted = decode(scores - scores.max(1, keepdims=True), 18)
    logs = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
    assert np.allclose(decode(result[:-2], 24), (np.exp(logs) - np.eye(7)[labels]).ravel(), rtol=0, atol=2e-4)
    loss, right = decode(result[-2:])
    assert loss == pytest.approx(-logs[np.arange(24), labels].sum(), abs=24 * 2e-4)
    assert right == (scores.argmax(1) == labels).sum()
