"""What `additive` costs, and what its servers see."""

import numpy as np
import pytest

from inkveil.mpc.additive.party import Server
from inkveil.mpc.graph.compiler import compile_model
from inkveil.mpc.ring import encode
from tests.support.networks import dense_model
from tests.support.noise import looks_uniform
from tests.support.parties import additive, inference, on_secrets

COUNT = 6400

# Rounds between two servers, and for each value the bits that one server opens and that the dealer deals.
DECLARED = {
    "multiply": (lambda p, x: p.multiply(x, x), 1, 128, 64),
    "truncate": (lambda p, x: p.truncate(x, 20, 46), 1, 48, 64 + 36),
    "nonnegative": (lambda p, x: p.nonnegative(x, 27), 4, 28 + 14 + 4 + 1, 63 + 26 + 64),
    "rectify": (lambda p, x: p.rectify(x, 20, 46), 4, 48 + 14 + 4 + 1, 63 + 26 + 3 * 64 + 2 * 36),
    "within": (lambda p, x: p.within(x, 99), 4, 64 + 2 * (27 + 6) + 1, 2 * (240 + 96) + 64),
}


@pytest.mark.parametrize("parties", [2, 3, 8])
@pytest.mark.parametrize("step", DECLARED)
def test_each_step_costs_what_it_declares(step, parties):
    operation, rounds, opened, dealt = DECLARED[step]
    outcome = additive(parties)(on_secrets(operation), np.arange(COUNT))
    assert outcome.rounds == rounds * (1 if parties == 2 else 2)
    assert outcome.words * 64 == COUNT * (2 * (parties - 1) * opened + dealt)


@pytest.mark.parametrize("parties", [2, 3])
def test_all_that_is_opened_or_received_is_uniform_and_never_repeats(parties, monkeypatch):
    """With zeros for inputs and ones for weights, a missing or reused mask would show."""
    opened, real = [], Server.open_masked

    def recorded(self, share, width=64, **options):
        opening = yield from real(self, share, width, **options)
        if self.is_leader:
            opened.append((opening.value, width))
        return opening

    monkeypatch.setattr(Server, "open_masked", recorded)
    compiled = compile_model(dense_model(np.ones((16, 32)), np.ones((32, 16))), "top-k", 8)
    outcome = additive(parties)(inference(compiled.program), compiled.weights, encode(np.zeros((256, 16))))
    assert len(opened) > 40
    assert all(looks_uniform(value, width) for value, width in opened)
    for messages in [*outcome.received.values(), outcome.shares[:1]]:
        words = np.concatenate([message.ravel() for message in messages])
        assert looks_uniform(words[:: 1 + len(words) // 100_000])
        assert len(np.unique(words)) == len(words)
