"""Trains the writer encoder, calibrates it by cross-validation and tests it on writers set aside."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

import numpy as np
from numpy.random import Generator

from inkveil.biometrics.encoder import BLOCKS, network_path, run
from inkveil.biometrics.reading import Channels
from inkveil.biometrics.thresholds import CALIBRATION_FILE, Calibration
from inkveil.bundled.training_writers import writer_mark
from inkveil.files import write_whole
from inkveil.ink.traces import Reals
from inkveil.lab.preparation import prepare
from inkveil.lab.progress import Progress
from inkveil.lab.writers.assess import calibrate, rates, try_writers
from inkveil.lab.writers.corpus import FOLDS, Writer, by_device, folds, hold_out, read_writers
from inkveil.lab.writers.export import export
from inkveil.lab.writers.fit import Recipe, fit
from inkveil.lab.writers.network import Network
from inkveil.lab.writers.projection import aligned, fit_projection
from inkveil.onnx_session import open_session

EPOCHS = 50
_SEED = 0
_NEAR = ((64, 5, 1), (64, 1, 1), (128, 1, 1))
_SHALLOW = ((64, 3, 1), (64, 3, 1), (128, 1, 1))
_DEEP = ((64, 3, 1), (64, 3, 2), (64, 3, 1), (64, 3, 1), (128, 1, 1))
# "xytp" comes before "xyp", which is aligned with it.
_RECIPES: dict[Channels, Recipe] = {
    "xy": Recipe((_DEEP,), 60, 24, 12, dropout=0.1, decay=0.05, spread=5, roughness=3),
    "xyt": Recipe((_DEEP, _NEAR, _DEEP), 34, 32, 8, spread=10),
    "xytp": Recipe((_NEAR, _SHALLOW, _DEEP) * 2, 30, 44, 0),
    "xyp": Recipe((_SHALLOW, _DEEP), 20, 44, 0),
}
_PROJECTED_CHARACTERS = 150


def train_writer_encoder(
    data: Sequence[Path], out: Path, epochs: int | None, progress: Progress
) -> dict[str, float]:
    """Write the encoder's files into `out`, and return its rates on the test writers."""
    epochs = prepare(out, epochs, EPOCHS)
    progress("reading", 0, 1)
    seen, test = hold_out(read_writers(data))
    progress("reading", 1, 1)
    rng = np.random.default_rng(_SEED)
    halves = {name: r._replace(members=r.members[: len(r.members) // 2 or 1]) for name, r in _RECIPES.items()}
    total = sum(FOLDS * len(halves[name].members) + len(r.members) for name, r in _RECIPES.items())
    done = count(1)

    def train(writers: list[Writer], recipes: dict[Channels, Recipe]) -> dict[Channels, bytes]:
        ensembles: dict[Channels, list[Network]] = {channels: [] for channels in recipes}
        for channels, recipe in recipes.items():
            for layers in recipe.members:
                ensembles[channels].append(fit(writers, channels, layers, recipe, epochs, rng))
                progress("training", next(done), total)
        return _project(ensembles, writers, rng)

    # Writers are too few to spare any for calibration alone, so ensembles of half the size each leave out a fold.
    thresholds = calibrate([try_writers(train(fold.seen, halves), fold.unseen, rng) for fold in folds(seen)])
    models = train(seen, _RECIPES)
    for channels, model in models.items():
        write_whole(network_path(out, channels), model, 0o644)
    calibration = Calibration(
        thresholds=thresholds, writers=tuple(writer_mark(writer.name) for writer in seen)
    )
    write_whole(out / CALIBRATION_FILE, f"{calibration.model_dump_json(indent=1)}\n".encode(), 0o644)
    return rates(try_writers(models, test, rng), thresholds)


def _project(
    ensembles: dict[Channels, list[Network]], writers: list[Writer], rng: Generator
) -> dict[Channels, bytes]:
    """Each ensemble as ONNX, ending in a projection that is fitted to these writers."""
    samples = {w: w.pieces.take(rng.permutation(len(w.pieces))[:_PROJECTED_CHARACTERS]) for w in writers}
    models: dict[Channels, bytes] = {}
    projected: dict[Channels, Reals] = {}
    for channels, members in ensembles.items():
        session = open_session(export(members, channels))
        outputs = {w: run(session, pieces, channels) for w, pieces in samples.items() if w.has(channels)}
        devices = [[outputs[writer] for writer in group] for group in by_device(outputs)]
        projection = fit_projection(devices, BLOCKS[channels].stop - BLOCKS[channels].start)
        joined = np.concatenate(list(outputs.values()))
        if channels == "xyp":
            projection = aligned(projection, joined, projected["xytp"])
        projected[channels] = projection.apply(joined)
        models[channels] = export(members, channels, projection)
    return models
