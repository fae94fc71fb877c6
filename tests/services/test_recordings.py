"""What the gateway, the dealer and each server receive, log and store."""

import json

import numpy as np
import pytest

from inkveil.mpc.graph.compiler import compile_model
from inkveil.mpc.ring import encode
from inkveil.sdk.model_file import load_model
from tests.support.cluster import Services
from tests.support.noise import holds_any, looks_uniform

WATCHED = ["gateway", "dealer", "compute-0", "compute-1"]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, network):
    model, x = network(), np.random.default_rng(1).uniform(-4, 4, (64, 12))
    scripts = dict.fromkeys(WATCHED, "recording_service.py")
    with Services(tmp_path_factory.mktemp("recorded"), scripts=scripts) as services:
        services.start_all()
        for path in services.folder.glob("*/*.recording"):
            path.unlink()
        services.owner.publish("secret", model.onnx, reveal="scores")
        results = [services.client.infer("secret", x) for _ in range(2)]
    scores = results[0].outputs["y"]
    np.testing.assert_allclose(scores, model(x), atol=1e-3)
    weights = compile_model(load_model(model.onnx), "scores", 8).weights
    fixed = np.concatenate(
        [encode(v).ravel() for v in (x, np.maximum(x @ model.first, 0), scores, model.first)] + [weights]
    )
    # Small integers also occur as lengths and counters.
    forms = [fixed[np.abs(fixed) > 1 << 16], x, x.astype(np.float32), scores, model.first, model.second]
    return services.folder, x, forms, results


@pytest.mark.parametrize("role", WATCHED)
def test_no_input_weight_or_result_reaches_a_service(recorded, role):
    folder, x, forms, _ = recorded
    everything = b"".join(path.read_bytes() for path in (folder / role).glob("*.recording"))
    stored = b"".join(path.read_bytes() for path in (folder / role).glob("service.log"))
    assert len(everything) > 500
    for form in forms:
        assert not holds_any(everything + stored, form)
        assert holds_any(everything + b"abc" + form.tobytes(), form)
    assert f"{x[0, 0]:.6f}"[:-1].encode() not in everything + stored


def test_the_recordings_are_real_because_both_servers_together_do_have_the_input(recorded):
    folder, x, _, _ = recorded
    shares = [
        np.frombuffer((folder / role / "UNSEALED.recording").read_bytes()[-x.nbytes :], np.int64)
        for role in WATCHED[2:]
    ]
    assert np.array_equal(shares[0] + shares[1], encode(x).ravel())
    assert all(map(looks_uniform, shares))


@pytest.mark.parametrize("role", WATCHED[2:])
def test_the_same_request_twice_shows_a_server_only_fresh_noise(recorded, role):
    words = np.fromfile(recorded[0] / role / "WORDS.recording", np.int64)
    assert looks_uniform(words[:: 1 + len(words) // 50_000])
    assert len(np.unique(words)) == len(words)


def test_the_dealer_gets_only_orders_of_shapes(recorded):
    home = recorded[0] / "dealer"
    assert {path.stem for path in home.glob("*.recording") if path.stat().st_size} == {"ORDER"}
    first, _ = json.JSONDecoder().raw_decode((home / "ORDER.recording").read_text())
    assert set(first) == {"epoch", "ticket", "job"}
    assert set(first["job"]) == {"kind", "model_id", "program", "rows", "views"}
