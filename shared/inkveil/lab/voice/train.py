"""Fits what is bundled for the default encoder: the usual spectrum, a linear back end and the thresholds."""

import io
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from inkveil.biometrics.encoder import unit
from inkveil.files import write_whole
from inkveil.ink.traces import Reals
from inkveil.lab.preparation import prepare
from inkveil.lab.progress import Progress
from inkveil.lab.voice.calibration import read_voices
from inkveil.lab.voice.channels import another_day
from inkveil.lab.writers.assess import tail_thresholds
from inkveil.voice import resemblyzer
from inkveil.voice.audio import Wave
from inkveil.voice.encoder import Network
from inkveil.voice.front_end import FrontEnd
from inkveil.voice.install import BACK_END_FILE

DAYS = 2
"""Altered copies of each voice."""
_CHANNEL_SHRINKAGE, _SPEAKER_SHRINKAGE = 10, 30
_FOLDS = 10


def train_back_end(
    data: Sequence[Path], out: Path, epochs: int | None, progress: Progress
) -> dict[str, float]:
    """Every voice is used, so there is no figure to return: `inkveil evaluate` measures on other speakers."""
    days = prepare(out, epochs, DAYS)
    voices, weights = read_voices(data), resemblyzer.read_weights(resemblyzer.fetch_wheel())
    spectra = [resemblyzer.front_end(None).windows(voice).mean((0, 1)) for voice in voices]
    spectrum = np.log(spectra).mean(0, dtype=np.float64).round(2)
    front_end = resemblyzer.front_end(tuple(spectrum.tolist()))
    identity = np.eye(resemblyzer.WIDTH, dtype=np.float32)
    raw, rows = Network(resemblyzer.to_onnx(weights, 0 * identity[0], identity).SerializeToString()), []
    for seed, voice in enumerate(voices):
        rows.append(_embedded(raw, front_end, voice, days, seed))
        progress("embedding", len(rows), len(voices))
    embeddings = np.array(rows)
    centre, projection = fit_back_end(embeddings)
    thresholds = tail_thresholds(_unseen_pairs(embeddings)).round(4)
    content = io.BytesIO()
    np.savez_compressed(
        content, spectrum=spectrum, centre=centre, projection=projection, thresholds=thresholds
    )
    write_whole(out / BACK_END_FILE, content.getvalue(), 0o644)
    return {}


def _embedded(raw: Network, front_end: FrontEnd, voice: Wave, days: int, seed: int) -> Reals:
    rng = np.random.default_rng(seed)
    copies = [voice, *(another_day(voice, rng) for _ in range(days))]
    return np.array([raw.run(front_end.windows(copy)).mean(0) for copy in copies])


def fit_back_end(embeddings: Reals) -> tuple[Wave, Wave]:
    """From [speakers, copies, width], the first copy unaltered: the mean, and a map to apply after it.

    The map mutes what the alterations move. It then mutes the few directions, such as sex, in which speakers
    differ most, since strangers who share those get the highest scores.
    """
    moves = (embeddings - embeddings.mean(1, keepdims=True)).reshape(-1, embeddings.shape[-1])
    centre, steadying = embeddings[:, 0].mean(0), _whitening(moves, _CHANNEL_SHRINKAGE)
    projection = steadying @ _whitening((embeddings[:, 0] - centre) @ steadying, _SPEAKER_SHRINKAGE)
    return centre.astype(np.float32), projection.astype(np.float32)


def _whitening(deviations: Reals, shrinkage: float) -> Reals:
    """Shrunk far towards the identity, as full whitening raises directions that hold only noise."""
    variances, directions = np.linalg.eigh(deviations.T @ deviations)
    return np.asarray((directions * (1 + variances / variances.mean() / shrinkage) ** -0.5) @ directions.T)


def _unseen_pairs(embeddings: Reals) -> Reals:
    """Strangers' scores, each under a back end that was fitted on neither. Fitted ones lie too far apart."""
    folds, scores = np.arange(len(embeddings)) % _FOLDS, []
    for pair in combinations(range(_FOLDS), 2):
        centre, projection = fit_back_end(embeddings[~np.isin(folds, pair)])
        left, right = (unit((embeddings[folds == fold, 0] - centre) @ projection) for fold in pair)
        scores.append((left @ right.T).ravel())
    return np.concatenate(scores)
