"""`inkveil gallery`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from inkveil_services.cli import gallery_training
from inkveil_services.cli.options import (
    DEFAULT_FOLDER,
    AsJson,
    Folder,
    IdentityFile,
    RemoveGravity,
    channel_names,
    open_gallery,
)
from inkveil_services.cli.output import note, print_json, print_table, progress_bar, report_erasure

if TYPE_CHECKING:
    from inkveil.wire.messages import GalleryState

app = typer.Typer(name="gallery", help="Make, list, train and delete galleries.", no_args_is_help=True)
app.add_typer(gallery_training.gallery_app)


@app.command(
    epilog="Example: inkveil gallery create faces --modality vector --dimensions 128 --threshold 0.6"
)
def create(
    gallery: str,
    modality: Annotated[Literal["handwriting", "motion", "voice", "vector"], typer.Option()] = "handwriting",
    method: Annotated[
        Literal["template", "trained"] | None,
        typer.Option(
            help="Match templates, or train a network on shares.", show_default="template; motion: trained"
        ),
    ] = None,
    channels: Annotated[
        str | None,
        typer.Option(
            help="Motion: the columns' names with commas, or imu-pen or onhw.",
            show_default="ax,ay,az,gx,gy,gz",
        ),
    ] = None,
    rate: Annotated[
        float | None, typer.Option(help="Motion: rows a second.", show_default="100, or the pen's")
    ] = None,
    remove_gravity: RemoveGravity = False,
    dimensions: Annotated[int | None, typer.Option(help="Of a vector gallery.")] = None,
    threshold: Annotated[
        float | None,
        typer.Option(help="A cosine, or for trained voices a probability. Only vectors need one."),
    ] = None,
    closed_set: Annotated[
        bool, typer.Option("--closed-set", help="Always name the nearest subject.")
    ] = False,
    probes_per_hour: Annotated[int | None, typer.Option(help="For each key.", show_default="200")] = None,
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Make a gallery, or confirm that it exists with these settings."""
    from inkveil.wire.gallery_settings import DEFAULT_PROBES_PER_HOUR

    budget = DEFAULT_PROBES_PER_HOUR if probes_per_hour is None else probes_per_hour
    with open_gallery(folder, identity, gallery) as handle:
        state = handle.create(
            modality,
            method=method,
            channels=channel_names(channels),
            rate=rate,
            remove_gravity=remove_gravity,
            dimensions=dimensions,
            threshold=threshold,
            closed_set=closed_set,
            probes_per_hour=budget,
        )
    if as_json:
        print_json(state)
    else:
        typer.echo(
            f"Made {gallery}." if state.created else f"{gallery} exists, with {state.subjects:,} subjects."
        )


@app.command(epilog="Example: inkveil gallery show class-4b")
def show(
    gallery: str, folder: Folder = DEFAULT_FOLDER, identity: IdentityFile = None, as_json: AsJson = False
) -> None:
    """One gallery's settings and subjects, and whether it needs training."""
    with open_gallery(folder, identity, gallery) as handle:
        state = handle.describe()
    if as_json:
        print_json(state)
    else:
        print_table(["", ""], _rows(state))


def _rows(state: GalleryState) -> list[tuple[str, object]]:
    channels = ", ".join(state.channels) if isinstance(state.channels, tuple) else state.channels
    rows: dict[str, object] = {
        "Modality": state.modality + ", without gravity" * state.remove_gravity,
        "Method": state.method,
        "Set": "closed" if state.closed_set else "open",
        "Channels": channels,
        "Rows a second": state.rate,
        "Subjects": f"{state.subjects:,}, of whom {state.enrolled:,} are enrolled",
    }
    if state.training and state.calibration.window:
        behind = f"yes, for {state.training.outdated:,} subjects: run `inkveil gallery train {state.name}`"
        rows |= {
            "Window": "×".join(map(str, state.calibration.window)),
            "Impostors' clips": state.training.impostors,
            "Models": state.training.models,
            "Needs training": behind if state.needs_training else "no",
        }
    return [(name, value) for name, value in rows.items() if value is not None]


@app.command(epilog="Example: inkveil gallery impostors voices background/")
def impostors(
    gallery: str,
    files: Annotated[
        list[Path], typer.Argument(help="Recordings, or folders of them, by people not enrolled.")
    ],
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Add other people's speech to a trained voice gallery. Each subject is learnt against it."""
    from inkveil.errors import BadInput
    from inkveil.voice.files import find_audio

    state = None
    with open_gallery(folder, identity, gallery) as handle, progress_bar() as bar:
        if handle.describe().modality != "voice":
            raise BadInput("wrong_modality", "only a trained voice gallery has impostors")
        # A call for each, since a folder of voices is more than one call takes.
        for number, path in enumerate(recordings := find_audio(files)):
            bar(gallery, number, len(recordings))
            try:
                state = handle.add_impostors([path])
            except BadInput as error:
                if error.code != "insufficient":
                    raise
                note(f"{path} is left out: it holds too little speech")
    if state is None or state.training is None:
        raise BadInput("insufficient", "no recording holds enough speech")
    if as_json:
        print_json(state)
    else:
        typer.echo(f"{gallery} has {state.training.impostors:,} clips by impostors.")


@app.command("list", epilog="Example: inkveil gallery list office --after w1")
def list_entries(
    gallery: Annotated[str | None, typer.Argument(help="List its subjects, not the galleries.")] = None,
    after: Annotated[str | None, typer.Option(help="Start after this name.")] = None,
    limit: Annotated[int, typer.Option(help="At most 1000.")] = 100,
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """One page of the galleries, or of one gallery's subjects."""
    from inkveil.sdk.client import Client
    from inkveil.wire.messages import GalleryPage

    with Client.open(folder, identity) as client:
        page = (
            client.galleries(after, limit)
            if gallery is None
            else client.gallery(gallery).subjects(after, limit)
        )
    if as_json:
        print_json(page)
        return
    if isinstance(page, GalleryPage):
        rows = [
            (g.name, g.modality, g.method, "closed" if g.closed_set else "open", g.probes_per_hour)
            for g in page.galleries
        ]
        print_table(["Gallery", "Modality", "Method", "Set", "Probes an hour"], rows)
    else:
        print_table(
            ["Subject", "Status", "Remaining"], [(s.subject, s.status, s.remaining) for s in page.subjects]
        )
    if page.next:
        note(f"There are more: add --after {page.next}")


@app.command(epilog="Example: inkveil gallery delete office")
def delete(
    gallery: str, folder: Folder = DEFAULT_FOLDER, identity: IdentityFile = None, as_json: AsJson = False
) -> None:
    """Erase a gallery and all its subjects from every server."""
    with open_gallery(folder, identity, gallery) as handle:
        report_erasure(gallery, handle.delete(), as_json)
