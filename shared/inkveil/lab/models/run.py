"""A run of the lab, from data sets to model files and a report. The same command again goes on where it stopped."""

import json
from collections.abc import Sequence
from itertools import chain, groupby
from pathlib import Path

import numpy as np

from inkveil.errors import BadInput, parse
from inkveil.files import write_whole
from inkveil.lab.models import report
from inkveil.lab.models.examples import Examples, read_examples
from inkveil.lab.models.export import save_model, soft_vote
from inkveil.lab.models.folds import default_splits, make_folds
from inkveil.lab.models.jobs import ClassicalJob, NetworkJob, run_jobs
from inkveil.lab.models.results import Outcomes, Results, make_table
from inkveil.lab.models.settings import CLASSICAL_NAMES, Settings, Study
from inkveil.lab.models.tasks import Outcome, Task, make_task
from inkveil.lab.models.voting import choose_votes
from inkveil.lab.preparation import make_folder
from inkveil.lab.progress import Progress, silent
from inkveil.sdk.model_file import load_model


class _Record(Settings, frozen=True):
    data: str
    """The samples' fingerprint."""


def run_lab(
    data: Sequence[Path],
    out: Path,
    settings: Settings,
    study: Study,
    workers: int = 1,
    progress: Progress = silent,
) -> Results:
    make_folder(out)
    examples = read_examples(data, settings, lambda count: progress(f"Read {count:,} samples", 0, 1))
    splits = dict.fromkeys(study.splits or default_splits(examples, settings))
    folds = [fold for split in splits for fold in make_folds(examples, settings, split, study.folds)]
    windows: list[int | None] = [*sorted(set(study.windows))] or [None]
    _check_record(out / "run.json", settings, examples)
    tasks = [make_task(examples, fold, settings, window, out) for window in windows for fold in folds]
    write_whole(
        out / "run.json", _Record(**dict(settings), data=examples.fingerprint()).model_dump_json().encode()
    )

    classical = [name for name in study.models if name in CLASSICAL_NAMES]
    networks = [
        [NetworkJob(task, name, trials) for trials in sorted({0, study.search}) for name in study.networks]
        for task in tasks
    ]
    run_jobs([*(ClassicalJob(task, classical) for task in tasks), *chain(*networks)], workers, progress)

    progress("Report", 0, 1)
    ended: list[tuple[Task, Outcomes]] = []
    for task, own in zip(tasks, networks, strict=True):
        members = {job.name: task.load(job.name) for job in own}
        ended.append(
            (task, {name: task.load(name) for name in classical} | members | _ensembles(task, members))
        )
    groups = [list(group) for _, group in groupby(ended, lambda each: (each[0].window, each[0].fold.split))]
    results = Results(
        settings=settings,
        samples=len(examples.targets),
        classes=len(examples.labels),
        writers=len(set(examples.writers) - {""}),
        skipped_empty=examples.empty,
        skipped_by_length=examples.outside_lengths,
        tables=[make_table(group) for group in groups],
        report=out / "report.html",
    )
    write_whole(out / "results.json", results.model_dump_json(indent=2).encode(), 0o644)
    write_whole(results.report, report.run_report(results, [group[0] for group in groups]).encode(), 0o644)
    return results


def _check_record(path: Path, settings: Settings, examples: Examples) -> None:
    if not path.exists():
        return
    record, remedy = parse(_Record, path.read_bytes(), "bad_folder", str(path)), "give another --out"
    # Another target or other lengths change the fingerprint too, and are then the cause to name.
    read_alike = record.target == settings.target and record.lengths == settings.lengths
    if read_alike and record.data != examples.fingerprint():
        raise BadInput("other_run", f"{path.parent} holds a run on other data; {remedy}")
    for name, value in settings:
        if (before := getattr(record, name)) != value:
            cause = f"{name.replace('_', ' ')} = {json.dumps(before)}, not {json.dumps(value)}"
            raise BadInput("other_run", f"{path.parent} holds a run with {cause}; {remedy}")


def _ensembles(task: Task, members: Outcomes) -> dict[str, Outcome]:
    if len(members) < 2:
        return {}
    validation, test = (
        np.array([getattr(each, part) for each in members.values()]) for part in ("validation", "test")
    )
    outcomes = {}
    for name, vote in choose_votes(validation, task.validation.targets).items():
        weights = {
            member: float(weight) for member, weight in zip(members, vote.weights, strict=True) if weight
        }
        chosen = ", ".join(
            member + (f" × {weight:g}" if weight != 1 else "") for member, weight in weights.items()
        )
        seconds = sum(members[member].seconds for member in weights)
        outcomes[name] = Outcome(
            vote(validation), vote(test), seconds, members[next(iter(weights))].device, chosen
        )
        if vote.soft and task.is_exported:
            joined = soft_vote(
                [load_model(task.file(member, "onnx")) for member in weights], [*weights.values()]
            )
            save_model(joined, task.metadata, task.file(name, "onnx"))
    return outcomes
