"""`inkveil evaluate --method trained`, on ink or motion."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inkveil_services.cli.extras import require
from inkveil_services.cli.output import describe_cost, percent, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from inkveil.lab.trained_writers import TrainedEvaluation

Seed = Annotated[int, typer.Option(min=0, help="Trained writers: of the split and of both trainings.")]


def evaluate(
    folder: Path, data: list[Path], epochs: int | None, seed: int, remove_gravity: bool, as_json: bool
) -> None:
    require("torch")
    import httpx

    from inkveil.errors import Unavailable
    from inkveil.ink.datasets import DataSet
    from inkveil.lab.trained_writers import evaluate_gallery
    from inkveil.sdk.training import TrainRequest
    from inkveil.wire.cluster import Cluster
    from inkveil_services.common.folders import APP_KEY_FILE

    url = f"http://{Cluster.read(folder).client.authority}"
    headers = {"Authorization": f"Bearer {(folder / APP_KEY_FILE).read_text().strip()}"}
    samples = DataSet(data).samples()
    request = TrainRequest(epochs=epochs, seed=seed)
    with (
        httpx.Client(base_url=url, headers=headers, timeout=None, trust_env=False) as http,
        progress_bar() as bar,
    ):
        try:
            found = evaluate_gallery(http, samples, request, remove_gravity, bar)
        except httpx.TransportError:
            raise Unavailable("no_client_service", f"no client service answers at {url}") from None
    if as_json:
        print_json(found)
    else:
        print_table(["", ""], _rows(found))


def _rows(found: TrainedEvaluation) -> list[tuple[str, str]]:
    low, high = map(percent, found.accuracy_interval)
    return [
        ("Gallery", found.modality + ", without gravity" * found.gravity_removed),
        ("Enrolled", f"{found.windows:,} windows by {found.writers} writers"),
        ("Probes", f"{found.probes:,} other samples, drawn at random; {found.left_out:,} left out"),
        ("Private accuracy", f"{percent(found.accuracy)} (95 % interval {low} to {high})"),
        ("Plaintext twin", percent(found.twin_accuracy)),
        ("Same writer", percent(found.agreement)),
        ("Training", f"{found.steps:,} steps: {describe_cost(found.training_cost)}"),
        ("Identifying", describe_cost(found.identifying_cost)),
    ]
