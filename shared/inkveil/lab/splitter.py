"""Trains the network that splits a string into characters, on strings put together from single ones."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from inkveil.errors import BadInput
from inkveil.files import write_whole
from inkveil.ink.datasets import read_dataset
from inkveil.ink.datasets.split import is_held_out, is_validation
from inkveil.ink.splitting import ROUNDS, WEIGHTS_FILE, Weights, affinities, gather, read_weights
from inkveil.ink.splitting_features import Layout
from inkveil.lab.corpus import SYMBOLS
from inkveil.lab.preparation import prepare
from inkveil.lab.progress import Progress
from inkveil.lab.splitter_strings import Composer, Style

EPOCHS = 80
TRIALS = {
    "natural size": Style(),
    "one height": Style(one_height=1),
    "narrow gaps": Style(gaps=(0.05, 0.15), one_height=0.5),
    "touching": Style(gaps=(-0.1, 0.05), one_height=0.5),
    "slanted": Style(slant=0.4, one_height=0.5),
    "late dots and bars": Style(late=1, one_height=0.5),
    "single characters": Style(lengths=(1, 1)),
}

_SEED = 0
_TRAINING = Style(gaps=(-0.1, 0.9), one_height=0.4, slant=0.45, late=0.3, rough=True)
_WIDTH = 48
_RATE = 8e-3
# An epoch is this many batches of strings, each put together afresh.
_BATCHES, _BATCH = 100, 128
_TRIAL_STRINGS = 4000


class Scorer(nn.ModuleDict):
    """`inkveil.ink.splitting.affinities`, with gradients."""

    def __init__(self, layout: Layout) -> None:
        inputs = {"stroke": layout.strokes.shape[1], "pair": layout.pairs.shape[1], "last": _WIDTH}
        inputs |= {f"{name}{step}": _WIDTH for step in range(ROUNDS) for name in ("first", "second", "keep")}
        inputs |= {f"hear{step}": 4 * _WIDTH for step in range(1, ROUNDS)}
        super().__init__({name: nn.Linear(size, _WIDTH) for name, size in inputs.items()})
        self["odds"] = nn.Linear(_WIDTH, 1)

    def forward(self, layout: Layout) -> Tensor:
        first, second, lines = map(torch.from_numpy, (layout.first, layout.second, layout.lines))
        strokes = self["stroke"](torch.from_numpy(layout.strokes)).relu()
        pairs = self["pair"](torch.from_numpy(layout.pairs))
        sizes = lines.bincount()[:, None]
        for step in range(ROUNDS):
            if step:
                ahead, behind = (
                    torch.zeros_like(strokes).index_add(0, end, pairs) for end in (first, second)
                )
                line = torch.zeros(len(sizes), _WIDTH).index_add(0, lines, strokes) / sizes
                heard = torch.hstack([strokes, ahead / 2, behind / 2, line.index_select(0, lines)])
                strokes = strokes + self[f"hear{step}"](heard).relu()
            ends = self[f"first{step}"](strokes).index_select(0, first)
            ends = ends + self[f"second{step}"](strokes).index_select(0, second)
            pairs = pairs + (self[f"keep{step}"](pairs) + ends).relu()
        odds: Tensor = self["odds"](self["last"](pairs).relu())[:, 0]
        return odds


def train_splitter(
    data: Sequence[Path], out: Path, epochs: int | None, progress: Progress
) -> dict[str, float]:
    """Write `out/splitter.npz`, and return the share of held-out characters split right in each of `TRIALS`."""
    epochs = prepare(out, epochs, EPOCHS)
    training, test = _composers(data)

    torch.manual_seed(_SEED)
    rng = np.random.default_rng(_SEED)
    scorer = Scorer(_batch(training, rng)[0])
    for epoch in _fit(scorer, training, epochs, rng):
        progress("splitter", epoch, epochs)
    _save(scorer, out / WEIGHTS_FILE)
    weights = read_weights(out / WEIGHTS_FILE)
    return {name: _share_right(test, style, weights) for name, style in TRIALS.items()}


def _composers(data: Sequence[Path]) -> tuple[Composer, Composer]:
    """One of the training writers, and one of the test writers."""
    training, test, symbols = [], [], set(SYMBOLS)
    for sample in (sample for path in data for sample in read_dataset(path)):
        if sample.strokes and sample.writer and sample.label in symbols:
            if is_held_out(sample.writer):
                test.append(sample)
            elif not is_validation(sample.writer):
                training.append(sample)
    if not training and not test:
        raise BadInput("no_training_data", "the data has no strokes labelled 0-9, A-Z or a-z")
    if not training or not test:
        cause = f"none of the writers falls in the {'test' if training else 'training'} split"
        raise BadInput("too_few_writers", f"{cause}; add data by more writers")
    return Composer(training), Composer(test)


def _batch(composer: Composer, rng: np.random.Generator) -> tuple[Layout, Tensor]:
    """Fresh strings, and whether each of their pairs is of one character."""
    strings = composer.compose(_BATCH, _TRAINING, rng)
    layout = Layout.of(strings.strokes, strings.counts)
    owners = strings.owners[layout.order]
    return layout, torch.from_numpy(owners[layout.first] == owners[layout.second]).float()


def _fit(scorer: Scorer, composer: Composer, epochs: int, rng: np.random.Generator) -> Iterator[int]:
    matrices = [weight for weight in scorer.parameters() if weight.shape[0] > 1 and weight.ndim == 2]
    others = [weight for weight in scorer.parameters() if weight.shape[0] == 1 or weight.ndim == 1]
    optimizers = [
        torch.optim.Muon(matrices, _RATE, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, _RATE, weight_decay=0, fused=True),
    ]
    steps = epochs * _BATCHES
    for step in range(1, steps + 1):
        layout, together = _batch(composer, rng)
        scorer.zero_grad()
        torch.autograd.backward(nn.functional.binary_cross_entropy_with_logits(scorer(layout), together))
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = _RATE * min(step / 30, 1 - (step - 1) / steps)
            optimizer.step()
        if step % _BATCHES == 0:
            yield step // _BATCHES


def _save(scorer: Scorer, path: Path) -> None:
    content = io.BytesIO()
    weights = {name: weight.half().numpy() for name, weight in scorer.state_dict().items()}
    np.savez(content, allow_pickle=False, **weights)
    write_whole(path, content.getvalue(), 0o644)


def _share_right(composer: Composer, style: Style, weights: Weights) -> float:
    """Of the characters, those that get all of their own strokes and no others."""
    strings = composer.compose(_TRIAL_STRINGS, style, np.random.default_rng(_SEED))
    layout = Layout.of(strings.strokes, strings.counts)
    owners, sizes = strings.owners.tolist(), np.bincount(strings.owners).tolist()
    found = ([owners[stroke] for stroke in group] for group in gather(layout, affinities(layout, weights)))
    return sum(group == [group[0]] * sizes[group[0]] for group in found) / len(sizes)
