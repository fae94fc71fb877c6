"""Training and inference on shares, against torch and against hostile values."""

import numpy as np
import pytest
import torch

from inkveil.lab import twin
from inkveil.mpc.additive.party import Dealer
from inkveil.mpc.additive.protocol import Additive
from inkveil.mpc.learning import catalog, inference, layers, training
from inkveil.mpc.learning.bounds import GRADIENT_FRACTION, WEIGHT_FRACTION, WEIGHT_NORM
from inkveil.mpc.learning.network import Convolution, Dropout, Flatten, Linear, MaxPool, Network, Relu
from inkveil.mpc.learning.training import Training
from inkveil.mpc.plain import Plain, finish
from inkveil.mpc.randomness import Stream
from inkveil.mpc.ring import decode, encode
from inkveil.mpc.steps import Finished, advance
from tests.support.noise import looks_uniform
from tests.support.openings import record_openings
from tests.support.parties import RUNNERS, additive, run_plain

SEED = b"seed"
SMALL = catalog.writer_cnn(12, 6, dropout=0.25)
NETWORKS = {
    "default": (SMALL, 5),
    "logistic": (catalog.logistic_regression((1, 9, 8)), 1),
    "a": (catalog.network_a((1, 9, 8)), 1),
    "b": (catalog.network_b((1, 21, 18)), 2),
    "strided": (
        Network(
            input_shape=(3, 41),
            input_range=4,
            layers=(
                Dropout(rate=0.1),
                Convolution(filters=5, kernel=(4,), padding=(2,)),
                MaxPool(size=(3,)),
                Dropout(rate=0.3),
                Convolution(filters=19, kernel=(3,), stride=(2,), padding=(1,)),
                Relu(),
                Flatten(),
            ),
        ),
        3,
    ),
    "deep": (Network(input_shape=(7,), input_range=256, layers=6 * (Linear(size=20), Relu())), 3),
}


def plan_for(name, **settings):
    network, classes = NETWORKS[name]
    return Training(**{"network": network, "classes": classes, "steps": 4, "batch_size": 6} | settings)


def data(rng, plan, count):
    windows = decode(encode(rng.normal(size=(count, plan.network.input_size)).clip(-4, 4)))
    return windows, rng.integers(0, max(2, plan.classes), count)


def one_step(plan, labels, part="state"):
    def computation(p, state, batch):
        return getattr((yield from plan.step(p, state, batch, labels, 0, SEED, part == "summary")), part)

    return computation


def all_steps(plan, labels):
    def computation(p, state, windows):
        for number in range(plan.steps):
            rows = plan.batch_rows(len(labels), number, SEED)
            state, _ = yield from plan.step(p, state, windows[rows], labels[rows], number, SEED)
        return state

    return computation


def matrices(plan, flat):
    return [m.parts[0] for m in layers.matrices(Plain().from_share(flat), plan.network.blocks(plan.classes))]


