"""Fills the report's template. Everything that goes into it is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from inkveil.lab.defense import figures, paper
from inkveil.lab.defense.adaptive import RESTARTS
from inkveil.lab.defense.results import ROWS, AttackResult, Exhibit
from inkveil.lab.defense.trial import CURVE_SAMPLES, CW, Trial


def render(result: AttackResult, trial: Trial, bounded: list[Exhibit], include_seen: bool) -> str:
    """One page that loads nothing else. `bounded` holds the attacks at the result's ε."""
    subject, targets, default = trial.subject, trial.targets.numpy(), trial.default
    # Carlini-Wagner is pictured as the paper has it, however far it moves the ink.
    found = {(each.attack, each.row): each for each in (*trial.clean, *bounded, *trial.nearest)}
    confused = [
        (CW, "none"),
        (CW, "rse"),
        (CW, "tta"),
        ("PGD", "none"),
        ("None", default),
        ("Adaptive", default),
    ]
    pictured = [(name, "none") for name in ("None", "FGSM", "BIM", "PGD", CW)] + [("Adaptive", default)]
    shown = [found[key] for key in pictured]
    shown[0] = shown[0]._replace(attack="No attack")

    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["percent"] = lambda share: f"{100 * share:.1f}"
    environment.filters["number"] = lambda value: f"{value:.3g}"
    return environment.get_template("report.html").render(
        result=result,
        tables=result.tables,
        subject=subject,
        rows={row: ROWS[row] for row in trial.rows},
        left_out={view: view.capitalize() for view in result.tables.ablation[CW]},
        default=default,
        paper=paper.figures(subject.name) if subject.hardened else {},
        include_seen=include_seen,
        restarts=RESTARTS,
        curve_samples=min(CURVE_SAMPLES, result.samples),
        curve=figures.curve(result.tables.curve, result.epsilon),
        confusions={key: figures.confusion(found[key], targets, subject.labels) for key in confused},
        examples=figures.examples(
            subject.clean.numpy(), shown, targets, subject.labels, subject.input == "ink"
        ),
    )
