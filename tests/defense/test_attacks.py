import numpy as np
import pytest
import torch
from onnx.helper import make_node

from inkveil.lab.defense.adaptive import Adaptive
from inkveil.lab.defense.attacks import BOUNDED, bounded_attack, carlini_wagner
from inkveil.lab.defense.graph import Graph
from inkveil.lab.defense.subject import load_subject
from inkveil.lab.defense.victim import Victim
from tests.support.networks import model_of


def linear(gain=1.0, bias=0.0):
    """It reads class 0 where the series' mean is above zero, so a level series' margin is its level."""
    nodes = [make_node("Flatten", ["x"], ["flat"]), make_node("Gemm", ["flat", "w", "b"], ["y"])]
    weights = {"w": np.float32([[gain, -gain]] * 10), "b": np.float32([bias, 0])}
    graph = Graph(model_of(nodes, ["batch", 1, 10], weights))
    return Victim(graph, graph, takes_ink=False)


LEVELS = torch.tensor([0.05, 0.09, 0.11, 0.3])[:, None, None].repeat(1, 1, 10)
ZEROS = torch.zeros(4, dtype=torch.long)


@pytest.mark.parametrize("name", BOUNDED)
def test_a_bounded_attack_finds_the_known_optimum(name):
    assert torch.allclose(bounded_attack(name, linear(), LEVELS, ZEROS, 0.1), LEVELS - 0.1, atol=1e-6)


@pytest.mark.parametrize("defense", ["none", "noise", "tta"])
def test_the_adaptive_attacker_finds_it_through_a_random_defence(defense, rng):
    assert torch.allclose(Adaptive(linear(), defense, 0.1, rng)(LEVELS, ZEROS), LEVELS - 0.1, atol=1e-6)


def test_carlini_wagner_stops_just_past_the_boundary():
    means = carlini_wagner(linear(), LEVELS, ZEROS).mean((1, 2))
    assert ((means < 0) & (means > -0.01)).all()


def test_a_failed_carlini_wagner_attack_leaves_the_input_clean():
    # The network is flat, so the attack cannot move it.
    assert torch.equal(carlini_wagner(linear(gain=0.0, bias=1.0), LEVELS, ZEROS), LEVELS)


@pytest.fixture(scope="module")
def digits(written):
    return load_subject("digits", written("0123456789", 2), 20, False, None)


def survivors(victim, defense, epsilon, subject, rng):
    sent = Adaptive(victim, defense, epsilon, rng, steps=20, restarts=1)(subject.clean, subject.targets)
    assert (sent - subject.clean).abs().max() <= epsilon + 1e-6
    assert torch.equal(sent[:, 2], subject.clean[:, 2])
    read = victim.answers(victim.receive(sent), defense, rng).sum(1).argmax(1)
    return (read == subject.targets.numpy()).sum()


def test_the_served_default_holds_where_the_undefended_network_falls(digits, rng):
    assert survivors(digits.hardened, "tta", 0.1, digits, rng) >= 16
    assert survivors(digits.plain, "none", 0.1, digits, rng) <= 12


def test_a_large_epsilon_leaves_nothing(digits, rng):
    assert survivors(digits.hardened, "tta", 0.6, digits, rng) == 0
