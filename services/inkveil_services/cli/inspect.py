"""The command that shows what is read from a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from inkveil_services.cli.options import AsJson
from inkveil_services.cli.output import note, print_json, print_table, printable

if TYPE_CHECKING:
    from inkveil.ink.datasets import Reading
    from inkveil.ink.sample import Sample

app = typer.Typer()

_MAX_DRAWN = 64
_MAX_NAMED = 20


class Sound(NamedTuple):
    file: Path
    format: str
    seconds: float
    speech_seconds: float


def _check_picture(picture: Path | None) -> Path | None:
    if picture and picture.suffix.lower() not in (".png", ".svg"):
        raise typer.BadParameter("the name must end in .png or .svg")
    return picture


@app.command(epilog="Example: inkveil inspect notes.inkml signatures/ --draw ink.png")
def inspect(
    files: Annotated[
        list[Path], typer.Argument(help="InkML, UNIPEN, SVC, JSON, CSV or audio files, or folders.")
    ],
    draw: Annotated[
        Path | None,
        typer.Option(callback=_check_picture, help=f"Draw up to {_MAX_DRAWN} samples in a .png or .svg."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what is read from files of ink or sound. A file that fails does not stop the others."""
    readings, sounds, errors = _read(files)
    samples = [(path, sample) for path, reading in readings for sample in reading.samples]
    if as_json:
        print_json(
            {
                "samples": [sample.model_dump(exclude_none=True) for _, sample in samples],
                "files": [
                    {"file": path, "format": r.format, "count": len(r.samples)} for path, r in readings
                ],
                **({"recordings": [sound._asdict() for sound in sounds]} if sounds else {}),
                "errors": errors,
            }
        )
    else:
        for path, reading in readings:
            typer.echo(printable(str(path)))
            print_table(["", ""], [(name, value) for name, value in _describe(reading).items() if value])
        for sound in sounds:
            typer.echo(printable(str(sound.file)))
            lengths = [("Duration", f"{sound.seconds:.2f} s"), ("Speech", f"{sound.speech_seconds:.2f} s")]
            print_table(["", ""], [("Format", sound.format), *lengths])
    if draw and samples:
        from inkveil.ink.drawing import draw_samples

        panels = [(printable(f"{s.label or ''} ({path.name})"), s) for path, s in samples[:_MAX_DRAWN]]
        draw_samples(panels, draw)
        note(f"Drew {len(panels):,} of {len(samples):,} samples in {draw}.")
    raise typer.Exit(1 if errors else 0)


def _read(paths: list[Path]) -> tuple[list[tuple[Path, Reading]], list[Sound], list[dict[str, object]]]:
    from inkveil.errors import BadInput, TooLarge
    from inkveil.ink.datasets import read_file
    from inkveil.voice.files import holds_audio

    readings, sounds = [], []
    errors: list[dict[str, object]] = []

    def report(path: Path, error: BadInput | TooLarge) -> None:
        errors.append({"file": path, "code": error.code, "detail": error.detail})
        note(f"inkveil: {error.detail}")

    for path in paths:
        try:
            files = _files(path)
        except BadInput as error:
            report(path, error)
            continue
        for file in files:
            try:
                if holds_audio(file):
                    sounds.append(_listen(file))
                else:
                    readings.append((file, read_file(file)))
            except (BadInput, TooLarge) as error:
                report(file, error)
    return readings, sounds, errors


def _files(path: Path) -> list[Path]:
    from inkveil.errors import BadInput
    from inkveil.ink.datasets import find_files
    from inkveil.voice.files import audio_in

    sounds = audio_in(path)
    try:
        return find_files([path]) + sounds
    except BadInput:
        if not sounds:
            raise
        return sounds


def _listen(file: Path) -> Sound:
    from inkveil.voice.audio import RATE
    from inkveil.voice.files import read_recording
    from inkveil.voice.speech import speech_of

    recording = read_recording(file)
    return Sound(file, recording.format, recording.seconds, len(speech_of(recording.wave)) / RATE)


def _describe(reading: Reading) -> dict[str, str]:
    samples = reading.samples
    return {
        "Format": reading.format,
        "Samples": f"{len(samples):,}",
        **_describe_ink(samples),
        "Series": _list(
            [f"{len(s.series):,} steps of {len(s.series[0])} channels" for s in samples if s.series]
        ),
        "Vectors": _list([f"{len(s.vector):,} values" for s in samples if s.vector]),
        "Labels": _list([s.label for s in samples if s.label]),
        "Writers": _list([s.writer for s in samples if s.writer]),
    }


def _describe_ink(samples: list[Sample]) -> dict[str, str]:
    from statistics import median

    inks = [sample.strokes for sample in samples if sample.strokes]
    strokes = [stroke for ink in inks for stroke in ink]
    if not strokes:
        return {}
    spans = {}
    for channel in "xytp":
        columns = ([value for stroke in ink for value in getattr(stroke, channel) or []] for ink in inks)
        if found := [max(values) - min(values) for values in columns if values]:
            spans[channel] = median(found)
    typical = " (the median sample)" if len(inks) > 1 else ""
    return {
        "Strokes": f"{len(strokes):,}",
        "Points": f"{sum(len(stroke.x) for stroke in strokes):,}",
        "Channels": ", ".join(spans),
        "Size": f"{spans['x']:.5g} wide, {spans['y']:.5g} high{typical}",
        "Duration": f"{spans['t'] / 1000:,.2f} s{typical}" if "t" in spans else "",
    }


def _list(values: list[str]) -> str:
    distinct = list(dict.fromkeys(values))
    more = f"  and {len(distinct) - _MAX_NAMED:,} more" if len(distinct) > _MAX_NAMED else ""
    return "  ".join(distinct[:_MAX_NAMED]) + more
