"""Commands that publish and use private models."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from inkveil_services.cli.output import (
    DEFAULT_FOLDER,
    AsJson,
    Folder,
    IdentityFile,
    describe_cost,
    note,
    print_json,
    print_table,
)

app = typer.Typer()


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
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Share a new version of a model among the servers. Returns when it can be served."""
    from inkveil.sdk.lists import read_list
    from inkveil.sdk.owner import Owner

    with Owner.open(folder, identity) as owner:
        published = owner.publish(
            name, model, read_list(labels) if labels else None, reveal, input_range, top_k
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


@app.command()
def models(folder: Folder = DEFAULT_FOLDER, identity: IdentityFile = None, as_json: AsJson = False) -> None:
    """List the published models."""
    from inkveil.sdk.client import Client

    with Client.open(folder, identity) as client:
        found = client.models()
    if as_json:
        print_json({"models": found})
        return
    rows = [
        (m.name, m.version, "strokes" if m.features else list(m.input.shape), m.classes or "", m.reveal)
        for m in found
    ]
    print_table(["Model", "Version", "Input", "Classes", "Reveals"], rows)


@app.command(epilog="Example: inkveil recognize seven.json --model digits")
def recognize(
    files: Annotated[list[Path], typer.Argument(help="Files of samples.")],
    model: Annotated[str, typer.Option(help="A published model.")] = "alnum",
    alternatives: Annotated[int, typer.Option(min=0, help="Candidates to show.")] = 5,
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Recognise samples privately. A file that fails does not stop the others."""
    from inkveil.errors import BadInput, NotFound, TooLarge
    from inkveil.ink.datasets import read_samples
    from inkveil.sdk.client import Client
    from inkveil.sdk.inputs import max_rows
    from inkveil.wire.messages import Cost

    answers, errors, cost = [], [], Cost()
    with Client.open(folder, identity) as client:
        size = max_rows(client.model(model))
        for path in files:
            try:
                samples = read_samples(path)
                batches = [
                    client.recognize(model, samples[i : i + size], alternatives)
                    for i in range(0, len(samples), size)
                ]
            except (BadInput, NotFound, TooLarge) as error:
                errors.append({"file": path, "code": error.code, "detail": error.detail})
                note(
                    f"inkveil: {error.detail}"
                    if str(path) in error.detail
                    else f"inkveil: {path}: {error.detail}"
                )
                continue
            answers += [(path, result) for batch in batches for result in batch.results]
            cost = sum((batch.cost for batch in batches), cost)
    if as_json:
        print_json(
            {
                "results": [{"file": path, **dict(result)} for path, result in answers],
                "errors": errors,
                "cost": cost,
            }
        )
    elif answers:
        rows = [
            (path, r.label, "  ".join(f"{c.label} {c.confidence:.1%}" for c in r.candidates))
            for path, r in answers
        ]
        print_table(["File", "Label", "Candidates"], rows)
        typer.echo(describe_cost(cost))
    raise typer.Exit(1 if errors else 0)
