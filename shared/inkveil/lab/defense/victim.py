"""A network under attack: the attacker's differentiable copy of it, and the judge of what the attacker sends."""

from dataclasses import dataclass

from numpy.random import Generator
from torch import Tensor

from inkveil.defense.kinds import Defense
from inkveil.defense.methods import Scorer, view_probabilities
from inkveil.defense.series import XY, ink_series, strokes_of
from inkveil.defense.transforms import Series
from inkveil.ink.sample import Sample
from inkveil.lab.defense.differentiable import read_as_ink, views
from inkveil.lab.defense.graph import Graph


@dataclass(frozen=True)
class Victim:
    graph: Graph
    served: Scorer
    takes_ink: bool
    """Whether what the attacker sends is normalised and resampled before the network sees it."""
    scale: float = 1.0

    @property
    def movable(self) -> int:
        """How many of the first channels an attacker may change. Pen lifts stay where they are."""
        return XY if self.takes_ink else self.graph.channels

    def log_probabilities(self, sent: Tensor, defense: Defense, rng: Generator, draws: int = 1) -> Tensor:
        """(batch, draws, classes), up to a constant: the attacker's own draws of the defence."""
        received = read_as_ink(sent)[:, : self.graph.channels] if self.takes_ink else sent
        seen = views(received.repeat_interleave(draws, 0), defense, rng, self.scale)
        scores = self.graph(seen.flatten(0, 1), rng if defense == "rse" else None)
        return scores.log_softmax(1).view(len(sent), draws, -1, self.graph.classes).logsumexp(2)

    def answers(self, series: Series, defense: Defense, rng: Generator) -> Series:
        """(batch, views, classes) probabilities for resampled series, from the code that serves them."""
        return view_probabilities(self.served, series[:, : self.graph.channels], defense, rng, self.scale)

    def receive(self, sent: Tensor) -> Series:
        """Attacked ink goes in as any request's does."""
        if not self.takes_ink:
            return sent.numpy()
        samples = [Sample(strokes=strokes_of(series)) for series in sent.numpy()]
        return ink_series("the model", samples, self.graph.steps)
