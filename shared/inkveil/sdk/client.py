"""Private inference: the input is split and sealed here, and the answer is joined here."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from numpy.typing import ArrayLike

from inkveil.errors import BadInput, Conflict, NotFound, Unavailable, validated
from inkveil.mpc.graph.outputs import read_outputs
from inkveil.mpc.randomness import split
from inkveil.mpc.ring import Ring, join
from inkveil.names import check_name
from inkveil.sdk.connection import RETRY_PAUSES, Connection
from inkveil.sdk.gallery import Gallery
from inkveil.sdk.inputs import SampleLike, as_samples, encoded_rows, sample_rows
from inkveil.sdk.results import Inference, Recognition, check_classifier, ranked_results
from inkveil.wire.cluster import Cluster
from inkveil.wire.keys import Identity
from inkveil.wire.messages import Cost, GalleryPage, GalleryState, Model
from inkveil.wire.operations import Infer, ListGalleries
from inkveil.wire.parts import bytes_to_words, words_to_bytes


class Client(Connection):
    role = "client"

    def __init__(self, cluster: Cluster, identity: Identity, folder: Path | None = None) -> None:
        super().__init__(cluster, identity, folder)
        self._galleries: dict[str, GalleryState] = {}
        self._known: dict[tuple[str, int | None], Model] = {}

    def model(self, name: str, version: int | None = None) -> Model:
        """What a model takes and reveals; by default its newest version."""
        check_name(name, "model")
        versions = self.versions()
        self._known = {(m.name, key): m for m in versions for key in (m.version, None)}
        if found := [m for m in versions if m.name == name and version in (None, m.version)]:
            return found[-1]
        if any(m.name == name for m in versions):
            raise NotFound("unknown_model", f"the model {name} has no version {version}")
        names = ", ".join(sorted({m.name for m in versions})[:20]) or "none yet"
        raise NotFound("unknown_model", f"there is no model named {name}; the models are: {names}")

    def gallery(self, name: str) -> Gallery:
        """A handle on a gallery, whether or not it exists yet."""
        return Gallery(self, check_name(name, "gallery"), self._galleries)

    def galleries(self, after: str | None = None, limit: int = 100) -> GalleryPage:
        return self.ask(validated(ListGalleries, after=after, limit=limit), GalleryPage)[0]

    def recognize(
        self, model: str, samples: Sequence[SampleLike], alternatives: int = 5, version: int | None = None
    ) -> Recognition:
        """Each sample's label, and up to `alternatives` candidates if the model reveals them."""
        if alternatives < 0:
            raise BadInput("invalid_request", "alternatives must not be negative")
        checked = as_samples(samples)

        def rows(described: Model) -> ArrayLike:
            check_classifier(described)
            return sample_rows(described, checked)

        outputs, used, cost = self._infer(model, version, rows)
        results = ranked_results(used, outputs, alternatives)
        return Recognition(results=results, cost=cost, model=used.name, version=used.version)

    def infer(self, model: str, batch: ArrayLike, version: int | None = None) -> Inference:
        """The outputs that the model reveals, for an array of shape (N, *model.input.shape)."""
        return self._infer(model, version, lambda _: batch)

    def infer_shares(
        self, model: Model, shares: Sequence[Ring], latest: bool = False
    ) -> tuple[list[Ring], Cost]:
        """From each server's share of the rows to its share of (rows, 1 + outputs), in CrypTen's format.

        The first column is 1 for a row that was in range. Any other row is all zeros.
        """
        rows, width = len(shares[0]), 1 + sum(output.size for output in model.outputs)
        operation = Infer(model=model.name, model_id=bytes.fromhex(model.id), latest=latest, rows=rows)
        replies = self.call(operation, [words_to_bytes(share) for share in shares])
        return [
            bytes_to_words(reply, rows * width).reshape(rows, width) for reply in replies.contents
        ], replies.cost

    def _infer(self, name: str, version: int | None, rows: Callable[[Model], ArrayLike]) -> Inference:
        """The description of a model is remembered, so it may be stale: then it is read again."""
        model = self._known.get((name, version)) or self.model(name, version)
        pauses = iter(RETRY_PAUSES)
        while True:
            try:
                shares = split(encoded_rows(model, rows(model)), len(self.cluster.servers))
            except BadInput:
                with suppress(Unavailable):
                    if (current := self.model(name, version)) != model:
                        model = current
                        continue
                raise
            try:
                results, cost = self.infer_shares(model, shares, latest=version is None)
                return Inference(read_outputs(model, join(results)), model, cost)
            except Conflict as error:
                if error.code != "stale_model" or (pause := next(pauses, None)) is None:
                    raise
            time.sleep(pause)
            model = self.model(name, version)
