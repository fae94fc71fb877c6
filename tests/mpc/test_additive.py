"""What `additive` costs, and what its servers see."""

import numpy as np
import pytest

from inkveil.mpc.graph.compiler import compile_model
from inkveil.mpc.ring import encode
from tests.support.networks import dense_model
from tests.support.noise import looks_uniform
from tests.support.openings import record_openings
from tests.support.parties import additive, inference, on_secrets

FEW, MANY = 640, 1 << 15


def larger(p, x):
    yield from p.larger(x, -x, 20, 47)
    return x


# Rounds between two servers, and for each value the bits that one server opens and that the dealer deals.
DECLARED = {
    ("multiply", FEW): (lambda p, x: p.multiply(x, x), 1, 128, 64),
    ("truncate", FEW): (lambda p, x: p.truncate(x, 20, 46), 1, 48, 64 + 36),
    ("nonnegative", FEW): (lambda p, x: p.nonnegative(x, 27), 3, 28 + 10 + 1, 138 + 83 + 64),
    ("nonnegative", MANY): (lambda p, x: p.nonnegative(x, 27), 4, 28 + 14 + 4 + 1, 63 + 26 + 64),
    ("rectify", FEW): (lambda p, x: p.rectify(x, 20, 46), 3, 48 + 10 + 1, 138 + 83 + 3 * 64 + 2 * 36),
    ("rectify", MANY): (lambda p, x: p.rectify(x, 20, 46), 4, 48 + 14 + 4 + 1, 63 + 26 + 3 * 64 + 2 * 36),
    ("larger", MANY): (larger, 4, 48 + 14 + 4 + 1, 63 + 26 + 2 * 28),
    ("rectify_larger", FEW): (
        lambda p, x: p.rectify_larger(x, -x, 20, 47),
        3,
        2 * 48 + 3 * (10 + 1),
        3 * (138 + 83) + 16 * 64 + 8 * 36,
    ),
    ("within", FEW): (lambda p, x: p.within(x, 99), 4, 64 + 2 * (34 + 8) + 1, 2 * (172 + 140) + 64),
}


@pytest.mark.parametrize("parties", [2, 3, 8])
@pytest.mark.parametrize(("step", "count"), DECLARED)
def test_each_step_costs_what_it_declares(step, count, parties):
    operation, rounds, opened, dealt = DECLARED[step, count]
    outcome = additive(parties)(on_secrets(operation), np.arange(count))
    assert outcome.rounds == rounds * (1 if parties == 2 else 2)
    assert outcome.words * 64 == count * (2 * (parties - 1) * opened + dealt)


@pytest.mark.parametrize("bits", range(1, 63))
def test_many_values_are_compared_exactly_by_their_narrower_gates(bits):
    """Each size is as likely as any other, so that every run of bits decides some comparisons."""
    rng = np.random.default_rng(bits)
    x = rng.integers(1 - (1 << bits), 1 << bits, MANY + 77) >> rng.integers(0, bits, MANY + 77)
    assert np.array_equal(additive(2)(on_secrets(lambda p, x: p.nonnegative(x, bits)), x).value, x >= 0)


@pytest.mark.parametrize("parties", [2, 3])
def test_all_that_is_opened_or_received_is_uniform_and_never_repeats(parties, monkeypatch):
    """With zeros for inputs and ones for weights, a missing or reused mask would show."""
    opened = record_openings(monkeypatch)
    compiled = compile_model(dense_model(np.ones((16, 32)), np.ones((32, 16))), "top-k", 8)
    outcome = additive(parties)(inference(compiled.program), compiled.weights, encode(np.zeros((256, 16))))
    assert len(opened) > 40
    assert all(looks_uniform(value, width) for value, width in opened)
    for messages in [*outcome.received.values(), outcome.shares[:1]]:
        words = np.concatenate([message.ravel() for message in messages])
        assert looks_uniform(words[:: 1 + len(words) // 100_000])
        assert len(np.unique(words)) == len(words)
