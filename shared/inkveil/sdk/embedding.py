"""From samples to the unit vectors that a gallery compares, for each modality."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import ClassVar, cast

import numpy as np

from inkveil.biometrics import handwriting, thresholds
from inkveil.biometrics.reading import CHANNEL_SETS
from inkveil.biometrics.trials import ENROLMENT, PROBE
from inkveil.errors import BadInput, TooLarge
from inkveil.ink.sample import Sample
from inkveil.mpc.ring import Floats
from inkveil.sdk.inputs import SampleLike, as_samples
from inkveil.voice.audio import RATE, Wave
from inkveil.voice.encoder import installed
from inkveil.voice.files import AudioLike, as_recordings
from inkveil.voice.speech import ENROLMENT_SECONDS, PROBE_SECONDS, distinct_speech
from inkveil.wire.gallery_settings import Calibration, Modality, Settings
from inkveil.wire.operations import MAX_ROWS

Inputs = Sequence[SampleLike | AudioLike]


def unit_rows(vectors: Floats, what: str = "vector", first: int = 0) -> Floats:
    """Each row at length one, however large or small its numbers."""
    peaks = np.abs(vectors).max(1, keepdims=True)
    if (bad := np.flatnonzero(~np.isfinite(peaks) | (peaks == 0))).size:
        cause = "is all zeros, and has no direction" if peaks[bad[0]] == 0 else "holds a NaN or an infinity"
        raise BadInput("invalid_vector", f"{what} {first + bad[0]} {cause}")
    scaled = vectors / peaks
    return np.asarray(scaled / np.linalg.norm(scaled, axis=1, keepdims=True))


def samples_with(field: str, inputs: Inputs) -> list[Sample]:
    if any(isinstance(given, AudioLike) for given in inputs):
        raise BadInput("wrong_modality", f"only a voice gallery takes audio; this one takes {field}")
    samples = as_samples(cast(Sequence[SampleLike], inputs))
    for index, sample in enumerate(samples):
        if getattr(sample, field) is None:
            raise BadInput("wrong_modality", f"samples[{index}] has no {field}, which this gallery takes")
    return samples


class Evidence(ABC):
    """The samples of one call, as one probe or one enrolment."""

    probe_amount: ClassVar[int]
    when_empty: ClassVar[tuple[str, str]] = ("no_ink", "the samples hold no character, only dots")
    """The code and the cause that refuse an enrolment whose amount is zero."""
    variant = 0
    """The channels that the samples have, as a place in `CHANNEL_SETS`."""

    def __init__(self, samples: Inputs, dimensions: int) -> None:
        if len(samples) > MAX_ROWS:
            raise TooLarge(
                "batch_too_large", f"there are {len(samples):,} samples; the limit is {MAX_ROWS:,}"
            )
        if not samples:
            raise BadInput("no_samples", "there are no samples")
        self._dimensions = dimensions
        self.embedded = cache(self._embed)

    @property
    def amount(self) -> int:
        return self.embedded(self.variant)[1]

    def vector(self, variant: int) -> Floats:
        """To compare with templates of `variant`, from as many of its channels as the samples have."""
        return self.embedded(variant & self.variant)[0]

    @property
    def made_by(self) -> str | None:
        """The encoder of these vectors, even if another has been installed since."""
        return self.encoder()

    @staticmethod
    def encoder() -> str | None:
        return None

    @classmethod
    @abstractmethod
    def calibration(cls, settings: Settings) -> Calibration: ...

    @abstractmethod
    def _embed(self, variant: int) -> tuple[Floats, int]: ...


class Handwriting(Evidence):
    probe_amount = PROBE

    def __init__(self, samples: Inputs, dimensions: int) -> None:
        super().__init__(samples, dimensions)
        self._samples = samples_with("strokes", samples)
        self.variant = CHANNEL_SETS.index(handwriting.channels_of(self._samples))

    @staticmethod
    def encoder() -> str:
        return handwriting.encoder_version()

    @classmethod
    def calibration(cls, settings: Settings) -> Calibration:
        if settings.dimensions not in (None, handwriting.DIMENSIONS):
            raise BadInput("wrong_dimensions", "a handwriting gallery takes its dimensions from the encoder")
        chosen, defaults = settings.threshold, thresholds.default_thresholds()
        return Calibration(
            encoder=cls.encoder(),
            dimensions=handwriting.DIMENSIONS,
            needed=ENROLMENT,
            sizes=thresholds.GALLERY_SIZES if chosen is None else (1,),
            thresholds=tuple(
                defaults[channels] if chosen is None else (chosen,) for channels in CHANNEL_SETS
            ),
        )

    def _embed(self, variant: int) -> tuple[Floats, int]:
        return handwriting.embed(self._samples, CHANNEL_SETS[variant])


class Voice(Evidence):
    """The amount is in whole seconds of speech."""

    probe_amount = PROBE_SECONDS
    when_empty = ("insufficient", "the recordings hold less than a second of speech, and were not added")

    def __init__(self, samples: Inputs, dimensions: int) -> None:
        super().__init__(samples, dimensions)
        self._encoder = installed()
        self.speeches: list[Wave] = distinct_speech(r.wave for r in as_recordings(samples))

    @property
    def amount(self) -> int:
        return sum(map(len, self.speeches)) // RATE

    @property
    def made_by(self) -> str:
        return self._encoder.card.id

    @staticmethod
    def encoder() -> str:
        return installed().card.id

    @classmethod
    def calibration(cls, settings: Settings) -> Calibration:
        card = installed().card
        if settings.dimensions not in (None, card.dimensions):
            raise BadInput("wrong_dimensions", "a voice gallery takes its dimensions from the encoder")
        chosen = card.thresholds if settings.threshold is None else (settings.threshold,)
        if chosen is None:
            remedy = "give a cosine `threshold`, or set it up with --background"
            raise BadInput("invalid_request", f"the speaker encoder is not calibrated: {remedy}")
        return Calibration(
            encoder=card.id,
            dimensions=card.dimensions,
            needed=ENROLMENT_SECONDS,
            sizes=thresholds.GALLERY_SIZES[: len(chosen)],
            thresholds=(chosen,),
        )

    def _embed(self, variant: int) -> tuple[Floats, int]:
        if not self.amount:
            raise BadInput(*self.when_empty)
        return self._encoder.embed(self.speeches), self.amount


class Vectors(Evidence):
    probe_amount = 1

    def __init__(self, samples: Inputs, dimensions: int) -> None:
        super().__init__(samples, dimensions)
        self._samples = samples_with("vector", samples)

    @classmethod
    def calibration(cls, settings: Settings) -> Calibration:
        if settings.dimensions is None or settings.threshold is None:
            raise BadInput("invalid_request", "a vector gallery needs `dimensions` and a cosine `threshold`")
        thresholds = ((settings.threshold,),)
        return Calibration(
            encoder=None, dimensions=settings.dimensions, needed=1, sizes=(1,), thresholds=thresholds
        )

    def _embed(self, variant: int) -> tuple[Floats, int]:
        vectors = [sample.vector or [] for sample in self._samples]
        for index, vector in enumerate(vectors):
            if len(vector) != self._dimensions:
                detail = (
                    f"samples[{index}] has {len(vector)} dimensions, but the gallery has {self._dimensions}"
                )
                raise BadInput("wrong_dimensions", detail)
        mean = unit_rows(np.array(vectors), "sample").mean(0, keepdims=True)
        if np.linalg.norm(mean) < 1e-6:
            raise BadInput("invalid_vector", "the samples cancel one another out")
        return unit_rows(mean)[0], len(vectors)


MODALITIES: dict[Modality, type[Evidence]] = {"handwriting": Handwriting, "voice": Voice, "vector": Vectors}
