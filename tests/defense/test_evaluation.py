import math
import re

import numpy as np
import onnx
import pytest
from onnx.helper import make_node

from inkveil.errors import InkveilError
from inkveil.ink.sample import Sample
from inkveil.lab.defense import subject
from inkveil.lab.defense.evaluation import attack
from inkveil.lab.defense.results import Exhibit
from inkveil.lab.defense.split import ink_marks
from inkveil.lab.defense.subject import load_subject
from inkveil.lab.defense.trial import Trial
from tests.support.networks import model_of

HOSTILE = ["<script>alert(1)</script>", "$\\broken{$ 字"]


@pytest.fixture
def own(tmp_path):
    """A user's model that reads the sign of a series' mean."""
    nodes = [make_node("Flatten", ["x"], ["flat"]), make_node("MatMul", ["flat", "w"], ["y"])]
    path = tmp_path / "<b>own.onnx"
    onnx.save(model_of(nodes, ["batch", 1, 4], {"w": np.float32([[0.1, -0.1]] * 4)}), path)
    return str(path)


def series(level, label="0"):
    return Sample(series=[[level + 10.0], [level - 10.0]] * 2, label=label, writer="w")


def test_a_bundled_model_is_reported_beside_the_paper(written, tmp_path):
    stages, report = [], tmp_path / "report.html"
    result = attack(
        "digits", written("2368A"), report, 0.05, 3, 5, progress=lambda *told: stages.append(told)
    )
    assert (result.samples, result.skipped_other_labels, result.epsilon) == (3, 1, 0.05)
    assert result.clean == result.undefended_clean == result.worst_case == 1
    assert result.tables.carlini_wagner["Carlini-Wagner"]["none"] == 0
    assert result.tables.paper_epsilon.epsilon == 0.2
    assert result.tables.curve["none"][-1] == (2.0, 0.0)
    assert stages[-1] == ("accuracy against ε", 3, 3)
    page = report.read_text()
    assert all(f"({figure})" in page for figure in (99.4, 43.7, 53.9, 85.6, 76.4))
    assert re.findall(r'(?:src|href)="([^;]*)', page) == ["data:image/png"] * 8


def test_a_users_model_gets_the_epsilon_that_halves_it_and_an_escaped_report(own, tmp_path):
    data = [series(level + 0.5, HOSTILE[0]) for level in range(20)]
    result = attack(own, data, tmp_path / "report.html", steps=5, labels=HOSTILE)
    assert 8.5 <= result.epsilon < 8.9
    assert result.undefended == 0.55
    assert result.worst_case <= min(
        column["tta"] for column in result.tables.default_epsilon.accuracy.values()
    )
    assert result.tables.paper_epsilon.epsilon == pytest.approx(2)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page and "&lt;b&gt;own.onnx" in page
    assert "<script" not in page and "<b>" not in page


def test_a_sample_is_lost_if_any_attack_wins(own):
    trial = Trial(load_subject(own, [series(5)] * 4, 4, False, None), steps=1)
    sent = trial.subject.clean.numpy()
    exhibits = [Exhibit(str(i), "none", sent, np.int64(np.arange(4) == i)) for i in range(2)]
    found = trial.round(0.1, exhibits)
    assert (found.accuracy, found.worst_case["none"]) == ({"0": {"none": 0.75}, "1": {"none": 0.75}}, 0.5)


def test_carlini_wagner_counts_only_within_epsilon(own):
    trial = Trial(load_subject(own, [series(1), series(5)], 2, False, None), steps=1)
    assert trial.accuracy(trial.nearest)["Carlini-Wagner"]["none"] == 0
    assert trial.accuracy(trial.bounded(2, lambda *_: None))["Carlini-Wagner"]["none"] == 0.5


def test_ink_that_was_trained_on_is_left_out(written, tmp_path, monkeypatch):
    data = written("238")
    np.save(tmp_path / "seen.npy", ink_marks(subject.ink_series("digits", data[:2])))
    monkeypatch.setattr(subject, "SEEN_FILE", tmp_path / "seen.npy")
    assert load_subject("digits", data, 9, False, None).choice == ([data[2]], 2, 0)
    assert len(load_subject("digits", data, 9, True, None).choice.samples) == 3
    with pytest.raises(InkveilError, match="see --include-seen"):
        load_subject("digits", data[:2], 9, False, None)


def test_a_users_model_may_take_ink(written):
    path = subject.classifier_path("digits", "plain")
    loaded = load_subject(str(path), written("27"), 9, False, None)
    assert (loaded.input, loaded.hardened) == ("ink", None)
    assert loaded.plain.graph(loaded.clean[:, :2]).argmax(1).tolist() == loaded.targets.tolist()


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"model": "missing.onnx"}, "unknown_model"),
        ({"model": __file__}, "invalid_model"),
        ({"model": "digits"}, "wrong_kind"),
        ({"model": "digits", "labels": ["a"]}, "invalid_labels"),
        ({"labels": ["a", "b", "c"]}, "invalid_labels"),
        ({"data": []}, "no_samples"),
        ({"data": [series(1, "z")]}, "no_samples"),
        ({"data": [Sample(vector=[1.0], label="0")]}, "wrong_kind"),
        ({"data": [Sample(series=[[1.0]], label="0")]}, "wrong_shape"),
        ({"data": [series(1e200)]}, "value_out_of_range"),
        ({"epsilon": -0.1}, "bad_epsilon"),
        ({"epsilon": math.nan}, "bad_epsilon"),
        ({"limit": 0}, "bad_limit"),
        ({"steps": 0}, "bad_steps"),
        ({"report": "missing/report.html"}, "bad_report_path"),
        ({"report": "."}, "bad_report_path"),
    ],
)
def test_a_bad_request_is_refused_before_any_attack(own, tmp_path, change, code):
    request = {"model": own, "data": [series(1)], "report": "report.html"} | change
    with pytest.raises(InkveilError) as refusal:
        attack(
            **request | {"report": tmp_path / request["report"]}, progress=lambda *_: pytest.fail("it began")
        )
    assert refusal.value.code == code
