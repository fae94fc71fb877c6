"""`inkveil demo`."""

from typing import Any

import typer

from inkveil_services.cli.cluster import stop_on_signals
from inkveil_services.cli.output import AsJson, describe_cost, note, print_json, print_table

app = typer.Typer()

WRITTEN = {"digits": "7", "upper": "A", "lower": "h", "alnum": "4"}


@app.command()
def demo(as_json: AsJson = False) -> None:
    """Start a cluster, show each feature with its cost, and stop."""
    from inkveil.ink.glyphs import glyph

    from inkveil.ink.features import ink_features
    from inkveil.mpc.randomness import split
    from inkveil.mpc.ring import encode
    from inkveil.sdk.client import Client
    from inkveil_services.launch.supervisor import temporary_cluster

    stop_on_signals()
    note("Starting a client, an owner, a gateway, two compute servers and a dealer, each a process.")
    with temporary_cluster() as cluster, Client.open(cluster.folder) as client:
        answers = {name: client.recognize(name, [glyph(character)], 3) for name, character in WRITTEN.items()}
        batch = client.recognize("digits", [glyph(digit) for digit in "0123456789"], 0)
    if as_json:
        shown: dict[str, Any] = {
            "recognize": [{"written": WRITTEN[n], **dict(a)} for n, a in answers.items()]
        }
        print_json({**shown, "batch": batch})
        return
    typer.echo("\nPrivate recognition: no server sees the strokes, the answer or the weights.\n")
    rows = [
        (
            name,
            WRITTEN[name],
            "  ".join(f"{c.label} {c.confidence:.1%}" for c in a.results[0].candidates),
            describe_cost(a.cost),
        )
        for name, a in answers.items()
    ]
    rows.append(
        ("digits", "0123456789", "".join(result.label for result in batch.results), describe_cost(batch.cost))
    )
    print_table(["Model", "Written", "Read", "Cost"], rows)
    typer.echo("\nThe first features of that 7, and shares of them like those that the servers get:\n")
    features = ink_features(glyph("7").strokes or []).ravel()[:3]
    shares = [(f"compute-{index}", *share) for index, share in enumerate(split(encode(features), 2))]
    print_table([""] * 4, [("client", *(f"{value:.4f}" for value in features)), *shares])
    typer.echo("\nRun `inkveil up` to keep a cluster running.")
