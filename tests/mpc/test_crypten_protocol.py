"""What `crypten` promises beyond the one suite: who computes, whose masks, and no state in common."""

import subprocess
import sys
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from inkveil.mpc.additive.party import Server
from inkveil.mpc.crypten.adapter import Binary, crypten
from inkveil.mpc.crypten.protocol import CrypTen
from inkveil.mpc.graph.compiler import compile_model
from inkveil.mpc.randomness import Stream, new_key
from inkveil.mpc.ring import encode
from inkveil.mpc.steps import Finished, advance, together
from tests.support.crypten_runner import crypten as servers
from tests.support.networks import dense_model
from tests.support.noise import looks_uniform
from tests.support.parties import inference, on_secrets

INT64 = np.iinfo(np.int64)
X = np.arange(-500, 500)


@on_secrets
def relu(p, x):
    return p.rectify(x, 0, 30)


def crypten_threads():
    return {thread for thread in threading.enumerate() if thread.name == "crypten"}


def lone_server(index):
    return CrypTen(Server(index, 2, Stream(new_key())))


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("parties", [3, 5, 8])
def test_more_servers_give_the_same_answers(rng, parties):
    x = np.concatenate([X, [INT64.min, INT64.max, INT64.min + 99, INT64.max - 99]])
    a, b = rng.integers(INT64.min, INT64.max, (2, 7, 7))
    run = servers(parties)
    assert np.array_equal(run(relu, X).value, np.maximum(X, 0))
    assert np.array_equal(run(on_secrets(lambda p, x: p.within(x, 99)), x).value, (x >= -99) & (x <= 99))
    assert np.array_equal(run(on_secrets(lambda p, a, b: p.multiply(a, b, np.matmul)), a, b).value, a @ b)


# Rounds between two servers, and for each value the words that one server opens and that the dealer deals.
DECLARED = {
    "multiply": (lambda p, x: p.multiply(x, x), 1, 2, 1),
    "nonnegative": (lambda p, x: p.nonnegative(x, 27), 8, 27, 15),
    "within": (lambda p, x: p.within(x, 99), 9, 2 * 27 + 2, 2 * 15 + 1),
}


@pytest.mark.parametrize("step", DECLARED)
def test_each_step_costs_what_it_declares(step):
    operation, rounds, opened, dealt = DECLARED[step]
    outcome = servers(2)(on_secrets(operation), X)
    assert (outcome.rounds, outcome.words) == (rounds, X.size * (2 * opened + dealt))


def test_cryptens_own_code_multiplies_and_compares(monkeypatch):
    calls, primitives = Counter(), crypten.mpc.primitives

    def count(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args: calls.update([name]) or real(*args))

    count(primitives.converters, "_A2B")
    count(primitives.circuit, "add")
    for name in ("matmul", "AND", "B2A_single_bit", "truncate"):
        count(primitives.beaver, name)
    servers(3)(relu, X)
    once_at_each_party = {"_A2B": 1, "add": 2, "AND": 14, "B2A_single_bit": 1, "matmul": 1}
    assert calls == {name: 4 * times for name, times in once_at_each_party.items()}


def test_the_keys_alone_decide_every_message(monkeypatch):
    def transcript(first_key):
        keys = (bytes([first_key + i]) * 32 for i in range(9))
        monkeypatch.setattr("tests.support.parties.new_key", keys.__next__)
        monkeypatch.setattr("inkveil.mpc.randomness.new_key", keys.__next__)
        return np.concatenate(servers(3)(relu, X).received[0])

    def refuse(*args, **kwargs):
        raise AssertionError("torch was asked for randomness")

    monkeypatch.setattr(torch, "randint", refuse)
    before = torch.get_rng_state()
    assert np.array_equal(transcript(0), transcript(0))
    assert (transcript(0) != transcript(10)).mean() > 0.99
    assert torch.equal(before, torch.get_rng_state())
    assert not any(crypten.generators.values())


