"""Publishing a model: it is compiled, checked, split and sealed here, on its owner's side."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import onnx
from pydantic import BaseModel

from inkveil import bundled
from inkveil.ink import features
from inkveil.mpc.graph.signature import Reveal
from inkveil.names import check_name
from inkveil.sdk.connection import Connection
from inkveil.sdk.lists import parse_list
from inkveil.sdk.model_file import check_labels, load_model, metadata, read_preprocessing
from inkveil.wire.envelope import digest
from inkveil.wire.messages import Cost, Manifest, Model
from inkveil.wire.operations import Publish
from inkveil.wire.parts import join_parts


class Publication(BaseModel):
    model: Model
    clamps: int
    """Places where the bounds could not prove that values stay in range."""
    deviation: float | None
    """The largest difference from onnxruntime on random inputs; None if it cannot load the model."""
    cost: Cost


class Owner(Connection):
    role = "owner"

    def publish(
        self,
        name: str,
        model: str | Path | bytes,
        labels: Sequence[str] | None = None,
        reveal: Reveal = "label",
        input_range: float = 8,
        top_k: int = 5,
        tta: bool = False,
    ) -> Publication:
        """Share a new version of `name`, from an ONNX file. Returns once it can be served."""
        check_name(name, "model")
        source = load_model(model if isinstance(model, bytes) else Path(model))
        return self._publish(name, source, labels, reveal, input_range, top_k, tta)

    def publish_bundled(self) -> list[Publication]:
        """Publish each bundled model that is missing or from another release, but never over an owner's own."""
        served, published = {model.name: model for model in self.models()}, []
        for name in bundled.NAMES:
            content = bundled.model_path(name).read_bytes()
            mark = sha256(content).hexdigest()
            if name not in served or served[name].bundled not in (None, mark):
                source = load_model(content)
                published.append(
                    self._publish(name, source, None, "top-k", features.RANGE, top_k=5, tta=True, mark=mark)
                )
        return published

    def _publish(
        self,
        name: str,
        source: onnx.ModelProto,
        labels: Sequence[str] | None,
        reveal: Reveal,
        input_range: float,
        top_k: int,
        tta: bool,
        mark: str | None = None,
    ) -> Publication:
        # The kernels take a second to load, which a start with nothing to publish is spared.
        from inkveil.mpc.graph.compiler import compile_model
        from inkveil.sdk import fidelity

        signature, program, weights = compile_model(source, reveal, input_range, top_k, tta)
        if labels is None and (embedded := metadata(source, "labels")):
            labels = parse_list(embedded, "the model's inkveil.labels")
        if labels is not None:
            check_labels(labels, signature.classes)
        preprocessing = read_preprocessing(source)
        deviation = fidelity.deviation(source, input_range)
        manifest = Manifest(
            **dict(signature) | ({"channels_first": True} if preprocessing else {}),
            preprocessing=preprocessing,
            labels=None if labels is None else tuple(labels),
            features=metadata(source, "features"),
            bundled=mark,
        )
        public = [manifest.encode(), program.model_dump_json().encode()]
        contents = [join_parts([*public, share]) for share in self.shared(weights)]
        operation = Publish(model=name, description_hash=digest("model", *public))
        model, replies = self.ask(operation, Model, contents)
        return Publication(model=model, clamps=program.clamps, deviation=deviation, cost=replies.cost)
