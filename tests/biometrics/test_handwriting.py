from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import numpy as np
import pytest

from inkveil.biometrics.handwriting import DIMENSIONS, Channels, channels_of, embed, encoder_version
from inkveil.biometrics.made_up import writing
from inkveil.biometrics.reading import CHANNEL_SETS
from inkveil.biometrics.thresholds import GALLERY_SIZES, default_thresholds, trained_writers
from inkveil.bundled.training_writers import writer_mark
from inkveil.errors import BadInput
from inkveil.ink.sample import Sample, Stroke
from inkveil.names import check_name
from tests.biometrics.ink import altered, polyline, side_by_side

TEN = writing(1, 10)


def cosine(one: list[Sample], other: list[Sample], channels: Channels = "xytp") -> float:
    return float(embed(one, channels).vector @ embed(other, channels).vector)


@pytest.mark.parametrize("channels", CHANNEL_SETS)
def test_embedding_is_a_unit_vector(channels):
    vector, amount = embed(TEN, channels)
    assert (vector.shape, vector.dtype, amount) == ((DIMENSIONS,), np.float64, 10)
    assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_made_up_writers_are_told_apart_at_the_default_thresholds(seed):
    thresholds = default_thresholds()["xytp"]
    templates = [embed(writing(writer, 30), "xytp").vector for writer in range(4)]
    probes = [embed(writing(writer, 10, seed), "xytp").vector for writer in range(4)]
    scores = np.array(probes) @ np.array(templates).T
    assert scores.diagonal().min() > thresholds[GALLERY_SIZES.index(5)]
    assert max(scores[pair] for pair in permutations(range(4), 2)) < thresholds[0]


@pytest.mark.parametrize("part", [1, 10])
def test_enrolling_in_parts_gives_the_same_template(part):
    samples = writing(2, 30)
    parts = [embed(samples[start : start + part], "xytp") for start in range(0, 30, part)]
    total = sum(amount * vector for vector, amount in parts)
    assert total / np.linalg.norm(total) @ embed(samples, "xytp").vector > 0.999


@pytest.mark.parametrize("channels", CHANNEL_SETS)
@pytest.mark.parametrize(
    "change",
    [
        {"x": lambda x: x + 5000, "y": lambda y: y - 300},
        {"x": lambda x: x * 1e-7, "y": lambda y: y * 1e-7},
        {"x": lambda x: x * 1e300, "y": lambda y: y * 1e300},
        {"t": lambda t: t + 1.7e12},
        {"p": lambda p: p * 1023},
        {"p": lambda p: p * 0.4},
    ],
)
def test_place_units_and_time_origin_do_not_matter(change, channels):
    assert cosine(TEN, altered(TEN, **change), channels) > 0.9999


def doubled(values):
    return np.interp(np.arange(2 * len(values) - 1) / 2, np.arange(len(values)), values)


@pytest.mark.parametrize(
    "change",
    [
        dict.fromkeys("xytp", doubled),
        dict.fromkeys("xytp", lambda values: np.append(values[:-1:2], values[-1])),
        dict.fromkeys("xy", np.round),
        {"t": lambda t: t + np.sin(t)},
        {"p": lambda p: np.round(p * 255)},
    ],
)
def test_the_device_barely_matters(change):
    assert cosine(TEN, altered(TEN, **change)) > 0.96


def test_a_line_embeds_as_its_characters_do():
    line = [side_by_side(TEN)]
    assert embed(line, "xytp").amount == 10
    assert cosine(line, TEN) > 0.99


def test_copies_count_once_even_when_moved():
    copies = TEN + TEN[:3] + altered(TEN[:2], x=lambda x: x + 64)
    assert embed(copies, "xytp").amount == 10
    assert cosine(copies, TEN) == pytest.approx(1)


