"""`inkveil demo`."""

from typing import TYPE_CHECKING, NamedTuple

import typer

from inkveil_services.cli.cluster import stop_on_signals
from inkveil_services.cli.options import AsJson
from inkveil_services.cli.output import describe_candidates, describe_cost, note, print_json, print_table

if TYPE_CHECKING:
    from inkveil.sdk.client import Client
    from inkveil.wire.messages import Cost

app = typer.Typer()


class Shown(NamedTuple):
    asked: str
    answer: str
    cost: Cost | None


def _recognition(client: Client) -> list[Shown]:
    from inkveil.ink.glyphs import glyph

    shown = []
    for model, character in {"digits": "7", "upper": "A", "lower": "h", "alnum": "4"}.items():
        answer = client.recognize(model, [glyph(character)], 2)
        shown.append(Shown(f"{model}: {character}", describe_candidates(answer.results[0]), answer.cost))
    batch = client.recognize("digits", [glyph(digit) for digit in "0123456789"], 0)
    return [*shown, Shown("digits: 0 to 9", "".join(result.label for result in batch.results), batch.cost)]


def _writers(client: Client) -> list[Shown]:
    from inkveil.biometrics.made_up import writing

    gallery, shown = client.gallery("demo"), []
    gallery.create()
    for writer in range(3):
        enrolled = gallery.enroll(f"writer-{writer}", writing(writer, 30))
        shown.append(Shown(f"enrol writer-{writer}", enrolled.status, enrolled.cost))
    for writer, who in ((1, "writer-1"), (3, "a stranger")):
        probe = writing(writer, 10, seed=1)
        named, verified = gallery.identify(probe), gallery.verify("writer-1", probe)
        shown.append(Shown(f"identify {who}", named.subject or named.decision, named.cost))
        shown.append(Shown(f"is {who} writer-1?", verified.decision, verified.cost))
    return shown


def _training(client: Client) -> list[Shown]:
    from inkveil.biometrics.made_up_motion import letters

    gallery = client.gallery("pens")
    gallery.create("motion")
    costs = [gallery.enroll(f"writer-{writer}", letters(writer, 12)).cost for writer in range(3)]
    trained, named = client.wait(gallery.train(epochs=20)), gallery.identify(letters(1, 1, seed=1))
    return [
        Shown("enrol 3 writers", "12 letters each", sum(costs[1:], costs[0])),
        Shown("train for 20 epochs", trained.state, trained.cost),
        Shown("identify writer-1", named.subject or named.decision, named.cost),
    ]


def _speakers(client: Client) -> list[Shown]:
    from inkveil.errors import InkveilError
    from inkveil.voice.audio import Recording
    from inkveil.voice.made_up import babble

    gallery = client.gallery("voices")
    try:
        gallery.create("voice")
    except InkveilError as error:
        note(f"Voice is left out: {error.detail}")
        return []
    enrolled = gallery.enroll("speaker-1", [Recording("enrolment", babble(1, 18))])
    shown = [Shown("enrol speaker-1", enrolled.status, enrolled.cost)]
    for who, wave in (
        ("speaker-1", babble(1, 8, 1)),
        ("a stranger", babble(0, 8)),
        ("silence", 0 * babble(0, 3)),
    ):
        verified = gallery.verify("speaker-1", [Recording(who, wave)])
        shown.append(Shown(f"is {who} speaker-1?", verified.decision, verified.cost if wave.any() else None))
    return shown


def _defences(client: Client) -> list[Shown]:
    from inkveil.ink.glyphs import glyph

    (plain,), private = (
        client.classify("digits", [glyph("5")], 2).results,
        client.recognize("digits", [glyph("5")], 2, defense="tta"),
    )
    return [
        Shown("5, in plaintext", describe_candidates(plain), None),
        Shown("5, in private", describe_candidates(private.results[0]), private.cost),
    ]


FEATURES = {
    "Private recognition: no server sees the strokes, the answer or the weights.": _recognition,
    "Private identification of made-up writers: no server sees a template or a score.": _writers,
    "Private training on made-up sensor pens: nobody ever sees the model.": _training,
    "Private verification of made-up speakers: no server hears a voice.": _speakers,
    "Test-time augmentation, against adversarial ink.": _defences,
}


@app.command(epilog="Example: inkveil demo --json")
def demo(as_json: AsJson = False) -> None:
    """Start a cluster, show each feature with its cost, and stop."""
    from inkveil.sdk.client import Client
    from inkveil_services.launch.supervisor import temporary_cluster

    stop_on_signals()
    note("Starting a client, an owner, a gateway, two compute servers and a dealer, each a process.")
    with temporary_cluster() as cluster, Client.open(cluster.folder) as client:
        sections = {title: shown for title, show in FEATURES.items() if (shown := show(client))}
    if as_json:
        print_json(
            {
                "features": [
                    {"title": title, "steps": [s._asdict() for s in shown]}
                    for title, shown in sections.items()
                ]
            }
        )
        return
    for title, shown in sections.items():
        typer.echo(f"\n{title}\n")
        print_table(
            ["Asked", "Answer", "Cost"],
            [(s.asked, s.answer, describe_cost(s.cost) if s.cost else "") for s in shown],
        )
    typer.echo("\nRun `inkveil up` to keep a cluster running.")