def distance(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def check_gradients(run, rng, plan):
    """From rest, the velocity after one step is the gradient."""
    (windows, labels), state = data(rng, plan, plan.batch_size), plan.initial_state(SEED)
    outcome = run(one_step(plan, labels), state, encode(windows))
    model = twin.Twin(plan.network, plan.classes, state)
    model.loss(windows, labels, plan.dropout_masks(0, SEED, range(plan.batch_size))).backward()
    for found, expected in zip(
        matrices(plan, outcome.value[plan.weight_count :]), model.matrices, strict=True
    ):
        assert distance(decode(found, GRADIENT_FRACTION), expected.grad.numpy()) < 0.01
    return outcome


def test_gradients_are_torchs_on_every_protocol(run, rng):
    check_gradients(run, rng, plan_for("default", batch_size=4, rate=0.001))


@pytest.mark.parametrize("name", NETWORKS)
def test_gradients_are_torchs_for_every_kind_of_layer(rng, name):
    check_gradients(run_plain, rng, plan_for(name, batch_size=8, rate=0.001))


def test_the_reference_step_is_accurate_and_within_its_traffic(rng):
    plan = Training(network=catalog.writer_cnn(200, 10), classes=55, steps=1, batch_size=128)
    check_gradients(run_plain, rng, plan)
    windows, labels = data(rng, plan, 128)
    outcome = additive(2)(one_step(plan, labels), plan.initial_state(SEED), encode(windows))
    assert outcome.words * 8 < 107e6 and outcome.rounds <= 102


def test_cutting_a_batch_and_an_update_into_pieces_changes_nothing(rng, monkeypatch):
    plan = plan_for("strided", optimizer="adam")
    windows, labels = data(rng, plan, 6)
    arguments = plan.initial_state(SEED), encode(windows)
    whole = [run_plain(one_step(plan, labels, part), *arguments).value for part in ("state", "summary")]
    rounds = additive(2)(one_step(plan, labels), *arguments).rounds
    monkeypatch.setattr(layers, "PASS_EFFORT", 2500)
    monkeypatch.setattr(training, "_WEIGHTS_AT_ONCE", 200)
    for part, expected in zip(("state", "summary"), whole, strict=True):
        assert np.array_equal(run_plain(one_step(plan, labels, part), *arguments).value, expected)
    assert additive(2)(one_step(plan, labels), *arguments).rounds > 3 * rounds


@pytest.mark.parametrize("name", ["default", "logistic"])
@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_training_on_shares_follows_its_twin(rng, name, optimizer):
    plan = plan_for(name, optimizer=optimizer, steps=8, rate=0.003)
    (windows, labels), start = data(rng, plan, 20), plan.initial_state(SEED)
    state = additive(2)(all_steps(plan, labels), start, encode(windows)).value
    expected = np.concatenate(
        [m.detach().numpy().ravel() for m in twin.train(plan, windows, labels, SEED).matrices]
    )
    found, start = (decode(flat[: plan.weight_count], WEIGHT_FRACTION) for flat in (state, start))
    # One ReLU that rounding tips over moves a small batch's gradient by several per cent.
    assert distance(found - start, expected - start) < 0.1


@pytest.mark.parametrize("name", ["default", "logistic"])
def test_the_summary_is_the_loss_and_the_right_answers(rng, name):
    plan = plan_for(name, batch_size=40)
    (windows, labels), state = data(rng, plan, 40), plan.initial_state(SEED)
    loss, right = decode(additive(2)(one_step(plan, labels, "summary"), state, encode(windows)).value)
    model, masks = twin.Twin(plan.network, plan.classes, state), plan.dropout_masks(0, SEED, range(40))
    scores = model(torch.tensor(windows).float(), masks).detach().numpy()
    assert loss == pytest.approx(40 * model.loss(windows, labels, masks).item(), abs=0.01)
    assert right == ((scores.argmax(1) if plan.classes > 1 else scores[:, 0] > 0) == labels).sum()


def extreme_weights(rng, plan, aligned):
    """Every unit at the largest norm that training can leave. Aligned ones amplify the most."""
    pieces = [
        np.ones(m.shape) if aligned else rng.normal(size=m.shape)
        for m in matrices(plan, plan.initial_state(SEED))
    ]
    pieces[-1][:, ::2] *= -1
    flat = np.concatenate([(m * 7.99 / np.linalg.norm(m, axis=0)).ravel() for m in pieces])
    return np.pad(encode(flat, WEIGHT_FRACTION), (0, plan.state_size - plan.weight_count))


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(
    "settings",
    [
        {"rate": 100, "momentum": 0.99},
        {"rate": 1e-6, "momentum": 0.99, "batch_size": 33},
        {"optimizer": "adam", "rate": 100, "momentum": 0},
        {"optimizer": "adam", "rate": 0.3, "momentum": 0.99, "batch_size": 1},
    ],
    ids=["huge-sgd", "tiny-sgd", "huge-adam", "slow-adam"],
)
@pytest.mark.parametrize("aligned", [True, False])
def test_no_promise_breaks_whatever_the_weights_the_input_and_the_rate(rng, name, settings, aligned):
    """`Plain` raises if one does."""
    plan = plan_for(name, schedule="constant", **settings)
    state, shape = extreme_weights(rng, plan, aligned), (plan.batch_size, plan.network.input_size)
    for number, signs in enumerate(
        [np.ones(shape), rng.choice([-1, 1], shape), np.zeros(shape), -np.ones(shape)]
    ):
        batch, labels = (
            signs.astype(np.int64) * plan.network.input_limit,
            np.full(plan.batch_size, plan.classes == 1),
        )
        model = finish(inference.load(Plain(), plan.network, plan.classes, state[: plan.weight_count]))
        finish(inference.evidence(Plain(), model, batch))
        state, _ = finish(plan.step(Plain(), state, batch, labels.astype(np.int64), number, SEED, True))
        norms = [np.linalg.norm(decode(m, WEIGHT_FRACTION), axis=0).max() for m in matrices(plan, state)]
        assert max(norms) <= WEIGHT_NORM


def test_the_dealer_rehearses_a_step_from_the_plan_alone(rng):
    def corrections(step):
        dealer, sizes = Dealer([Stream(b"0"), Stream(b"1")]), []
        rehearsal, arrived = step(Additive(dealer)), None
        while not isinstance(advance(rehearsal, arrived), Finished):
            sizes, arrived = [*sizes, *dealer.collect()], []
        return np.concatenate([*sizes, *dealer.collect()])

    plan = plan_for("default", optimizer="adam")
    zeros = np.zeros(plan.state_size, np.int64), np.zeros((6, 72), np.int64)
    real = corrections(lambda p: plan.step(p, *zeros, data(rng, plan, 6)[1], 3, SEED, True))
    assert np.array_equal(corrections(lambda p: plan.rehearse(p, True)), real)


def test_a_step_opens_only_what_is_uniform(monkeypatch):
    opened = record_openings(monkeypatch)
    plan = plan_for("default", batch_size=64)
    outcome = additive(2)(
        one_step(plan, np.zeros(64, np.int64)), np.zeros(plan.state_size), np.zeros((64, 72))
    )
    large = [(value, width) for value, width in opened if value.size >= 256]
    assert len(large) > 40 and all(looks_uniform(value, width) for value, width in large)
    words = np.concatenate([value.ravel() for value, width in opened if width == 64])
    assert len(np.unique(words)) == len(words) and looks_uniform(outcome.shares[0])


@pytest.mark.parametrize("labels", [[0] * 5, [0] * 5 + [5], [-1] * 6])
def test_a_step_refuses_labels_that_do_not_fit(labels):
    plan = plan_for("default")
    with pytest.raises(ValueError, match="label"):
        run_plain(one_step(plan, np.array(labels)), plan.initial_state(SEED), np.zeros((6, 72)))


def answering(plan, question, *arguments):
    def computation(p, weights, windows):
        finished = yield from inference.finish(p, plan.network, plan.classes, weights, weights[:1], 1)
        model = yield from inference.load(p, plan.network, plan.classes, finished[:-1])
        return (yield from question(p, model, windows, *arguments))

    return computation


def probe(rng, plan):
    windows, weights = data(rng, plan, 3)[0], plan.initial_state(SEED)[: plan.weight_count] * 3
    return weights, encode(windows), twin.Twin(plan.network, plan.classes, weights).scores(windows)


def test_identification_names_the_best_class(run, rng):
    plan = plan_for("default")
    (weights, windows, scores), names = probe(rng, plan), rng.integers(-(1 << 63), 1 << 63, (5, 3))
    found = run(answering(plan, inference.identify, names), weights, windows).value
    assert np.array_equal(found, names[scores.sum(0).argmax()])


@pytest.mark.parametrize("name", ["logistic", "a", "strided"])
def test_verification_holds_the_mean_score_against_the_threshold(rng, name):
    plan = plan_for(name, classes=1)
    weights, windows, scores = probe(rng, plan)
    for offset, expected in [(-1e-3, 1), (1e-3, 0), (-np.inf, 1), (np.inf, 0)]:
        question = answering(plan, inference.verify, scores.mean() + offset)
        assert additive(2)(question, weights, windows).value.tolist() == [expected]


@pytest.mark.parametrize("runner", [name for name in RUNNERS if name != "plain"])
@pytest.mark.parametrize("lie", [SMALL.input_limit + 1, -(1 << 63)])
def test_a_window_out_of_range_gets_nothing_and_is_not_admitted(rng, runner, lie):
    run, plan, binary = RUNNERS[runner], plan_for("default"), plan_for("logistic")
    (weights, windows, _), names = probe(rng, plan), np.ones((5, 2), np.int64)

    def admitted(p, windows):
        return p.to_share(p.constant(np.array([(yield from inference.admit(p, SMALL, windows))], np.int64)))

    windows[2, -1] = -SMALL.input_limit
    assert run(admitted, windows).value.tolist() == [1]
    windows[2, -1] = lie
    assert run(admitted, windows).value.tolist() == [0]
    assert not run(answering(plan, inference.identify, names), weights, windows).value.any()
    assert not run(answering(binary, inference.verify, -np.inf), probe(rng, binary)[0], windows).value.any()


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize(("rate", "batch_size"), [(1e-6, 1), (1e-6, 16), (0.01, 16)])
def test_the_widest_settings_never_read_the_top_bit_of_a_product(optimizer, rate, batch_size):
    """The dealer would refuse."""
    network = catalog.writer_cnn(20, 10).model_copy(update={"input_range": 256})
    settings = {"optimizer": optimizer, "rate": rate, "batch_size": batch_size, "momentum": 0.99}
    plan = Training(network=network, classes=3, steps=1, **settings)
    step = one_step(plan, np.zeros(batch_size, np.int64))
    arguments = plan.initial_state(SEED), np.full((batch_size, 200), network.input_limit)
    private, plain = (run(step, *arguments).value[: plan.weight_count] for run in (additive(2), run_plain))
    assert np.abs(private - plain).max() <= 2 * rate * 2**22 + 2
