"""Commands that enrol and match subjects."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inkveil_services.cli.options import DEFAULT_FOLDER, AsJson, Folder, IdentityFile, open_gallery
from inkveil_services.cli.output import describe_cost, note, print_json, progress_bar, report_erasure

if TYPE_CHECKING:
    from inkveil.sdk.embedding import Inputs
    from inkveil.sdk.gallery import Gallery
    from inkveil.wire.gallery_settings import Modality

app = typer.Typer()

Files = Annotated[
    list[Path], typer.Argument(help="Files or folders; together they form one probe or enrolment.")
]
_PROBES = {
    "handwriting": "ten characters",
    "motion": "a series in which the pen moves",
    "voice": "two seconds of speech",
}


def _samples(files: list[Path], modality: Modality) -> Inputs:
    from inkveil.ink.datasets import find_files, read_samples
    from inkveil.voice.files import find_audio

    if modality == "voice":
        return find_audio(files)
    return [sample for path in find_files(files) for sample in read_samples(path)]


def _modality_of(files: list[Path]) -> Modality | None:
    """Of the gallery that can be made for these files without settings."""
    from inkveil.voice.files import holds_audio

    if holds_audio(files[0]):
        return "voice"
    is_ink = all(getattr(sample, "strokes", None) for sample in _samples(files, "handwriting"))
    return "handwriting" if is_ink else None


def _too_little(handle: Gallery) -> str:
    state = handle.describe()
    is_by_character = (state.modality, state.method) == ("handwriting", "trained")
    return f"insufficient: a probe takes {'a character' if is_by_character else _PROBES[state.modality]}"


@app.command(epilog="Example: inkveil enroll office w1 page.json")
def enroll(
    gallery: str,
    subject: str,
    files: Files,
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Add a subject's samples. With ink or audio, a gallery that does not exist is made with the defaults."""
    from inkveil.errors import Forbidden, NotFound
    from inkveil.wire.operations import UNITS

    samples = partial(_samples, files)
    with open_gallery(folder, identity, gallery) as handle:
        try:
            enrolled = handle.enroll(subject, samples)
        except NotFound as missing:
            if (modality := _modality_of(files)) is None:
                raise NotFound(
                    missing.code, f"{missing.detail}; make it with `inkveil gallery create`"
                ) from None
            try:
                handle.create(modality)
            except Forbidden:
                raise missing from None
            enrolled = handle.enroll(subject, samples)
        if as_json:
            print_json(enrolled)
        elif enrolled.remaining:
            typer.echo(f"{subject} needs {enrolled.remaining} more {UNITS[handle.describe().modality]}.")
        elif handle.describe().needs_training:
            typer.echo(f"{subject} is enrolled, and will be known after `inkveil gallery train {gallery}`.")
        else:
            typer.echo(f"{subject} is enrolled.")


@app.command(epilog="Example: inkveil identify office note.json")
def identify(
    gallery: str,
    files: Files,
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Find whose samples these are. A reject is an answer, and exits with 0."""
    with open_gallery(folder, identity, gallery) as handle:
        found = handle.identify(partial(_samples, files))
        if as_json:
            print_json(found)
        elif found.decision == "insufficient":
            typer.echo(_too_little(handle))
        else:
            typer.echo(f"{found.decision}: {found.subject or 'nobody'} ({describe_cost(found.cost)})")
            if handle.describe().needs_training:
                note(f"The model has not learnt every sample; run `inkveil gallery train {gallery}`.")


@app.command(epilog="Example: inkveil verify office w1 note.json --nonce 7f3a")
def verify(
    gallery: str,
    subject: str,
    files: Files,
    nonce: Annotated[str | None, typer.Option(help="Get a token for this nonce on accept.")] = None,
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Check whether these samples are a subject's. A reject is an answer, and exits with 0."""
    with open_gallery(folder, identity, gallery) as handle:
        found = handle.verify(subject, partial(_samples, files), nonce)
        if as_json:
            print_json(found)
        elif found.decision == "insufficient":
            typer.echo(_too_little(handle))
        else:
            typer.echo(
                "\n".join(filter(None, [f"{found.decision} ({describe_cost(found.cost)})", found.token]))
            )


@app.command(epilog="Example: inkveil forget office w1")
def forget(
    gallery: str,
    subject: str,
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Erase a subject from every server."""
    with open_gallery(folder, identity, gallery) as handle:
        report_erasure(subject, handle.forget(subject), as_json)


@app.command(epilog="Example: inkveil unlock office w1")
def unlock(
    gallery: str, subject: str, folder: Folder = DEFAULT_FOLDER, identity: IdentityFile = None
) -> None:
    """Clear a subject's failed attempts."""
    with open_gallery(folder, identity, gallery) as handle:
        handle.unlock(subject)


@app.command("import", epilog="Example: inkveil import faces vectors.npy --ids names.txt")
def import_vectors(
    gallery: str,
    vectors: Annotated[Path, typer.Argument(help="A .npy file with a row for each subject.")],
    ids: Annotated[Path | None, typer.Option(help="Their names, one a line or as a JSON list.")] = None,
    skip_existing: Annotated[
        bool, typer.Option("--skip-existing", help="Resume an import that stopped.")
    ] = False,
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Enrol many subjects in a vector gallery. Without --ids they are named by row number, from 0."""
    from inkveil.sdk.bulk import read_vectors
    from inkveil.sdk.lists import read_list

    table, names = read_vectors(vectors), read_list(ids) if ids else None
    with open_gallery(folder, identity, gallery) as handle, progress_bar() as progress:
        done = handle.import_vectors(table, names, skip_existing, lambda *counts: progress(gallery, *counts))
    if as_json:
        print_json(done)
    else:
        typer.echo(f"Imported {done.imported:,} subjects, and skipped {done.skipped:,}.")