@pytest.mark.parametrize("samples", [[], [polyline([(3, 4)])], [polyline([(3, 4)] * 9)]])
def test_no_ink_gives_zeros(samples):
    vector, amount = embed(samples, "xytp")
    assert (amount, vector.tolist(), channels_of(samples)) == (0, [0] * DIMENSIONS, "xy")


@pytest.mark.parametrize(
    ("change", "channels"),
    [
        ({}, "xytp"),
        ({"p": None}, "xyt"),
        ({"t": None}, "xyp"),
        ({"t": None, "p": None}, "xy"),
        ({"p": lambda p: 0 * p + 0.5}, "xyt"),
        ({"p": lambda p: np.append(0 * p[1:] + 0.5, 0)}, "xyt"),
        ({"p": lambda p: 0 * p}, "xyt"),
        ({"t": lambda t: 0 * t}, "xyp"),
        ({"t": lambda t: 0 * t + t[0]}, "xyp"),
        ({"t": lambda t: -t}, "xyp"),
        ({"t": lambda t: t / 1000}, "xyp"),
    ],
)
def test_only_channels_that_every_sample_really_has_are_used(change, channels):
    samples = TEN[:9] + altered(TEN[9:], **change)
    assert channels_of(samples) == channels
    assert embed(samples, "xytp").vector == pytest.approx(embed(TEN, channels).vector, abs=1e-6)


@pytest.mark.parametrize("restarts", [False, True])
def test_timestamps_counted_from_the_order_of_the_points_are_no_time(restarts):
    samples = writing(0, 30)
    assert channels_of(samples) == "xytp"
    for sample in samples:
        start = 0
        for stroke in sample.strokes:
            stroke.t = [10.0 * (start + index) for index in range(len(stroke.x))]
            start += 0 if restarts else len(stroke.x)
    assert channels_of(samples) == "xyp"


def test_a_dot_takes_no_channel_away():
    assert channels_of([*TEN, polyline([(1, 1)])]) == "xytp"


@pytest.mark.parametrize("channels", ["xy", "xyt", "xyp"])
def test_a_probe_with_fewer_channels_ranks_its_writer_first_and_passes_as_no_other(channels):
    templates = np.array([embed(writing(writer, 30), "xytp").vector for writer in range(4)])
    scores = templates @ embed(writing(0, 10, seed=1), channels).vector
    assert scores.argmax() == 0
    assert scores[1:].max() < default_thresholds()["xytp"][0]


@pytest.mark.parametrize("seed", range(20))
def test_wild_ink_gives_a_finite_unit_vector(seed):
    rng = np.random.default_rng(seed)
    values = [0, 1, -1, 5e-324, 1e-300, 1e-12, 30, 1e9, 1.7e308, -1.7e308]
    strokes = [
        Stroke(**{name: (rng.choice(values, size) * rng.random(size)).tolist() for name in "xytp"})
        for size in rng.integers(2, 30, rng.integers(1, 60))
    ]
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        vector, _ = embed([Sample(strokes=strokes)], "xytp")
    assert np.linalg.norm(vector) == pytest.approx(1)


def test_threads_get_the_same_answer():
    with ThreadPoolExecutor(4) as pool:
        vectors = list(pool.map(lambda _: embed(TEN, "xytp").vector.tolist(), range(8)))
    assert vectors == [embed(TEN, "xytp").vector.tolist()] * 8


def test_bad_input_is_named():
    with pytest.raises(BadInput, match="strokes"):
        embed([Sample(vector=[1.0])], "xy")
    with pytest.raises(BadInput, match="channels"):
        embed(TEN, "xyz")


def test_thresholds_rise_and_stay_below_one():
    assert set(default_thresholds()) == set(CHANNEL_SETS)
    for thresholds in default_thresholds().values():
        assert len(thresholds) == len(GALLERY_SIZES)
        assert (np.diff([0.3, *thresholds, 1]) > 0).all()


def test_version_and_training_writers_are_recorded():
    check_name(encoder_version(), "version")
    assert sum(writer_mark(f"digilets/{number:03}") in trained_writers() for number in range(200)) == 71
