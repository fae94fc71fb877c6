"""One suite for every protocol, against Python's own integers."""

import numpy as np
import pytest

from inkveil.mpc.additive.protocol import FEW_PAIRS
from inkveil.mpc.protocol import MAX_PRODUCT_BITS
from inkveil.mpc.secret import concatenate
from inkveil.mpc.steps import together
from tests.support.parties import RUNNERS, additive, on_secrets

INT64 = np.iinfo(np.int64)


def spread(rng, bits, shift=0):
    """The edges of ±2^bits, each power of two and its neighbours, and random values of every size."""
    top = (1 << bits) - 1
    edges = [sign * ((1 << power) + d) for power in range(bits + 1) for d in (-1, 0, 1) for sign in (1, -1)]
    edges += [top - (1 << shift) + 1, (1 << shift) - top - 1, 0]
    randoms = rng.integers(-top, top, 2000, endpoint=True) >> rng.integers(0, bits, 2000)
    return np.concatenate([np.tile([e for e in edges if abs(e) <= top], 40), randoms, [top, -top] * 500])


@pytest.mark.parametrize(
    ("shift", "bits"), [(16, 62), (0, 62), (1, 62), (62, 62), (40, 59), (16, 40), (3, 3)]
)
def test_truncation_gives_one_of_the_two_nearest_integers(run, rng, shift, bits):
    x = spread(rng, bits, shift)
    result = run(on_secrets(lambda p, x: p.truncate(x, shift, bits)), x).value
    assert ((result == x >> shift) | (result == -(-x >> shift))).all()


@pytest.mark.parametrize("name", ["additive-2", "replicated", "malicious"])
def test_truncation_has_no_bias(name):
    x = np.full(40_000, (5 << 16) + (1 << 14))
    result = RUNNERS[name](on_secrets(lambda p, x: p.truncate(x, 16, 30)), x).value
    assert result.mean() == pytest.approx(5.25, abs=0.015)


@pytest.mark.parametrize("bits", range(1, 63))
def test_comparison_is_exact_at_every_width(run, rng, bits):
    x = spread(rng, bits)
    assert np.array_equal(run(on_secrets(lambda p, x: p.nonnegative(x, bits)), x).value, x >= 0)


@pytest.mark.parametrize(
    ("shift", "bits"), [(16, 62), (0, 62), (22, 45), (16, 16), (0, 1), (0, 20), (38, 59)]
)
def test_rectification_is_the_relu_of_a_truncation(run, rng, shift, bits):
    x = spread(rng, bits, shift)
    result = run(on_secrets(lambda p, x: p.rectify(x, shift, bits)), x).value
    assert ((result == np.maximum(x >> shift, 0)) | (result == np.maximum(-(-x >> shift), 0))).all()


@pytest.mark.parametrize("count", [1, 700, FEW_PAIRS + 1])
@pytest.mark.parametrize(("shift", "bits"), [(0, 62), (20, 62), (18, 40), (3, 7), (0, 2)])
def test_the_larger_of_a_pair_is_rectified_within_two_units(run, rng, count, shift, bits):
    """The smaller one may lie below the range of the larger."""
    room = (1 << bits - 1) - 1 - (2 << shift if shift else 0)
    larger, gap = (rng.choice(spread(rng, bits - 1), count).clip(-room, room) for _ in range(2))
    x, y = rng.permuted([larger, larger - 2 * np.abs(gap)], axis=0)
    result = run(on_secrets(lambda p, x, y: p.rectify_larger(x, y, shift, bits)), x, y).value
    assert np.isin(result - np.maximum(larger >> shift, 0), range(-1, 3) if shift else 0).all()


@pytest.mark.parametrize("limit", [1, 8 << 16, 12345678901, (1 << 62) - 1])
def test_range_check_is_exact_over_all_64_bits(run, rng, limit):
    near = np.array([0, limit, -limit, limit + 1, -limit - 1, limit - 1, 1 - limit])
    lifts = np.array([0, 1 << 62, -(1 << 62), INT64.min, INT64.max, *(1 << bit for bit in range(62))])
    x = np.concatenate(
        [np.tile(np.add.outer(near, lifts).ravel(), 8), rng.integers(INT64.min, INT64.max, 3000)]
    )
    expected = [abs(value) <= limit for value in x.tolist()]
    assert np.array_equal(run(on_secrets(lambda p, x: p.within(x, limit)), x).value, expected)


