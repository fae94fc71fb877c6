"""`inkveil evaluate --method trained`, on voices."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inkveil_services.cli.extras import require
from inkveil_services.cli.output import describe_cost, note, percent, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from inkveil.lab.trained_evaluation import NetworkResult

Networks = Annotated[
    list[str] | None,
    typer.Option(help="Trained voice: logistic, network-a or network-b.", show_default="all"),
]
Impostors = Annotated[
    list[Path] | None,
    typer.Option(exists=True, help="Trained voice: other voices.", show_default="the rest of --data"),
]
Speakers = Annotated[int, typer.Option(min=1, help="Trained voice: how many get a model.")]
Epochs = Annotated[
    int | None, typer.Option(min=1, help="Trained voice or writers.", show_default="each network's own")
]


def evaluate(
    cluster: tuple[Path, Path | None] | None,
    data: list[Path],
    impostors: list[Path] | None,
    speakers: int,
    networks: list[str] | None,
    epochs: int | None,
    plot: Path,
    as_json: bool,
) -> None:
    """`cluster` is its folder and an identity, or None for the twins alone."""
    require("torch")
    from inkveil.lab.trained_evaluation import evaluate_networks
    from inkveil.sdk.client import Client
    from inkveil.sdk.speaker_split import split_speakers
    from inkveil.sdk.windows import VOICE_DEFAULTS

    results = []
    with Client.open(*cluster) if cluster else nullcontext() as client, progress_bar() as bar:
        split = split_speakers(data, impostors or [], speakers)
        for found in evaluate_networks(client, split, networks or list(VOICE_DEFAULTS), plot, epochs, bar):
            # A network can take many minutes, so a later failure must not lose its figures.
            note(f"{found.network}: {_beside(found.private_accuracy, found.twin_accuracy)}")
            results.append(found)
    if as_json:
        print_json({"test_impostors": split.test_impostors, "networks": results})
    else:
        rows = [("Test impostors", f"{split.test_impostors:,} recordings, by voices that no model has heard")]
        print_table(["", ""], rows + [row for found in results for row in _rows(found)])


def _beside(private: float | None, twin: float) -> str:
    return f"private {percent(private)}, twin {percent(twin)}"


def _rows(found: NetworkResult) -> list[tuple[str, str]]:
    rows = [
        ("Network", f"{found.network}, {found.epochs} epochs"),
        ("Balanced accuracy", _beside(found.private_accuracy, found.twin_accuracy)),
        *(
            (f"  {s.speaker}, {s.clips} clips", _beside(s.private_accuracy, s.twin_accuracy))
            for s in found.speakers
        ),
        ("EER", f"{percent(found.twin_eer)}, from the twin's scores: the servers open none"),
        ("DET plot", f"{found.det_plot}, of the twin"),
    ]
    if found.agreement is not None:
        rows += [
            ("Same decision", f"{percent(found.agreement)} of {found.decisions:,}"),
            ("Training", describe_cost(found.training_cost)),
            ("Verifying", describe_cost(found.verifying_cost)),
        ]
    return rows
