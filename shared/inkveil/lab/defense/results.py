"""What an evaluation finds. Every accuracy is a fraction."""

from typing import NamedTuple

from pydantic import BaseModel

from inkveil.defense.transforms import Series
from inkveil.ink.traces import Indices

ROWS = {
    "none": "No defence",
    "rse": "Random self-ensemble",
    "noise": "Random noise",
    "median": "Median filter",
    "tta": "TTA",
    "hardened": "TTA, hardened network",
}
"""The rows of the tables. The last is what `classify` serves as `tta`; a user's model lacks it."""

ByRow = dict[str, float]


class Round(BaseModel):
    """The attacks at one ε."""

    epsilon: float
    accuracy: dict[str, ByRow]
    """By attack. Only the hardened network has transferred attacks: those made for the undefended one."""
    worst_case: ByRow


class Tables(BaseModel):
    clean: ByRow
    default_epsilon: Round
    paper_epsilon: Round
    carlini_wagner: dict[str, ByRow]
    """However far the ink moves."""
    ablation: dict[str, dict[str, float]]
    """TTA over the undefended network: by attack, then by the view left out."""
    curve: dict[str, list[tuple[float, float]]]
    """By row, pairs of ε and accuracy under the adaptive attacker."""


class AttackResult(BaseModel):
    model: str
    samples: int
    writers: int
    skipped_seen: int
    skipped_other_labels: int
    epsilon: float
    steps: int
    """Of each of the adaptive attacker's runs."""
    clean: float
    """The default defence, with no attack."""
    undefended_clean: float
    undefended: float
    """No defence, under PGD."""
    worst_case: float
    """The default defence, where a sample is lost if any attack within ε wins."""
    worst_case_interval: tuple[float, float]
    tables: Tables


class Exhibit(NamedTuple):
    """The inputs that one attack sent, and what one defence read in them."""

    attack: str
    row: str
    sent: Series
    read: Indices
