import pytest

from inkveil.biometrics.trials import plan_trials
from inkveil.ink.sample import Sample


def samples(writer, labels, repeats):
    """Each has a vector of its own, by which it can be recognised."""
    return [
        Sample(vector=[index], label=str(index % labels) if labels else None, writer=writer)
        for index in range(max(labels, 1) * repeats)
    ]


@pytest.mark.parametrize(("labels", "enrolled_labels"), [(62, 30), (26, 16)])
def test_probes_have_other_labels_than_the_enrolment(labels, enrolled_labels):
    (trial,) = plan_trials(samples("ann", labels, 5), 7)
    enrolled = {sample.label for sample in trial.enrolment}
    assert (len(trial.enrolment), len(enrolled), len(trial.probes)) == (30, enrolled_labels, 7)
    for probe in trial.probes:
        assert len(probe) == len({sample.label for sample in probe} - enrolled) == 10


@pytest.mark.parametrize(("labels", "repeats"), [(10, 4), (12, 4), (0, 40), (40, 1)])
def test_with_few_labels_probes_are_still_other_samples(labels, repeats):
    (trial,) = plan_trials(samples("ann", labels, repeats), 3)
    for probe in trial.probes:
        assert len({sample.vector[0] for sample in trial.enrolment + probe}) == 40


def test_writers_with_too_little_or_no_name_are_left_out():
    data = samples("cy", 40, 1) + samples("bo", 39, 1) + samples(None, 62, 1) + samples("ann", 62, 1)
    assert [trial.writer for trial in plan_trials(data, 1)] == ["ann", "cy"]


def test_the_seed_decides():
    data = samples("ann", 62, 2)
    assert plan_trials(data, 2, seed=1) == plan_trials(data, 2, seed=1) != plan_trials(data, 2, seed=2)
