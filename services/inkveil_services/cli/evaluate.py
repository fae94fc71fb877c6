"""`inkveil evaluate`."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from inkveil_services.cli import model_files, trained_voices, trained_writers
from inkveil_services.cli.options import (
    DEFAULT_FOLDER,
    VOICE,
    WRITER_ENCODER,
    AsJson,
    Data,
    Folder,
    IdentityFile,
    RemoveGravity,
    is_model_path,
)
from inkveil_services.cli.output import describe_cost, percent, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from inkveil.sdk.evaluation import Evaluation
    from inkveil.sdk.matching_trials import Rates
    from inkveil.sdk.speaker_evaluation import SpeakerEvaluation
    from inkveil.sdk.writer_evaluation import WriterEvaluation

app = typer.Typer()


@app.command(
    epilog="Examples: inkveil evaluate --model digits --data unipen; inkveil evaluate --model writers --data digilets; "
    "inkveil evaluate --model voice --data test-clean; inkveil evaluate --model run/writers-1 --data imu-pen"
)
def evaluate(
    data: Data,
    model: Annotated[
        str | None,
        typer.Option(
            help=f"A published model, `{WRITER_ENCODER}`, `{VOICE}`, or a path: an ONNX file from `train` or a folder of them.",
            show_default=f"alnum; {VOICE} for audio",
        ),
    ] = None,
    include_seen: Annotated[
        bool, typer.Option("--include-seen", help="Keep writers that it was trained on.")
    ] = False,
    reference: Annotated[
        Path | None, typer.Option(help="Models: the ONNX file, to compare with plaintext.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Models: use this many samples, evenly spread.")
    ] = None,
    probes: Annotated[int, typer.Option(min=1, help="Writers, voice: probes for each.")] = 10,
    channels: Annotated[
        Literal["xy", "xyt", "xyp", "xytp"], typer.Option(help="Writers: use only these.")
    ] = "xytp",
    plot: Annotated[Path, typer.Option(help="Writers, voice: where the DET plot goes.")] = Path("det.png"),
    method: Annotated[
        list[str] | None,
        typer.Option(help="template, or trained: voice, motion or ink.", show_default="template"),
    ] = None,
    network: trained_voices.Networks = None,
    impostors: trained_voices.Impostors = None,
    speakers: trained_voices.Speakers = 5,
    epochs: trained_voices.Epochs = None,
    remove_gravity: RemoveGravity = False,
    seed: trained_writers.Seed = 0,
    plaintext: Annotated[bool, typer.Option("--plaintext", help="Voice, files: use no cluster.")] = False,
    folder: Folder = DEFAULT_FOLDER,
    identity: IdentityFile = None,
    as_json: AsJson = False,
) -> None:
    """Measure accuracy through the running cluster, on people that the model has not seen."""
    from inkveil.ink.datasets import DataSet
    from inkveil.ink.datasets.source import TAGS
    from inkveil.sdk import evaluation
    from inkveil.sdk.client import Client
    from inkveil.sdk.model_file import load_model, target_of
    from inkveil.sdk.speaker_evaluation import evaluate_speakers
    from inkveil.voice.files import holds_audio

    if not plot.parent.is_dir() or plot.suffix not in (".png", ".svg", ".pdf"):
        raise typer.BadParameter(
            "give a .png, .svg or .pdf file in a folder that exists", param_hint="--plot"
        )
    model = model or (VOICE if holds_audio(data[0]) else "alnum")
    if is_model_path(model):
        if method or reference or network or impostors or epochs or remove_gravity or seed or identity:
            raise typer.BadParameter(
                "model files take only --data, --limit, --include-seen, --plaintext and --json"
            )
        return model_files.evaluate(Path(model), data, include_seen, limit, plaintext, as_json)
    if (remove_gravity or seed) and (model == VOICE or method != ["trained"]):
        raise typer.BadParameter("--remove-gravity and --seed are for --method trained, on motion or ink")
    if model == VOICE and "trained" in (method or ()):
        if method != ["trained"]:
            raise typer.BadParameter("the trained method has trials of its own, so measure it alone")
        cluster = None if plaintext else (folder, identity)
        return trained_voices.evaluate(cluster, data, impostors, speakers, network, epochs, plot, as_json)
    if method == ["trained"]:
        if network or impostors or plaintext or identity:
            raise typer.BadParameter(
                "--network, --impostors, --plaintext and --identity do not apply to writers"
            )
        return trained_writers.evaluate(folder, data, epochs, seed, remove_gravity, as_json)
    if network or impostors or epochs:
        raise typer.BadParameter("--network, --impostors and --epochs are for --method trained, on voices")
    if model == VOICE:
        with nullcontext() if plaintext else Client.open(folder, identity) as asked, progress_bar() as bar:
            voices = evaluate_speakers(asked, data, plot, method or ["template"], probes, partial(bar, model))
        return print_json(voices) if as_json else print_table(["", ""], _speaker_rows(voices))
    if plaintext or (method and (model, method) != (WRITER_ENCODER, ["template"])):
        raise typer.BadParameter(f"--plaintext and --method are for --model {VOICE}")
    with Client.open(folder, identity) as client, progress_bar() as bar:
        published = model in {entry.name for entry in client.models()}
        if not published and model != WRITER_ENCODER:
            client.model(model)  # raises, as for any unknown model
        is_own = published and not client.model(model).bundled
        tags = [target_of(load_model(reference) if reference else None)] if is_own else TAGS
        samples, progress = DataSet(data, tags).samples(), partial(bar, model)
        if published:
            recognition = evaluation.evaluate(
                client, model, samples, reference, include_seen, limit, progress
            )
            found, rows = dict(recognition), _recognition_rows(recognition)
        else:
            from inkveil.sdk.writer_evaluation import evaluate_writers

            writers = evaluate_writers(client, samples, plot, channels, probes, include_seen, progress)
            found, rows = dict(writers), _writer_rows(writers)
    if as_json:
        print_json(found)
    else:
        print_table(["", ""], [*rows, ("Cost", describe_cost(found["cost"]))])


def _interval(value: float, low: float, high: float) -> str:
    return f"{percent(value)} (95 % interval {percent(low)} to {percent(high)})"


def _recognition_rows(found: Evaluation) -> list[tuple[str, str]]:
    return [
        ("Model", f"{found.model}, version {found.version}"),
        ("Samples", f"{found.samples:,} by {found.writers} writers"),
        (
            "Left out",
            f"{found.skipped_seen_writers:,} seen in training or by its writers, {found.skipped_other_labels:,} with other labels",
        ),
        ("Private accuracy", _interval(found.accuracy, *found.accuracy_interval)),
        ("Plaintext accuracy", percent(found.plaintext_accuracy)),
        ("Same label", percent(found.agreement)),
    ]


def _writer_rows(found: WriterEvaluation) -> list[tuple[str, str]]:
    return [
        ("Probes", f"{found.probes:,} by {found.writers} writers, on {found.channels}"),
        ("Left out", f"{found.skipped_seen_writers:,} samples by training writers"),
        *_rate_rows(found),
    ]


def _speaker_rows(found: SpeakerEvaluation) -> list[tuple[str, str]]:
    sessions = (
        "other sessions" if found.across_sessions else "the enrolment's session, which flatters the rates"
    )
    rows = [
        ("Speakers", f"{found.speakers}, probed from {sessions}"),
        ("Left out", f"{found.insufficient:,} clips with too little speech"),
    ]
    for name, rates in found.methods.items():
        rows += [("Method", f"{name}, on {rates.probes:,} probes"), *_rate_rows(rates)]
        rows += [("Cost", describe_cost(rates.cost))] if rates.private_decisions else []
    return rows


def _rate_rows(found: Rates) -> list[tuple[str, str]]:
    rates = {
        "Top-1": found.top_1,
        "EER": found.eer,
        "False accepts": found.false_accepts,
        "False rejects": found.false_rejects,
    }
    counted = f" of {found.private_decisions:,} private ones" if found.private_decisions else ""
    return [
        ("Default threshold", f"{found.threshold:.3f}"),
        *((name, _interval(**dict(rate))) for name, rate in rates.items()),
        ("Same decision", percent(found.agreement) + counted),
        ("DET plot", str(found.det_plot)),
    ]
