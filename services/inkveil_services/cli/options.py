"""The options that several commands take, and how their values are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

if TYPE_CHECKING:
    from inkveil.sdk.gallery import Gallery
    from inkveil.wire.cluster import Scope

DEFAULT_FOLDER = Path(".inkveil")
WRITER_ENCODER = "writers"
VOICE = "voice"

Folder = Annotated[Path, typer.Option("--dir", envvar="INKVEIL_DIR", help="The cluster's folder.")]
Data = Annotated[list[Path], typer.Option(help="A data set; give it again for more.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]
RemoveGravity = Annotated[
    bool, typer.Option("--remove-gravity", help="Motion: leave out each window's mean acceleration.")
]
IdentityFile = Annotated[
    Path | None, typer.Option("--identity", help="A file from `inkveil keys add` to act as.")
]
Role = Annotated[str, typer.Argument(help="client, owner, gateway, dealer or compute-N.")]
Port = Annotated[
    int, typer.Option(min=1, max=65534, help="The client service's port; the gateway takes the next.")
]
Parties = Annotated[
    int | None,
    typer.Option(
        help="Compute servers: 2 to 8, but replicated has 3 and malicious 4.", show_default="the fewest"
    ),
]


@contextmanager
def open_gallery(folder: Path, identity: Path | None, name: str) -> Iterator[Gallery]:
    from inkveil.sdk.client import Client

    with Client.open(folder, identity) as client:
        yield client.gallery(name)


def checked_scopes(given: list[str]) -> list[Scope]:
    from inkveil.wire.cluster import SCOPES

    if not set(given) <= set(SCOPES):
        raise typer.BadParameter(f"the scopes are {', '.join(SCOPES)}", param_hint="--scope")
    return cast("list[Scope]", given)


def channel_names(given: str | None) -> list[str] | str | None:
    """One word is a pen."""
    return [name.strip() for name in given.split(",") if name.strip()] if given and "," in given else given


def is_model_path(given: str) -> bool:
    """As opposed to a model's name."""
    return given.lower().endswith(".onnx") or Path(given).name != given