def test_multiplication_is_exact_modulo_2_to_the_64(run, rng):
    x, y = rng.integers(INT64.min, INT64.max, (2, 7, 7))
    assert np.array_equal(run(on_secrets(lambda p, x, y: p.multiply(x, y[:1])), x, y).value, x * y[:1])
    assert np.array_equal(run(on_secrets(lambda p, x, y: p.multiply(x, y, np.matmul)), x, y).value, x @ y)


def test_weights_are_loaded_once_and_used_again(run, rng):
    x, w = rng.integers(-1000, 1000, (2, 9, 9))

    def twice(p, x, w):
        loaded = yield from p.load(w)
        once = yield from p.truncate((yield from p.weigh(x, [loaded], np.matmul))[0], 0, 40)
        return (yield from p.truncate((yield from p.weigh(once, [loaded], np.matmul))[0], 0, 40))

    assert np.array_equal(run(on_secrets(twice), x, w).value, x @ w @ w)


def test_a_product_is_exact_up_to_its_most_bits(run, rng):
    x = spread(rng, MAX_PRODUCT_BITS)
    signs = rng.choice([-1, 1], len(x))

    def weighed(p, x, w):
        (product,) = yield from p.weigh(x, [(yield from p.load(w))], np.multiply)
        return (yield from p.truncate(product, 0, MAX_PRODUCT_BITS))

    assert np.array_equal(run(on_secrets(weighed), x, signs).value, x * signs)


@pytest.mark.parametrize("step", ["truncate", "rectify"])
def test_a_products_top_bit_is_never_read_in_silence(step):
    def too_wide(p, x):
        (product,) = yield from p.weigh(x, [(yield from p.load(x))], np.multiply)
        return (yield from getattr(p, step)(product, 16, MAX_PRODUCT_BITS + 1))

    with pytest.raises(ValueError, match="at most 61 bits"):
        additive(2)(on_secrets(too_wide), [1, 2, 3])


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (lambda p, x: p.truncate(x, 4, 30), lambda x: x >> 4),
        (lambda p, x: p.rectify(x, 4, 30), lambda x: np.maximum(x >> 4, 0)),
        (lambda p, x: p.nonnegative(x, 30), lambda x: x >= 0),
        (lambda p, x: p.within(x, 1 << 21), lambda x: abs(x) <= 1 << 21),
    ],
    ids=["truncate", "rectify", "nonnegative", "within"],
)
def test_a_product_mixes_with_other_secrets_on_either_side(run, rng, step, expected):
    x, w = rng.integers(-1000, 1000, (2, 9, 15))

    def mixed(p, x, w):
        (product,) = yield from p.weigh(x, [(yield from p.load(w))], np.multiply)
        return (
            yield from step(p, concatenate([w, x - product, p.add_public(product, 7)], 0).swapaxes(0, 1) * 16)
        )

    assert np.array_equal(
        run(on_secrets(mixed), x, w).value, expected(np.vstack([w, x - x * w, x * w + 7]).T * 16)
    )


def test_independent_steps_share_their_rounds(rng):
    def both(p, x):
        first, second = yield from together(p.nonnegative(x, 30), p.truncate(x, 0, 30))
        return first + second

    x = rng.integers(-1000, 1000, 100)
    outcome = additive(2)(on_secrets(both), x)
    assert np.array_equal(outcome.value, (x >= 0) + x)
    assert outcome.rounds == additive(2)(on_secrets(lambda p, x: p.nonnegative(x, 30)), x).rounds


@pytest.mark.parametrize("name", ["additive-2", "replicated", "malicious"])
def test_a_product_cannot_be_handed_out_untruncated(name):
    def leak(p, x):
        return (yield from p.weigh(x, [(yield from p.load(x))], np.multiply))[0]

    with pytest.raises(ValueError, match="must be truncated"):
        RUNNERS[name](on_secrets(leak), [1, 2, 3])
