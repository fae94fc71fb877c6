import numpy as np
import pytest
import torch

from inkveil.defense.runtime import Runtime
from inkveil.defense.series import ink_series
from inkveil.errors import BadInput
from inkveil.ink.datasets.split import is_held_out
from inkveil.lab.defense import train
from inkveil.lab.defense.export import export
from inkveil.lab.defense.networks import LEAN, PAPER, Classifier
from inkveil.lab.defense.split import in_random_test, ink_marks


def saved(samples, path):
    path.write_text("\n".join(sample.model_dump_json() for sample in samples))
    return [path]


@pytest.mark.parametrize("design", [PAPER, LEAN])
def test_an_exported_network_scores_as_it_did(design, written, tmp_path):
    torch.manual_seed(0)
    network, series = Classifier(design, 3), ink_series("test", written("0123456789", 3))
    for _ in range(30):  # so that BatchNorm has something to fold
        network(torch.from_numpy(series))
    expected = network.eval()(torch.from_numpy(series)).detach().numpy()
    export(network, "abc", tmp_path / "model.onnx")
    assert Runtime(tmp_path / "model.onnx").scores(series[:, : design.channels]) == pytest.approx(
        expected, abs=0.01
    )


def test_training_learns_and_records_only_what_it_saw(written, tmp_path, monkeypatch):
    monkeypatch.setattr(train, "ALPHABETS", {"digits": "0123456789"})
    monkeypatch.setattr(train, "_PLAIN_ITERATIONS_AN_EPOCH", 1)
    samples, stages = written("147", 30), {}
    data = saved(samples, tmp_path / "ink.jsonl")
    accuracies = train.train_classifiers(
        data, tmp_path, 30, lambda stage, *done: stages.update({stage: done})
    )
    assert accuracies == pytest.approx({"digits-hardened": 1, "digits-plain": 1}, abs=0.15)
    assert list(stages) == ["trunk", "digits-hardened", "digits-plain"]
    marks = ink_marks(ink_series("digits", samples))
    left_out = in_random_test(marks) | [is_held_out(sample.writer) for sample in samples]
    assert 5 < left_out.sum() < 40
    assert np.array_equal(np.isin(marks, np.load(tmp_path / "seen.npy")), ~left_out)


def test_training_refuses_what_cannot_work(written, tmp_path):
    data = saved(written("147", 30), tmp_path / "ink.jsonl")
    for out, epochs, cause in (
        (tmp_path, 0, "at least 1 epoch"),
        (data[0], 1, "exists"),
        (tmp_path, 1, "for upper"),
    ):
        with pytest.raises(BadInput, match=cause):
            train.train_classifiers(data, out, epochs, print)
