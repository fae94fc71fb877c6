"""Attacks a classifier, and reports how each defence holds."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from inkveil.errors import BadInput
from inkveil.files import write_whole
from inkveil.ink.sample import Sample
from inkveil.lab.defense import paper
from inkveil.lab.defense.adaptive import STEPS
from inkveil.lab.defense.report import render
from inkveil.lab.defense.results import AttackResult, Tables
from inkveil.lab.defense.subject import load_subject
from inkveil.lab.defense.trial import Trial
from inkveil.lab.progress import Progress, silent
from inkveil.statistics import Rate

__all__ = ["DEFAULT_LIMIT", "AttackResult", "attack"]

DEFAULT_LIMIT = 200

_MAX_EPSILON = 1e12


def attack(
    model: str,
    data: Sequence[Sample],
    report: Path,
    epsilon: float | None = None,
    limit: int = DEFAULT_LIMIT,
    steps: int | None = None,
    include_seen: bool = False,
    labels: Sequence[str] | None = None,
    progress: Progress = silent,
) -> AttackResult:
    """Attack a bundled model or an ONNX file on `limit` random samples, and write an HTML report.

    `steps` is the adaptive attacker's, and `labels` names an ONNX file's classes. The run is seeded.
    """
    steps = STEPS if steps is None else steps
    _check_request(data, report, epsilon, limit, steps)
    subject = load_subject(model, data, limit, include_seen, labels)
    trial = Trial(subject, steps)

    progress("Carlini-Wagner", 0, 1)
    carlini_wagner = trial.accuracy(trial.nearest)
    progress("Carlini-Wagner", 1, 1)
    epsilon = trial.default_epsilon() if epsilon is None else epsilon
    paper_epsilon = paper.EPSILON * subject.plain.scale
    exhibits = {
        each: trial.bounded(each, partial(progress, f"attacks at ε = {each:.3g}"))
        for each in dict.fromkeys((epsilon, paper_epsilon))
    }
    curve, plotted = {}, dict.fromkeys(("none", "tta", trial.default))
    for done, row in enumerate(plotted, 1):
        curve[row] = trial.curve(row)
        progress("accuracy against ε", done, len(plotted))
    tables = Tables(
        clean=trial.accuracy(trial.clean)["None"],
        default_epsilon=trial.round(epsilon, exhibits[epsilon]),
        paper_epsilon=trial.round(paper_epsilon, exhibits[paper_epsilon]),
        carlini_wagner=carlini_wagner,
        ablation=trial.ablation(),
        curve=curve,
    )

    samples, worst_case = subject.choice.samples, tables.default_epsilon.worst_case[trial.default]
    result = AttackResult(
        model=subject.name,
        samples=len(samples),
        writers=len({sample.writer for sample in samples}),
        skipped_seen=subject.choice.skipped_seen,
        skipped_other_labels=subject.choice.skipped_other_labels,
        epsilon=epsilon,
        steps=steps,
        clean=tables.clean[trial.default],
        undefended_clean=tables.clean["none"],
        undefended=tables.default_epsilon.accuracy["PGD"]["none"],
        worst_case=worst_case,
        worst_case_interval=Rate(round(worst_case * len(samples)), len(samples)).interval,
        tables=tables,
    )
    page = render(result, trial, exhibits[epsilon], include_seen)
    try:
        write_whole(report, page.encode(errors="replace"), 0o644)
    except OSError as error:
        raise BadInput("bad_report_path", f"cannot write the report to {report}: {error.strerror}") from None
    return result


def _check_request(
    data: Sequence[Sample], report: Path, epsilon: float | None, limit: int, steps: int
) -> None:
    """Fail now, not after minutes of attacks."""
    if not data:
        raise BadInput("no_samples", "there are no samples")
    if epsilon is not None and not 0 <= epsilon <= _MAX_EPSILON:
        raise BadInput("bad_epsilon", f"ε must be from 0 to {_MAX_EPSILON:g}, not {epsilon}")
    if limit < 1:
        raise BadInput("bad_limit", f"the limit must be at least 1 sample, not {limit}")
    if steps < 1:
        raise BadInput("bad_steps", f"an attack takes at least 1 step, not {steps}")
    # The report replaces what is there, which must not happen to a folder or a device.
    if report.exists() and not report.is_file():
        raise BadInput("bad_report_path", f"cannot write the report to {report}: it is not a regular file")
    if not (report.parent.is_dir() and os.access(report.parent, os.W_OK)):
        raise BadInput(
            "bad_report_path", f"cannot write the report to {report}: its folder is missing or read-only"
        )
