"""What an owner asks for when a gallery is trained, and what it is told."""

from hashlib import sha256
from typing import Literal

from pydantic import BaseModel, Field

from inkveil.errors import BadInput, Conflict, validated
from inkveil.mpc.learning.network import Network
from inkveil.mpc.ring import Shape
from inkveil.names import Name
from inkveil.sdk.windows import WINDOWS
from inkveil.wire.gallery_settings import Modality
from inkveil.wire.messages import GalleryState
from inkveil.wire.operations import Recipe


class TrainRequest(BaseModel, extra="forbid"):
    epochs: int | None = Field(None, ge=1)
    optimizer: Literal["sgd", "adam"] = "sgd"
    network: Name | Network | None = None
    """One of the modality's own by name, or a description."""
    rate: float | None = None
    batch_size: int | None = None
    seed: int | None = None
    report: bool = False
    subject: Name | None = None


class TrainingReport(BaseModel):
    """Over the batches of the last epoch, so it says how well the model fits, and not how well it judges."""

    loss: float
    accuracy: float


def seed_bytes(seed: int) -> bytes:
    return sha256(str(seed).encode()).digest()[:16]


def recipe_for(gallery: GalleryState, request: TrainRequest) -> Recipe:
    if (window := gallery.calibration.window) is None:
        raise Conflict(
            "not_trainable", f'{gallery.name} holds templates; make a gallery with "method": "trained"'
        )
    return recipe_of(gallery.modality, window, request)


def recipe_of(modality: Modality, window: Shape, request: TrainRequest) -> Recipe:
    """What the request leaves out is the network's own default."""
    kind, network = WINDOWS[modality], request.network
    if isinstance(network, Network):
        defaults = kind.defaults(None)
    else:
        own = kind.networks(window)
        if (name := network or next(iter(own))) not in own:
            raise BadInput(
                "unknown_network", f"the networks for {modality} are {', '.join(own)}, or your own"
            )
        network, defaults = own[name], kind.defaults(name)
    usual = {
        "batch_size": defaults.batch_size,
        "epochs": defaults.epochs,
        "rate": defaults.adam_rate if request.optimizer == "adam" else defaults.sgd_rate,
    }
    return validated(
        Recipe,
        network=network,
        **usual | request.model_dump(include={*usual, "optimizer", "report"}, exclude_none=True),
        **({} if request.seed is None else {"seed": seed_bytes(request.seed)}),
    )
