from statistics import NormalDist

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from inkveil.biometrics.encoder import network_path, run  # noqa: E402
from inkveil.biometrics.frames import WIDTHS, frames  # noqa: E402
from inkveil.biometrics.made_up import writing  # noqa: E402
from inkveil.biometrics.reading import CHANNEL_SETS, read_all  # noqa: E402
from inkveil.biometrics.thresholds import CALIBRATION_FILE, Calibration  # noqa: E402
from inkveil.bundled.training_writers import writer_mark  # noqa: E402
from inkveil.errors import BadInput  # noqa: E402
from inkveil.lab.writers import train  # noqa: E402
from inkveil.lab.writers.assess import tail_thresholds  # noqa: E402
from inkveil.lab.writers.export import export  # noqa: E402
from inkveil.lab.writers.network import Network  # noqa: E402
from inkveil.onnx_session import open_session  # noqa: E402


def data_set(folder, writers):
    path = folder / "ink.jsonl"
    path.write_text("\n".join(s.model_dump_json() for writer in range(writers) for s in writing(writer, 46)))
    return [path]


def test_the_exported_network_answers_as_the_trained_one():
    pieces = read_all(writing(0, 20)).pieces
    ink = torch.from_numpy(frames(pieces, "xytp"))
    network = Network(WIDTHS["xytp"], [(8, 3, 1), (8, 3, 2), (16, 1, 1)], 0.1)
    network(ink)  # gives BatchNorm statistics to fold
    expected = network.eval()(ink).detach().numpy()
    assert run(open_session(export([network], "xytp")), pieces, "xytp") == pytest.approx(expected, abs=1e-5)


def test_a_known_tail_is_extrapolated():
    thresholds = tail_thresholds(np.tanh(np.random.default_rng(0).normal(0, 0.2, 500_000)))
    expected = [np.tanh(-NormalDist(0, 0.2).inv_cdf(rate)) for rate in (1e-3, 1e-9)]
    assert thresholds[[0, -1]] == pytest.approx(expected, abs=0.005)


def test_training_writes_an_encoder_that_tells_unseen_writers_apart(tmp_path, monkeypatch):
    small = {"members": (((16, 3, 2),),), "steps": 4, "complete_writers": 8}
    monkeypatch.setattr(train, "_RECIPES", {name: r._replace(**small) for name, r in train._RECIPES.items()})
    steps = []
    rates = train.train_writer_encoder(
        data_set(tmp_path, 14), tmp_path / "out", 1, lambda *step: steps.append(step)
    )
    assert rates["xytp_top_1"] > 0.9
    assert steps[-1] == ("training", 16, 16)
    assert all(network_path(tmp_path / "out", channels).is_file() for channels in CHANNEL_SETS)
    calibration = Calibration.model_validate_json((tmp_path / "out" / CALIBRATION_FILE).read_bytes())
    everyone = sorted(writer_mark(f"made-up-{writer}") for writer in range(14))
    assert set(calibration.writers) <= set(everyone[3:])


def test_too_few_writers_are_refused(tmp_path):
    with pytest.raises(BadInput, match="the data has 2"):
        train.train_writer_encoder(data_set(tmp_path, 2), tmp_path / "out", 1, lambda *_: None)
