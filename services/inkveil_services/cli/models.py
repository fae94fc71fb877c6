"""Commands that publish and use private models."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from inkveil.defense.kinds import Defense
from inkveil_services.cli.options import DEFAULT_FOLDER, AsJson, Folder, IdentityFile
from inkveil_services.cli.output import (
    describe_candidates,
    describe_cost,
    note,
    print_json,
    print_table,
    progress_bar,
)

if TYPE_CHECKING:
    from inkveil.ink.sample import Sample
    from inkveil.sdk.results import Classification
    from inkveil.wire.messages import Model

app = typer.Typer()

SampleFiles = Annotated[list[Path], typer.Argument(help="Files of ink or samples, or folders of them.")]
Alternatives = Annotated[int, typer.Option(min=0, help="Candidates to show.")]


@app.command(epilog="Example: inkveil publish letters model.onnx --labels labels.txt --reveal top-k")
def publish(
    name: str,
    model: Annotated[Path, typer.Argument(help="An ONNX file; weights may be in a file beside it.")],
    labels: Annotated[Path | None, typer.Option(help="One label a line, or a JSON list.")] = None,
    reveal: Annotated[
        Literal["label", "top-k", "scores"], typer.Option(help="What clients may learn.")
    ] = "label",
    input_range: Annotated[float, typer.Option(help="Inputs lie within ± this.")] = 8,
    top_k: Annotated[int, typer.Option(min=1, help="Candidates for --reveal top-k.")] = 5,
    tta: Annotated[
        bool, typer.Option("--tta", help="Allow test-time augmentation, which reveals more.")
    ] = False,
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Share a new version of a model among the servers. Returns when it can be served."""
    from inkveil.sdk.lists import read_list
    from inkveil.sdk.owner import Owner

    with Owner.open(folder, identity) as owner:
        published = owner.publish(
            name, model, read_list(labels) if labels else None, reveal, input_range, top_k, tta
        )
    if as_json:
        print_json(published)
        return
    typer.echo(f"Published version {published.model.version} of {name}, revealing the {reveal}.")
    if published.deviation is None:
        note("onnxruntime cannot load this model, so its precision in fixed point was not tried.")
    if published.clamps:
        note(
            f"It has {published.clamps} clamps. A sample that reaches one gets an error, not a wrong answer."
        )


@app.command(epilog="Example: inkveil models --json")
def models(folder: Folder = DEFAULT_FOLDER, identity: IdentityFile = None, as_json: AsJson = False) -> None:
    """List the published models."""
    from inkveil.sdk.client import Client

    with Client.open(folder, identity) as client:
        found = client.models()
    if as_json:
        print_json({"models": found})
        return
    rows = [(m.name, m.version, _describe_input(m), m.classes or "", m.reveal) for m in found]
    print_table(["Model", "Version", "Input", "Classes", "Reveals"], rows)


def _describe_input(model: Model) -> object:
    if model.preprocessing:
        return f"a series of {model.preprocessing.width} channels"
    return "strokes" if model.features else list(model.input.shape)


@app.command(epilog="Example: inkveil recognize examples/1147.csv --model digits --split")
def recognize(
    files: SampleFiles,
    model: Annotated[str, typer.Option(help="A published model.")] = "alnum",
    alternatives: Alternatives = 5,
    defense: Annotated[
        Literal["none", "tta"], typer.Option(help="tta sums random views under MPC.")
    ] = "none",
    split: Annotated[
        bool, typer.Option("--split", help="Each sample is a string of separate characters.")
    ] = False,
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Recognise samples privately. A file that fails does not stop the others."""
    from inkveil.defense.transforms import VIEWS
    from inkveil.sdk.client import Client
    from inkveil.sdk.inputs import max_rows

    with Client.open(folder, identity) as client:
        size = max_rows(client.model(model), VIEWS if defense == "tta" else 1)
        _label_files(
            files,
            size,
            lambda batch: client.recognize(model, batch, alternatives, defense=defense, split=split),
            as_json,
        )


@app.command(epilog="Example: inkveil classify seven.json --model digits --defense none")
def classify(
    files: SampleFiles,
    model: Annotated[Literal["digits", "upper", "lower", "alnum"], typer.Option()] = "alnum",
    alternatives: Alternatives = 5,
    defense: Annotated[Defense, typer.Option(help="Against adversarial ink.")] = "tta",
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Classify ink with a defence against adversarial changes. Not private: the gateway sees the ink."""
    from inkveil.sdk.client import Client

    with Client.open(folder, identity) as client:
        _label_files(files, 1024, lambda batch: client.classify(model, batch, alternatives, defense), as_json)


def _label_files(
    paths: list[Path], size: int, ask: Callable[[list[Sample]], Classification], as_json: bool
) -> None:
    from inkveil.ink.datasets import find_files, read_samples
    from inkveil.sdk.batches import Source, label_files

    files = find_files(paths)
    with progress_bar() as progress:

        def sources() -> Iterator[Source]:
            for done, path in enumerate(files):
                progress("Files", done, len(files))
                yield str(path), partial(read_samples, path)

        answers = label_files(sources(), ask, size)
    for error in answers.errors:
        note(f"inkveil: {error.detail}")
    if as_json:
        print_json(answers)
    elif answers.results:
        print_table(
            ["File", "Label", "Candidates"],
            [(r.file, r.label, describe_candidates(r)) for r in answers.results],
        )
        if answers.cost:
            typer.echo(describe_cost(answers.cost))
    raise typer.Exit(1 if answers.errors else 0)