@pytest.mark.parametrize("parties", [2, 3])
def test_all_that_is_opened_or_sent_is_uniform_and_never_repeats(parties, monkeypatch):
    """With zeros for inputs and ones for weights, a missing or reused mask would show."""
    opened, sent, real = [], defaultdict(list), Server._open

    def recorded(self, terms, count, width, group):
        sent[self.index].append(terms[0].copy())
        value = yield from real(self, terms, count, width, group)
        opened.append((value, width))
        return value

    monkeypatch.setattr(Server, "_open", recorded)
    compiled = compile_model(dense_model(np.ones((16, 32)), np.ones((32, 16))), "scores", 8)
    servers(parties)(inference(compiled.program), compiled.weights, encode(np.zeros((64, 16))))
    assert len(opened) > 40 * parties
    # The opening that turns a bit into an integer holds only that bit.
    assert all(looks_uniform(value, width if (value >> 1).any() else 1) for value, width in opened)
    for shares in sent.values():
        assert all(map(looks_uniform, shares))
        assert len(np.unique(words := np.concatenate(shares))) == len(words)


def test_the_leader_cannot_make_triples_without_the_dealer():
    p = lone_server(0)
    with pytest.raises(ValueError, match="wrong length"):
        advance(p.multiply(p.from_share(X), p.from_share(X)), None)


def test_computations_at_once_each_get_their_own_answer():
    """The barrier holds all four inside CrypTen at the same time."""
    barrier = threading.Barrier(4, timeout=30)

    def meeting(a, b):
        barrier.wait()
        return a * b

    @on_secrets
    def squared_relu(p, x):
        positive = yield from p.rectify(x, 0, 30)
        return (yield from p.multiply(positive, positive, meeting))

    def request(number):
        return servers(2)(squared_relu, X + 100 * number).value

    with ThreadPoolExecutor(4) as pool:
        for number, answer in enumerate(pool.map(request, range(4))):
            assert np.array_equal(answer, np.maximum(X + 100 * number, 0) ** 2)


def test_each_round_may_be_advanced_from_another_thread():
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:

        def hopping(p, x):
            step, arrived, pools = relu(p, x), None, [first, second]
            while not isinstance(turn := pools[0].submit(advance, step, arrived).result(), Finished):
                arrived = yield turn
                pools.reverse()
            return turn.result

        assert np.array_equal(servers(2)(hopping, X).value, np.maximum(X, 0))


def test_an_abandoned_step_leaves_nothing_behind():
    p, before = lone_server(1), crypten_threads()
    x = p.from_share(X)
    step = together(p.nonnegative(x, 30), p.multiply(x, x))
    advance(step, None)
    started = crypten_threads() - before
    assert len(started) == 2
    step.close()
    assert not any(thread.is_alive() for thread in started)
    assert np.array_equal(servers(2)(relu, X).value, np.maximum(X, 0))


def test_a_short_message_fails_its_step_and_ends_its_thread():
    p, before = lone_server(1), crypten_threads()
    step = p.nonnegative(p.from_share(X), 30)
    advance(step, None)
    (thread,) = crypten_threads() - before
    with pytest.raises(ValueError, match="shapes"):
        advance(step, [X[:3], X[:3]])
    assert not thread.is_alive()


def test_crypten_is_unchanged_for_other_callers_while_a_step_is_under_way():
    p = lone_server(1)
    step = p.nonnegative(p.from_share(X), 30)
    advance(step, None)
    assert crypten.mpc.get_default_provider().NAME == "TFP"
    with pytest.raises(RuntimeError, match="not initialized"):
        crypten.communicator.get()
    with pytest.raises(KeyError):
        Binary.PRZS((3,))


def test_a_process_can_exit_with_a_step_under_way():
    result = python(
        "from tests.mpc.test_crypten_protocol import X, lone_server\n"
        "p = lone_server(1)\n"
        "next(step := p.nonnegative(p.from_share(X), 30))"
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("missing", ["crypten", "torch"])
def test_without_crypten_the_import_names_the_command_that_installs_it(missing):
    result = python(f"import sys; sys.modules['{missing}'] = None; import inkveil.mpc.crypten.protocol")
    assert (
        f"NotFound: CrypTen cannot run without {missing}; in the checkout, run `make crypten`"
        in result.stderr
    )
