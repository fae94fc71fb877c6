"""`inkveil voice`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inkveil_services.cli.options import AsJson
from inkveil_services.cli.output import note, print_json, print_table

if TYPE_CHECKING:
    from inkveil.voice.encoder import Card

app = typer.Typer(name="voice", help="Set up speaker verification.", no_args_is_help=True)


@app.command(
    epilog="Examples: inkveil voice setup; inkveil voice setup --encoder own.onnx --front-end own.json"
)
def setup(
    wheel: Annotated[
        Path | None, typer.Option(help="Resemblyzer's wheel, if pip cannot fetch it here.")
    ] = None,
    encoder: Annotated[Path | None, typer.Option(help="An ONNX encoder of your own.")] = None,
    front_end: Annotated[Path | None, typer.Option(help="Its front-end settings, as JSON.")] = None,
    background: Annotated[
        list[Path] | None, typer.Option(help="Many speakers' audio, to calibrate its thresholds on.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Get the default speaker encoder, or install your own. Running clients use it at once.

    It goes in the user's cache, or in the file that INKVEIL_VOICE_ENCODER names.
    """
    from inkveil.voice.encoder import encoder_path

    out = encoder_path()
    if encoder and front_end and not wheel:
        card = _install_own(encoder, front_end, background, out)
    elif encoder or front_end or background:
        raise typer.BadParameter(
            "an encoder of your own takes both --encoder and --front-end, and no --wheel"
        )
    else:
        card = _install_default(wheel, out)
    if as_json:
        print_json({**dict(card), "path": out})
        return
    threshold = f"{card.thresholds[0]:.3f}" if card.thresholds else "none, so each gallery needs its own"
    rows = [("Encoder", card.id), ("Dimensions", card.dimensions), ("Threshold", threshold), ("File", out)]
    print_table(["", ""], rows)


def _install_default(wheel: Path | None, out: Path) -> Card:
    from inkveil.voice.install import install_default
    from inkveil.voice.resemblyzer import REQUIREMENT, fetch_wheel

    if wheel is None:
        note(f"Fetching {REQUIREMENT} (16 MB, Apache-2.0) for its weights; it is not installed.")
    return install_default(wheel.read_bytes() if wheel else fetch_wheel(), out)


def _install_own(encoder: Path, settings: Path, background: list[Path] | None, out: Path) -> Card:
    import numpy as np

    from inkveil.errors import parse
    from inkveil.lab.voice.calibration import calibrate, read_voices
    from inkveil.voice.front_end import FrontEnd
    from inkveil.voice.install import install, read_model, tried

    model = read_model(encoder)
    front_end = parse(FrontEnd, settings.read_text("utf-8-sig", "replace"), "bad_file", str(settings))
    network, thresholds = tried(model, front_end)[0], None
    if background:
        thresholds = calibrate(np.array([network.embed(front_end, [v]) for v in read_voices(background)]))
    return install(model, front_end, thresholds, out)
