"""From samples to the windows that a trained gallery learns from and judges, for each modality."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from inkveil.biometrics import frames, motion, reading
from inkveil.biometrics.trials import ENROLMENT
from inkveil.errors import BadInput
from inkveil.mpc.learning import catalog
from inkveil.mpc.learning.network import Network
from inkveil.mpc.ring import Floats, Shape
from inkveil.sdk.embedding import Evidence, Inputs, Voice, samples_with
from inkveil.voice import spectrograms
from inkveil.voice.audio import RATE
from inkveil.voice.files import as_recordings
from inkveil.voice.speech import ENROLMENT_SECONDS, PROBE_SECONDS, distinct_speech
from inkveil.wire.gallery_settings import Calibration, Modality, Settings
from inkveil.wire.operations import WINDOW_RANGE


class Defaults(NamedTuple):
    """Of a training. None leaves a value to the engine."""

    batch_size: int = 64
    epochs: int | None = None
    sgd_rate: float | None = None
    adam_rate: float | None = None


# The gradients of 64,250 inputs are long, so the rates are low. A step costs in proportion to the weights, so
# the networks take few and large batches; Network B pays for each clip as well, so it takes few epochs.
VOICE_DEFAULTS = {
    "logistic": Defaults(batch_size=32, epochs=20, sgd_rate=2e-4, adam_rate=3e-5),
    "network-a": Defaults(batch_size=128, epochs=10, sgd_rate=0.01, adam_rate=3e-5),
    "network-b": Defaults(batch_size=128, epochs=6, sgd_rate=0.02, adam_rate=1e-4),
}


class Windows(Evidence):
    """The samples of one call. Nothing here depends on any other call's, so no statistic is ever shared."""

    version: ClassVar[str]
    """Of the features. A gallery records it."""
    needed: ClassVar[int]
    probe_amount = 1

    def __init__(self, samples: Inputs, settings: Settings) -> None:
        super().__init__(samples, 0)
        windows, self._amount = self._cut(samples, settings)
        self.windows: Floats = np.clip(windows, -WINDOW_RANGE, WINDOW_RANGE).astype(np.float64)

    @property
    def made_by(self) -> str:
        return self.version

    @classmethod
    def calibration(cls, settings: Settings) -> Calibration:
        shape = cls._shape(settings)
        return Calibration(
            encoder=cls.version,
            dimensions=shape[-1],
            window=shape,
            needed=cls.needed,
            sizes=(1,),
            thresholds=((0.5 if settings.threshold is None else settings.threshold,),),
        )

    @staticmethod
    def networks(window: Shape) -> dict[str, Network]:
        """By name. The first is the default."""
        return {"cnn": catalog.writer_cnn(*window[1:])}

    @staticmethod
    def defaults(network: str | None) -> Defaults:
        """For one of `networks`, or with None for an owner's own."""
        return Defaults()

    def _embed(self, variant: int) -> tuple[Floats, int]:
        return self.windows, self._amount

    @staticmethod
    @abstractmethod
    def _shape(settings: Settings) -> Shape: ...

    @staticmethod
    @abstractmethod
    def _cut(samples: Inputs, settings: Settings) -> tuple[Floats, int]:
        """The windows, and the amount that they stand for."""


class MotionWindows(Windows):
    version, needed = motion.VERSION, 5
    when_empty = ("no_motion", "the samples are too short, or show no motion, and were not added")

    @staticmethod
    def _shape(settings: Settings) -> Shape:
        return 1, *_motion_layout(settings).window_shape

    @staticmethod
    def _cut(samples: Inputs, settings: Settings) -> tuple[Floats, int]:
        windows = motion.windows(samples_with("series", samples), _motion_layout(settings))
        return windows, len(windows)


def _motion_layout(settings: Settings) -> motion.Layout:
    return motion.layout(settings.channels, settings.dimensions, settings.rate, settings.remove_gravity)


class InkWindows(Windows):
    """A window is one character. Time and pressure are zeros where the ink lacks them."""

    version, needed = f"ink-windows{frames.FEATURES_VERSION}", ENROLMENT // 3

    @staticmethod
    def _shape(settings: Settings) -> Shape:
        return 1, frames.LENGTH, frames.WIDTHS["xytp"]

    @staticmethod
    def _cut(samples: Inputs, settings: Settings) -> tuple[Floats, int]:
        if (ink := reading.read_all(samples_with("strokes", samples))) is None:
            return np.zeros(0), 0
        windows = np.zeros((len(ink.pieces), frames.LENGTH, frames.WIDTHS["xytp"]))
        windows[..., frames.places(ink.channels)] = frames.frames(ink.pieces, ink.channels)
        return windows, len(windows)


class VoiceWindows(Windows):
    version, needed, probe_amount = spectrograms.VERSION, ENROLMENT_SECONDS, PROBE_SECONDS
    when_empty = Voice.when_empty

    @staticmethod
    def networks(window: Shape) -> dict[str, Network]:
        return {
            "logistic": catalog.logistic_regression(window),
            "network-a": catalog.network_a(window),
            "network-b": catalog.network_b(window),
        }

    @staticmethod
    def defaults(network: str | None) -> Defaults:
        return VOICE_DEFAULTS[network or "network-a"]

    @staticmethod
    def _shape(settings: Settings) -> Shape:
        if settings.threshold is not None and not 0 < settings.threshold < 1:
            raise BadInput(
                "invalid_request", "a trained voice gallery's threshold is a probability, between 0 and 1"
            )
        return catalog.SPECTROGRAM

    @staticmethod
    def _cut(samples: Inputs, settings: Settings) -> tuple[Floats, int]:
        speeches = distinct_speech(recording.wave for recording in as_recordings(samples))
        return spectrograms.clips(speeches), sum(map(len, speeches)) // RATE


WINDOWS: dict[Modality, type[Windows]] = {
    "motion": MotionWindows,
    "handwriting": InkWindows,
    "voice": VoiceWindows,
}
