"""The paper's four attacks, from Foolbox. None of them knows of a defence.

As in the paper, they change the network's input itself, after any resampling.
"""

import os
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn

from inkveil.lab.defense.victim import Victim

# Foolbox imports GitPython for its model zoo, and that import fails where git is not installed.
os.environ.setdefault("GIT_PYTHON_REFRESH", "quiet")
foolbox = import_module("foolbox")

# The paper takes 10 steps of 0.05 at ε = 0.2.
_STEPS, _STEP_SHARE = 10, 0.25
BOUNDED = {
    "FGSM": foolbox.attacks.FGSM(),
    "BIM": foolbox.attacks.LinfBasicIterativeAttack(rel_stepsize=_STEP_SHARE, steps=_STEPS),
    "PGD": foolbox.attacks.LinfPGD(rel_stepsize=_STEP_SHARE, steps=_STEPS),
}
# The confidence is only enough for a success to outlast the rounding of another runtime.
_CARLINI_WAGNER = foolbox.attacks.L2CarliniWagnerAttack(
    binary_search_steps=5, steps=80, stepsize=0.005, confidence=0.01, initial_const=0.1, abort_early=False
)
_BATCH = 200


def bounded_attack(name: str, victim: Victim, clean: Tensor, targets: Tensor, epsilon: float) -> Tensor:
    """One of `BOUNDED`. No value moves by more than `epsilon`, and the same call gives the same result."""
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return _run(BOUNDED[name], victim, clean, targets, epsilon=epsilon / victim.scale)


def carlini_wagner(victim: Victim, clean: Tensor, targets: Tensor) -> Tensor:
    """The nearest misread input that it finds, however far. Where it finds none, the clean input."""
    found = _run(_CARLINI_WAGNER, victim, clean, targets)
    # Foolbox reports a failure as all zeros, which a network is likely to misread too.
    misread = victim.graph(found[:, : victim.graph.channels]).argmax(1) != targets
    won = found[:, : victim.movable].flatten(1).any(1) & misread
    return torch.where(won[:, None, None], found, clean)


def _run(attack: Any, victim: Victim, clean: Tensor, targets: Tensor, **options: float) -> Tensor:
    """Foolbox works at the scale of ink, and within a box so wide that it never binds."""
    found = []
    for batch, classes in zip(torch.split(clean, _BATCH), torch.split(targets, _BATCH), strict=True):
        unit, fixed = batch[:, : victim.movable] / victim.scale, batch[:, victim.movable :]
        reach = float(unit.abs().max()) + 1 + options.get("epsilon", 0)
        model = foolbox.PyTorchModel(_Movable(victim, fixed).eval(), (-reach, reach), "cpu")
        found.append(
            torch.cat([attack.run(model, unit, classes, **options).detach() * victim.scale, fixed], 1)
        )
    return torch.cat(found)


class _Movable(nn.Module):
    """The network as a function of only the channels that an attacker may change."""

    def __init__(self, victim: Victim, fixed: Tensor) -> None:
        super().__init__()
        self.victim, self.fixed = victim, fixed

    def forward(self, unit: Tensor) -> Tensor:
        graph = self.victim.graph
        return graph(torch.cat([unit * self.victim.scale, self.fixed], 1)[:, : graph.channels])
