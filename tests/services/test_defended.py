"""`/v1/classify`, and test-time augmentation on `/v1/recognize`."""

import httpx
import numpy as np
import pytest

from inkveil import bundled
from inkveil.errors import BadInput, Forbidden
from inkveil.ink.glyphs import glyph
from tests.support.galleries import client_with

DIGITS = [glyph(digit).model_dump(exclude_none=True) for digit in "0123456789"]


def post(services, route, **body):
    return services.http.post(f"/v1/{route}", json={"model": "digits", "samples": DIGITS, **body})


def confidences(response):
    return [
        candidate["confidence"] for result in response.json()["results"] for candidate in result["candidates"]
    ]


@pytest.mark.parametrize(
    ("defense", "is_random"),
    [(None, True), ("tta", True), ("none", False), ("noise", True), ("median", False), ("rse", True)],
)
def test_each_defence_reads_the_digits_and_draws_fresh_randomness(services, defense, is_random):
    first, second = (
        post(services, "classify", **({"defense": defense} if defense else {})) for _ in range(2)
    )
    assert set(first.json()) == {"results"}
    assert sum(result["label"] == str(digit) for digit, result in enumerate(first.json()["results"])) >= 9
    assert (confidences(first) != confidences(second)) == is_random


@pytest.mark.parametrize(
    "change",
    [
        {"samples": []},
        {"samples": [{"strokes": []}]},
        {"samples": [{"strokes": [{"x": [0, 1], "y": [0]}]}]},
        {"samples": [{"vector": [1]}]},
        {"samples": DIGITS[1:2] * 4097},
        {"model": "nothing"},
        {"model": "a b"},
        {"alternatives": -1},
        {"defense": "prayer"},
    ],
    ids=lambda change: str(change)[:40],
)
def test_bad_input_gets_the_same_errors_on_both_routes(services, change):
    private, plain = (post(services, route, **change) for route in ("recognize", "classify"))
    assert 400 < plain.status_code == private.status_code < 500
    assert plain.json()["code"] == private.json()["code"]


def test_the_gateway_classifies_with_its_own_scope_and_never_with_a_private_model(services, small):
    assert post(services, "classify", model="small").status_code == 404
    url, body = f"{services.cluster.gateway.url}/v1/classify", {"model": "digits", "samples": DIGITS[7:8]}
    assert httpx.post(url, json=body, trust_env=False).status_code == 401
    with client_with(services, "classify") as allowed, client_with(services, "recognize") as refused:
        assert allowed.classify("digits", DIGITS[7:8]).results[0].label == "7"
        with pytest.raises(Forbidden):
            refused.classify("digits", DIGITS[7:8])


def test_private_tta_runs_all_views_in_one_batch(services):
    scribble = {"strokes": [{"x": [0, 9, 1, 8, 2, 9], "y": [0, 3, 4, 1, 2, 5]}]}
    once, first, second = (
        post(services, "recognize", samples=[*DIGITS, scribble], defense=d) for d in ("none", "tta", "tta")
    )
    results = first.json()["results"][:10]
    assert [result["label"] for result in results] == list("0123456789")
    assert all(
        0.5 < sum(candidate["confidence"] for candidate in result["candidates"]) < 1.001 for result in results
    )
    assert np.abs(np.subtract(confidences(first), confidences(second))).max() > 2e-4
    assert first.json()["cost"]["rounds"] < 1.5 * once.json()["cost"]["rounds"]


def test_views_are_made_only_of_series(services, small):
    with pytest.raises(BadInput, match="series over time"):
        services.client.recognize("small", [{"vector": [0] * 12}], defense="tta")


def test_the_servers_refuse_a_vote_that_the_owner_did_not_allow(services):
    services.owner.publish("no-vote", bundled.model_path("digits"), input_range=1)
    assert post(services, "recognize", model="no-vote", defense="tta").json()["code"] == "tta_not_allowed"
    services.owner.publish("no-vote", bundled.model_path("digits"), input_range=1, tta=True)
    assert post(services, "recognize", model="no-vote", defense="tta").json()["results"][7] == {
        "label": "7",
        "candidates": [],
    }
