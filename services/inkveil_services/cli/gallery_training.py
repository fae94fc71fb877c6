"""`inkveil gallery train`, and `inkveil job`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from inkveil_services.cli.options import DEFAULT_FOLDER, AsJson, Folder, IdentityFile, is_model_path
from inkveil_services.cli.output import describe_cost, note, percent, print_json, progress_bar

if TYPE_CHECKING:
    from inkveil.mpc.learning.network import Network
    from inkveil.sdk.client import Client
    from inkveil.wire.messages import JobState

app = typer.Typer()
gallery_app = typer.Typer()


@gallery_app.command(epilog="Example: inkveil gallery train class-4b --epochs 30 --report")
def train(
    gallery: str,
    epochs: Annotated[int | None, typer.Option(min=1, show_default="the network's own")] = None,
    optimizer: Literal["sgd", "adam"] = "sgd",
    network: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE.onnx",
            help="cnn; for voice logistic, network-a or network-b; or the layers of an ONNX file.",
            show_default="the first of these",
        ),
    ] = None,
    report: Annotated[
        bool, typer.Option("--report", help="Open the last epoch's loss and accuracy, to you alone.")
    ] = False,
    subject: Annotated[
        str | None, typer.Option(help="Voice: whose model to train.", show_default="all who need it")
    ] = None,
    wait: Annotated[bool, typer.Option(help="Stay until it ends.")] = True,
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Train a gallery's network on the shares that are enrolled. The old model serves until the new is whole."""
    from inkveil.sdk.client import Client

    options = {"epochs": epochs, "optimizer": optimizer, "report": report, "subject": subject}
    with Client.open(folder, identity) as client:
        handle = client.gallery(gallery)
        started = handle.train(network=_network(network), **options)
        state = _followed(client, started, gallery) if wait else client.job(started)
        # Without a subject, a voice gallery has as many reports as models.
        is_reported = report and wait and (subject or handle.describe().closed_set)
        fit = handle.report(subject) if is_reported else None
    if as_json:
        print_json(state.model_dump(exclude_none=True) | ({"report": fit} if fit else {}))
        return
    typer.echo(_described(state))
    if fit:
        typer.echo(
            f"Last epoch, on the enrolled windows: loss {fit.loss:.3f}, {percent(fit.accuracy)} right."
        )
    elif report:
        note(f"Read the report at GET /v1/galleries/{gallery}/report, or with the SDK's `Gallery.report`.")
    if not wait:
        note(f"Follow it with `inkveil job {started}`.")


@app.command(epilog="Example: inkveil job 5f0c… --cancel")
def job(
    job_id: Annotated[str, typer.Argument(metavar="ID")],
    cancel: Annotated[bool, typer.Option("--cancel", help="Stop it, and drop its checkpoint.")] = False,
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Show a job's state, progress and cost so far."""
    from inkveil.sdk.client import Client

    with Client.open(folder, identity) as client:
        state = client.cancel(job_id) if cancel else client.job(job_id)
    if as_json:
        print_json(state.model_dump(exclude_none=True))
    else:
        typer.echo(_described(state))


def _network(given: str | None) -> Network | str | None:
    if given is None or not is_model_path(given):
        return given
    from inkveil.sdk.architecture import read_network

    return read_network(given)


def _followed(client: Client, started: str, title: str) -> JobState:
    try:
        with progress_bar() as bar:
            return client.wait(started, lambda state: bar(title, round(1000 * state.progress), 1000))
    except KeyboardInterrupt:
        note(f"The training goes on; stop it with `inkveil job {started} --cancel`.")
        raise


def _described(state: JobState) -> str:
    cause = f": {state.error.detail}" if state.error else ""
    return f"Job {state.id}: {state.state}, {state.progress:.0%} ({describe_cost(state.cost)}){cause}"
