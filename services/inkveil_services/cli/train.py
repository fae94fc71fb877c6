"""`inkveil train`: the models of the lab, or the bundled ones."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from inkveil_services.cli.extras import require
from inkveil_services.cli.options import VOICE, WRITER_ENCODER, AsJson, Data
from inkveil_services.cli.output import note, percent, print_json, print_table, progress_bar

if TYPE_CHECKING:
    from inkveil.lab.models.results import Results

app = typer.Typer()


def _lab(text: str, *names: str, default: str | bool = False, **limits: Any) -> Any:
    return typer.Option(
        *names, help=text, show_default=default, rich_help_panel="Models of the lab", **limits
    )


@app.command(
    epilog="Examples: inkveil train fcn resnet --data imu-pen --out run; "
    "inkveil train digits --data unipen --data digilets --out models"
)
def train(
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder for the model files.")],
    names: Annotated[
        list[str] | None,
        typer.Argument(
            help="Of the lab: `all`, `networks`, `classical`, or single ones such as `fcn` and `rbf-svm`. "
            "Bundled: recognisers (all by default), `writers`, `voice`, `classifiers` or `splitter`."
        ),
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, show_default="the model's own")] = None,
    target: Annotated[Literal["label", "writer"] | None, _lab("What to recognise.", default="label")] = None,
    split: Annotated[
        list[str] | None,
        _lab("random, writers or given; give it again for more.", default="what the data allows"),
    ] = None,
    folds: Annotated[int | None, _lab("How many of the five to run.", default="1", min=1, max=5)] = None,
    channel: Annotated[
        list[str] | None,
        _lab(
            "A name, a number or `all`; give it again for more.",
            default="all but orientation and magnetometer",
        ),
    ] = None,
    preprocess: Annotated[
        Literal["level", "resample", "pad"] | None,
        _lab("How a series gets its length.", default="by the data"),
    ] = None,
    steps: Annotated[int | None, _lab("That length.", default="32", min=1)] = None,
    filter_rate: Annotated[
        float | None, _lab("Filter out gravity and noise; the sampling rate in Hz.")
    ] = None,
    lengths: Annotated[
        tuple[int, int] | None, _lab("Use only samples with so many rows.", metavar="MIN MAX")
    ] = None,
    drop_outliers: Annotated[
        bool, _lab("Do not train on samples of unusual length.", "--drop-outliers")
    ] = False,
    augment: Annotated[bool | None, _lab("Distort the training samples.", default="augment")] = None,
    all_features: Annotated[
        bool, _lab("All of tsfresh's features, which is slow.", "--all-features")
    ] = False,
    window: Annotated[
        list[int] | None, _lab("Use only the first rows; give it again for a curve.", min=1)
    ] = None,
    search: Annotated[int | None, _lab("Also tune each network, in so many trials.", min=1)] = None,
    seed: Annotated[int | None, _lab("Of the folds and the weights.", default="0", min=0)] = None,
    jobs: Annotated[int | None, _lab("Models to train at once.", default="1", min=1, max=64)] = None,
    as_json: AsJson = False,
) -> None:
    """Train and compare recognisers on your data, or rebuild the bundled models. A run of the lab resumes."""
    require("torch")
    from inkveil.errors import validated
    from inkveil.lab.models.settings import Settings, Study, expand

    settings = _given(
        target=target,
        channels=channel,
        preprocess=preprocess,
        steps=steps,
        filter_rate=filter_rate,
        lengths=lengths,
        drop_outliers=drop_outliers or None,
        augment=augment,
        all_features=all_features or None,
        seed=seed,
    )
    study = _given(splits=split, folds=folds, windows=window, search=search)
    if _are_bundled(names or []):
        if settings or study or jobs:
            raise typer.BadParameter(
                "the bundled models take only --epochs; name a model of the lab, such as fcn"
            )
        return _train_bundled(data, out, names, epochs, as_json)
    if window and (preprocess or steps):
        raise typer.BadParameter("--window sets the length, so it takes no --steps or --preprocess")
    wanted = (
        validated(Settings, **settings, **_given(epochs=epochs)),
        validated(Study, models=expand(names or []), **study),
    )
    require("captum")
    from inkveil.lab.models.run import run_lab

    with progress_bar() as progress:
        results = run_lab(data, out, *wanted, jobs or 1, progress)
    if as_json:
        print_json(results)
    else:
        _print(results)


def _given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def _are_bundled(names: list[str]) -> bool:
    from inkveil import bundled

    own = [
        name for name in names if name in (*bundled.NAMES, WRITER_ENCODER, VOICE, "classifiers", "splitter")
    ]
    if own and len(own) < len(names):
        other = next(name for name in names if name not in own)
        raise typer.BadParameter(f"{own[0]} is a bundled model and {other} is not; train one kind at a time")
    return len(own) == len(names)


def _print(results: Results) -> None:
    rows = [
        (name, *(percent(table.scores[name].test) + " *" * (name == table.best) for table in results.tables))
        for name in results.models
    ]
    print_table(["Test accuracy", *(table.title for table in results.tables)], rows)
    skipped = (
        f"{results.skipped_empty:,} empty and {results.skipped_by_length:,} too short or long were skipped"
    )
    typer.echo(f"* The best on the validation samples. {results.samples:,} samples were used; {skipped}.")
    note(f"The report is {results.report}.")


def _train_bundled(
    data: list[Path], out: Path, names: list[str] | None, epochs: int | None, as_json: bool
) -> None:
    from inkveil import bundled
    from inkveil.lab.defense.train import train_classifiers
    from inkveil.lab.recognizers import train_recognizers
    from inkveil.lab.splitter import train_splitter
    from inkveil.lab.voice.train import train_back_end
    from inkveil.lab.writers.train import train_writer_encoder

    others = {
        WRITER_ENCODER: train_writer_encoder,
        VOICE: train_back_end,
        "classifiers": train_classifiers,
        "splitter": train_splitter,
    }
    with progress_bar() as progress:
        recognizers = [name for name in names or bundled.NAMES if name not in others]
        figures = train_recognizers(data, out, recognizers, epochs, progress) if recognizers else {}
        figures |= {name: others[name](data, out, epochs, progress) for name in names or () if name in others}
    if as_json:
        print_json(figures)
    else:
        rows = [
            (name, what, percent(value)) for name, found in figures.items() for what, value in found.items()
        ]
        print_table(["Model", "On held-out data", ""], rows)
