"""Computations as the dealer sees them: shapes only, and enough of them to walk the same steps."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, PositiveInt

from inkveil.errors import parse
from inkveil.mpc.graph.program import Program
from inkveil.mpc.learning import inference
from inkveil.mpc.learning.network import Network
from inkveil.mpc.learning.training import Stepped, Training
from inkveil.mpc.matching import search, templates
from inkveil.mpc.protocol import Protocol
from inkveil.mpc.ring import Ring, nothing
from inkveil.mpc.sharing import Share
from inkveil.mpc.steps import Step
from inkveil.wire.cluster import Message
from inkveil.wire.gallery_settings import Dimensions
from inkveil.wire.operations import MAX_ROWS, MAX_VALUES, WINDOW_RANGE, Digest, Views


class Weights(NamedTuple):
    """Secret values that are masked once in an epoch, and then used by many jobs."""

    place: bytes
    """A later version at the same place replaces this one."""
    id: bytes
    """Names the masks, so it must change whenever the values do."""
    size: int
    load: Callable[[Protocol, Ring], Step[Any]]
    held: int = 0
    """The values that they take once loaded, if that is more than their size."""


class Job(Message):
    @property
    def effort(self) -> int:
        """Roughly how many values it holds at once."""
        raise NotImplementedError

    def weights(self) -> list[Weights]:
        return []

    def rehearse(self, p: Protocol, loaded: Sequence[Any]) -> Step[Any]:
        """The steps that the servers will take, with zeros in place of every input."""
        raise NotImplementedError


@lru_cache(256)
def parse_program(text: str) -> Program:
    return parse(Program, text, "invalid_model")


class ModelPass(Job):
    kind: Literal["model"] = "model"
    model_id: Digest
    """A hash of the seals that the weights came in."""
    program: str
    rows: int = Field(ge=1, le=MAX_ROWS)
    views: Views

    @property
    def effort(self) -> int:
        return self.rows * parse_program(self.program).row_effort(self.views)

    def weights(self) -> list[Weights]:
        program = parse_program(self.program)
        return [Weights(self.model_id, self.model_id, program.weight_count, program.load, program.held)]

    def rehearse(self, p: Protocol, loaded: Sequence[Any]) -> Step[Any]:
        program = parse_program(self.program)
        return program.run(p, loaded[0], nothing(self.rows * self.views, program.input_size), self.views)


class Block(NamedTuple):
    place: Digest
    id: Digest
    rows: PositiveInt


class Search(Job):
    kind: Literal["search"] = "search"
    dimensions: Dimensions
    sections: tuple[tuple[Block, ...], ...]
    """For each probe, the blocks that it is scored against."""
    name_words: PositiveInt

    @property
    def places(self) -> int:
        return sum(block.rows for section in self.sections for block in section)

    @property
    def effort(self) -> int:
        return self.places * (1 + self.dimensions // 64) + 4 * self.dimensions + 10_000

    def weights(self) -> list[Weights]:
        def load(p: Protocol, share: Ring) -> Step[Any]:
            return search.load_block(p, share.reshape(-1, self.dimensions))

        blocks = (block for section in self.sections for block in section)
        return [Weights(block.place, block.id, block.rows * self.dimensions, load) for block in blocks]

    def run(self, p: Protocol, loaded: Sequence[Any], probes: Ring, offsets: Ring, names: Ring) -> Step[Ring]:
        blocks = iter(loaded)
        return search.search(
            p, probes, [[next(blocks) for _ in section] for section in self.sections], offsets, names
        )

    def rehearse(self, p: Protocol, loaded: Sequence[Any]) -> Step[Any]:
        probes = nothing(len(self.sections), self.dimensions)
        return self.run(p, loaded, probes, nothing(self.places), nothing(self.places, self.name_words))


class _OnVectors(Job):
    dimensions: Dimensions
    rows: int = Field(1, ge=1, le=MAX_ROWS)

    @property
    def effort(self) -> int:
        return 4 * self.rows * self.dimensions + 1000


class Check(_OnVectors):
    kind: Literal["check"] = "check"

    def rehearse(self, p: Protocol, loaded: Sequence[Any]) -> Step[Any]:
        return templates.admit(p, nothing(self.rows, self.dimensions))


class Match(_OnVectors):
    kind: Literal["match"] = "match"

    def rehearse(self, p: Protocol, loaded: Sequence[Any]) -> Step[Any]:
        return templates.verify(p, nothing(self.dimensions), nothing(self.dimensions), 0)


class Refinement(_OnVectors):
    kind: Literal["refinement"] = "refinement"

    def rehearse(self, p: Protocol, loaded: Sequence[Any]) -> Step[Any]:
        return templates.refine(p, nothing(self.dimensions + 1), nothing(self.dimensions), 0, 0)


Overhead = Annotated[int, Field(ge=1, le=128)]


class WindowCheck(Job):
    kind: Literal["window_check"] = "window_check"
    size: int = Field(ge=1, le=MAX_VALUES)
    rows: int = Field(ge=1, le=MAX_VALUES)
    overhead: Overhead

    @property
    def effort(self) -> int:
        return 3 * self.rows * self.size

    def run(self, p: Protocol, windows: Share) -> Step[bool]:
        network = Network(input_shape=(self.size,), input_range=WINDOW_RANGE, layers=())
        return inference.admit(p, network, windows, self.overhead)

    def rehearse(self, p: Protocol, loaded: Sequence[Any]) -> Step[Any]:
        return self.run(p, nothing(self.rows, self.size))


class TrainingStep(Job):
    kind: Literal["training_step"] = "training_step"
    plan: Training
    summarize: bool
    overhead: Overhead

    @property
    def effort(self) -> int:
        return self.plan.effort

    def run(
        self, p: Protocol, state: Share, batch: Share, labels: Ring, number: int, seed: bytes
    ) -> Step[Stepped]:
        return self.plan.step(p, state, batch, labels, number, seed, self.summarize, self.overhead)

    def rehearse(self, p: Protocol, loaded: Sequence[Any]) -> Step[Any]:
        return self.plan.rehearse(p, self.summarize, self.overhead)


class Finishing(Job):
    kind: Literal["finishing"] = "finishing"
    plan: Training
    reported: int = Field(ge=0)
    """The examples that the sums are over."""

    @property
    def effort(self) -> int:
        return self.plan.weight_count

    def run(self, p: Protocol, state: Share, sums: Share) -> Step[Share]:
        return inference.finish(
            p, self.plan.network, self.plan.classes, state[: self.plan.weight_count], sums, self.reported
        )

    def rehearse(self, p: Protocol, loaded: Sequence[Any]) -> Step[Any]:
        return self.run(p, nothing(self.plan.weight_count), nothing(2))


class Recognition(Job):
    """A trained model on a probe. With one class it verifies, and otherwise it names."""

    kind: Literal["recognition"] = "recognition"
    place: Digest
    id: Digest
    network: Network
    classes: PositiveInt
    windows: PositiveInt
    name_words: int = Field(ge=0, le=16)
    overhead: Overhead

    @property
    def effort(self) -> int:
        return inference.effort(self.network, self.classes, self.windows)

    def weights(self) -> list[Weights]:
        def load(p: Protocol, share: Share) -> Step[inference.Model]:
            return inference.load(p, self.network, self.classes, share, self.overhead)

        return [Weights(self.place, self.id, self.network.weight_count(self.classes), load)]

    def rehearse(self, p: Protocol, loaded: Sequence[Any]) -> Step[Any]:
        windows = nothing(self.windows, self.network.input_size)
        if self.classes == 1:
            return inference.verify(p, loaded[0], windows, 0)
        return inference.identify(p, loaded[0], windows, nothing(self.classes, self.name_words))


AnyJob = Annotated[
    ModelPass | Search | Check | Match | Refinement | WindowCheck | TrainingStep | Finishing | Recognition,
    Field(discriminator="kind"),
]
