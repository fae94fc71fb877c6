"""A trained gallery of noise in the shape of the thesis's data, whose training jobs are timed."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from inkveil.mpc.ring import Floats, Ring, Shape
from inkveil.sdk.client import Client
from inkveil.sdk.embedding import Inputs
from inkveil.sdk.gallery import Gallery
from inkveil.sdk.windows import Windows
from inkveil.wire.gallery_settings import Settings
from inkveil.wire.messages import GalleryState
from inkveil.wire.operations import CreateGallery

STEPS, CHANNELS, WRITERS, BATCH = 200, 10, 55, 128


class _AsGiven(Windows):
    """Motion's own features have another shape."""

    version, needed = "bench", 1

    @staticmethod
    def _shape(settings: Settings) -> Shape:
        return 1, STEPS, CHANNELS

    @staticmethod
    def _cut(samples: Inputs, settings: Settings) -> tuple[Floats, int]:
        return np.array(samples), len(samples)


def noise(count: int) -> tuple[Floats, Ring]:
    """Windows and their writers, in the order that the servers have them."""
    return np.random.default_rng(0).normal(size=(count, STEPS, CHANNELS)), np.arange(count) * WRITERS // count


@contextmanager
def noise_gallery(client: Client, count: int) -> Iterator[Gallery]:
    gallery, settings = client.gallery(f"bench-{secrets.token_hex(6)}"), Settings(modality="motion")
    calibration = _AsGiven.calibration(settings)
    client.ask(CreateGallery(gallery=gallery.name, settings=settings, calibration=calibration), GalleryState)
    windows, writers = noise(count)
    for writer in range(WRITERS):
        gallery.enroll(str(writer), _AsGiven(windows[writers == writer].tolist(), settings))
    yield gallery
    gallery.delete()
