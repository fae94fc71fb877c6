"""The bundled encoder's default thresholds, and the writers that it has seen."""

from functools import cache

from pydantic import BaseModel

from inkveil.biometrics.encoder import BUNDLED
from inkveil.biometrics.reading import Channels

GALLERY_SIZES = (1, 2, 5, 10, 20, 50, 100, 1_000, 10_000, 100_000, 1_000_000)
FALSE_ACCEPTS = 0.001
CALIBRATION_FILE = "writers.json"


class Calibration(BaseModel):
    thresholds: dict[Channels, tuple[float, ...]]
    writers: tuple[str, ...]
    """The `writer_mark` of each writer who was trained, tuned or calibrated on."""


def default_thresholds() -> dict[Channels, tuple[float, ...]]:
    """For each of `GALLERY_SIZES`, the cosine that a stranger's best score reaches 0.1 % of the time."""
    return dict(_bundled().thresholds)


def trained_writers() -> frozenset[str]:
    """The marks of the writers whose results would flatter the encoder."""
    return frozenset(_bundled().writers)


@cache
def _bundled() -> Calibration:
    return Calibration.model_validate_json((BUNDLED / CALIBRATION_FILE).read_bytes())
