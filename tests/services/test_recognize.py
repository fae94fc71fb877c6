"""`/v1` on the client service."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx.helper import make_node

from inkveil import bundled
from inkveil.ink.features import ink_features
from inkveil.ink.glyphs import glyph
from inkveil.sdk.model_file import load_model
from inkveil.sdk.plaintext import Plaintext
from tests.support.networks import model_of


def ink(character, scale=1.0, shift=0.0, repeat=1):
    strokes = glyph(character).strokes
    return {
        "strokes": [
            {a: (np.repeat(getattr(s, a), repeat) * scale + shift).tolist() for a in "xy"} for s in strokes
        ]
    }


def recognize(services, model, samples, **options):
    return services.http.post("/v1/recognize", json={"model": model, "samples": samples, **options})


@pytest.mark.parametrize(
    ("model", "text"), [("digits", "0123456789"), ("upper", "A"), ("lower", "h"), ("alnum", "4A")]
)
def test_bundled_models_give_the_plaintext_candidates(services, model, text):
    answer = recognize(services, model, [ink(character) for character in text]).json()
    assert "".join(result["label"] for result in answer["results"]) == text
    features = np.array([ink_features(glyph(character).strokes) for character in text])
    (scores,) = Plaintext(load_model(bundled.model_path(model))).run(features)
    labels = services.client.model(model).labels
    for result, row in zip(answer["results"], np.exp(scores), strict=True):
        assert [c["label"] for c in result["candidates"]] == [labels[i] for i in np.argsort(-row)[:5]]
        np.testing.assert_allclose(
            [c["confidence"] for c in result["candidates"]], -np.sort(-row)[:5] / row.sum(), atol=1e-3
        )
    assert set(answer["cost"]) == {"rounds", "bytes", "ms"} and min(answer["cost"].values()) > 0


def test_position_scale_and_repeated_points_change_nothing(services):
    variants = [ink("5"), ink("5", 1e4, -3e7), ink("5", 1e-3, 2), ink("5", repeat=3)]
    results = recognize(services, "digits", variants, alternatives=1).json()["results"]
    assert [len(result["candidates"]) for result in results] == [1] * 4
    assert {result["label"] for result in results} == {"5"}
    assert np.ptp([result["candidates"][0]["confidence"] for result in results]) < 1e-3


def test_a_dot_and_straight_strokes_are_valid(services):
    strokes = [{"x": [3], "y": [4]}, {"x": [0, 0], "y": [0, 9]}, {"x": [0, 9], "y": [1, 1]}]
    results = recognize(services, "digits", [{"strokes": [stroke]} for stroke in strokes]).json()["results"]
    assert len(results) == 3 and results[1]["label"] == "1"


def test_32_concurrent_requests_each_get_their_own_answer(services, small, rng):
    inputs = rng.uniform(-2, 2, (32, 1, 12))

    def ask(index):
        tensor = {"name": "x", "shape": [1, 12], "datatype": "FP64", "data": inputs[index].tolist()}
        scores = services.http.post("/v2/models/small/infer", json={"inputs": [tensor]}).json()["outputs"][0][
            "data"
        ]
        return scores, recognize(services, "digits", [ink(str(index % 10))]).json()["results"][0]["label"]

    with ThreadPoolExecutor(32) as pool:
        scores, labels = zip(*pool.map(ask, range(32)), strict=True)
    np.testing.assert_allclose(scores, small(inputs[:, 0]), atol=1e-3)
    assert labels == tuple(str(index % 10) for index in range(32))


def test_a_batch_of_several_passes_keeps_its_order(services):
    one = recognize(services, "digits", [ink("1")]).json()["cost"]
    text = "".join(str(i * i % 97 % 10) for i in range(500))
    answer = recognize(services, "digits", [ink(character) for character in text], alternatives=0).json()
    assert "".join(result["label"] for result in answer["results"]) == text
    assert answer["cost"]["rounds"] > one["rounds"]


@pytest.mark.parametrize(("reveal", "candidates"), [("label", 0), ("top-k", 5), ("scores", 6)])
def test_a_model_shows_what_its_owner_reveals(services, small, rng, reveal, candidates):
    services.owner.publish(f"reveals-{reveal}", small.onnx, list("uvwxyz"), reveal)
    x = rng.uniform(-2, 2, 12)
    (result,) = recognize(services, f"reveals-{reveal}", [{"vector": x.tolist()}], alternatives=99).json()[
        "results"
    ]
    order = ["uvwxyz"[index] for index in np.argsort(-small(x))]
    assert result["label"] == order[0]
    assert [candidate["label"] for candidate in result["candidates"]] == order[:candidates]
    listed = {model["name"]: model for model in services.http.get("/v1/models").json()["models"]}
    assert (listed[f"reveals-{reveal}"]["reveal"], listed[f"reveals-{reveal}"]["labels"]) == (
        reveal,
        list("uvwxyz"),
    )


def test_a_series_has_a_row_for_each_time_step(services):
    nodes = [make_node("Conv", ["x", "w"], ["c"]), make_node("ReduceMax", ["c", "axis"], ["y"], keepdims=0)]
    model = model_of(nodes, [1, 2, 3], {"w": np.eye(2, dtype=np.float32)[..., None], "axis": [2]})
    services.owner.publish("series", model.SerializeToString(), ["first", "second"])
    assert (
        recognize(services, "series", [{"series": [[0, 1], [0, 0], [2, 0]]}]).json()["results"][0]["label"]
        == "first"
    )
    refusal = recognize(services, "series", [{"series": [[0, 0, 2], [1, 0, 0]]}])
    assert (refusal.status_code, refusal.json()["code"]) == (422, "wrong_shape")
    assert "a series of 3 rows of 2" in refusal.json()["detail"]


LINE = {"strokes": [{"x": [0, 1], "y": [0, 1]}]}


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"model": "digits", "samples": [{"strokes": []}]}, 422, "no strokes"),
        ({"model": "digits", "samples": []}, 422, "no samples"),
        ({"model": "digits", "samples": [LINE, {"strokes": [{"x": [0, float("nan")], "y": [0, 1]}]}]},
         422, "samples[1].strokes[0].x[1]: Input should be a finite"),
        ({"model": "digits", "samples": [{"strokes": [{"x": [0, 1], "y": [0]}]}]}, 422, "x and y differ in length"),
        ({"model": "nothing", "samples": [LINE]}, 404, "no model named nothing"),
        ({"model": "digits", "samples": [LINE], "version": 99}, 404, "no version 99"),
        ({"model": "../digits", "samples": [LINE]}, 422, "starting with a letter or digit"),
        ({"model": "digits\n", "samples": [LINE]}, 422, "starting with a letter or digit"),
        ({"model": "digits", "samples": [{"vector": [1]}]}, 422, "takes strokes"),
        ({"model": "small", "samples": [LINE]}, 422, "a vector of 12"),
        ({"model": "small", "samples": [{"vector": [0] * 11}]}, 422, "is a vector of 11"),
        ({"model": "small", "samples": [{"vector": [0] * 11 + [8.01]}]}, 422, "8.01, beyond small's input range of ±8"),
        ({"model": "digits", "samples": [LINE], "alternatives": -1}, 422, "alternatives"),
        ({"model": "digits", "samples": [LINE], "alternative": 1}, 422, "alternative: Extra"),
        ({"model": "digits", "samples": [LINE] * 4097}, 413, "4,096 at once"),
        ("{", 422, "Invalid JSON"),
        ("[" * 100_000, 422, "Invalid JSON"),
    ],
    ids=lambda value: str(value)[:40],
)  # fmt: skip
def test_bad_input_gets_a_problem_document_that_names_the_cause(services, small, body, status, cause):
    response = services.http.post(
        "/v1/recognize", content=body if isinstance(body, str) else json.dumps(body)
    )
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert (response.status_code, problem["status"]) == (status, status)
    assert cause in problem["detail"] and problem["code"]


def test_a_body_past_the_limit_is_refused_however_it_is_sent(services):
    chunks = [b" " * (1 << 20)] * 65
    for options in (
        {"content": b"".join(chunks)},
        {"content": iter(chunks)},
        {"content": gzip.compress(b"".join(chunks), 1), "headers": {"Content-Encoding": "gzip"}},
    ):
        response = services.http.post("/v1/recognize", **options)
        assert (response.status_code, response.json()["code"]) == (413, "body_too_large")


@pytest.mark.parametrize("authorization", [b"", b"Bearer wrong", b"Basic abc", "Bearer é".encode()])
@pytest.mark.parametrize(
    "route", ["POST /v1/recognize", "GET /v1/models", "POST /v2/models/digits/infer", "GET /v2/models/digits"]
)
def test_routes_need_the_token(services, route, authorization):
    response = services.http.request(*route.split(), headers={"Authorization": authorization})
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")


def test_the_api_describes_itself(services):
    operation = services.http.get("/openapi.json").json()["paths"]["/v1/recognize"]["post"]
    assert operation["requestBody"]["content"]["application/json"]["schema"]["required"] == [
        "model",
        "samples",
    ]


@pytest.mark.parametrize(
    ("host", "status"), [("localhost:8700", 200), ("[::1]", 200), ("rebound.invalid:8700", 403)]
)
def test_on_loopback_only_a_loopback_host_is_served(services, host, status):
    assert (
        services.http.get("/v1/models", headers={"Host": host, "Origin": f"http://{host}"}).status_code
        == status
    )
