"""`/v2` on the client service."""

import httpx
import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException


@pytest.fixture
def server(services):
    with triton.InferenceServerClient(services.cluster.client.authority) as client:
        yield client


def tensor(x, **options):
    return triton.InferInput("x", list(x.shape), "FP32").set_data_from_numpy(x.astype(np.float32), **options)


def test_tritonclient_gets_an_inference_with_its_default_settings(services, server, small, rng):
    x, token = rng.uniform(-2, 2, (3, 12)), {"Authorization": f"Bearer {services.token}"}
    assert server.is_server_live() and server.is_server_ready() and server.is_model_ready("small")
    assert not server.is_model_ready("nothing") and not server.is_model_ready("small", "7")
    result = server.infer("small", [tensor(x)], headers=dict(token))
    np.testing.assert_allclose(result.as_numpy("y"), small(x), atol=1e-3)
    assert set(result.get_response()["parameters"]) == {"rounds", "bytes", "ms"}

    wanted = [triton.InferRequestedOutput("y", binary_data=False)]
    options = {"model_version": "1", "request_id": "7", "request_compression_algorithm": "gzip"}
    result = server.infer(
        "small", [tensor(x, binary_data=False)], outputs=wanted, headers=dict(token), **options
    )
    np.testing.assert_allclose(result.as_numpy("y"), small(x), atol=1e-3)
    assert result.get_response()["id"] == "7"

    assert server.get_server_metadata(token)["extensions"] == ["binary_tensor_data"]
    described = server.get_model_metadata("small", headers=dict(token))
    assert described["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, 12]}]
    assert described["outputs"] == [{"name": "y", "datatype": "FP32", "shape": [-1, 6]}]
    with pytest.raises(InferenceServerException, match="input range"):
        server.infer("small", [tensor(x * 100)], headers=dict(token))


def test_a_label_model_gives_no_scores(services, server, small, rng):
    services.owner.publish("only-label", small.onnx)
    x, token = rng.uniform(-2, 2, (3, 12)), {"Authorization": f"Bearer {services.token}"}
    result = server.infer("only-label", [tensor(x)], headers=dict(token))
    assert [output["name"] for output in result.get_response()["outputs"]] == ["label"]
    assert np.array_equal(result.as_numpy("label"), small(x).argmax(1))
    with pytest.raises(InferenceServerException, match="reveals only the outputs label"):
        server.infer(
            "only-label", [tensor(x)], outputs=[triton.InferRequestedOutput("y")], headers=dict(token)
        )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"shape": [12]}, "takes [N, 12]"),
        ({"shape": [2, 12]}, "the data has the shape [12]"),
        ({"shape": [0, 12], "data": []}, "no values"),
        ({"shape": [10**18, 12]}, "the data has the shape"),
        ({"shape": [10**300] * 16}, "shape[0]"),
        ({"data": ["1"] * 12}, "must be numbers"),
        ({"data": [[1], [1, 2]]}, "must be numbers"),
        ({"data": [10**400] * 12}, "must be numbers"),
        ({"data": None}, "needs `data`"),
        ({"datatype": "BYTES"}, "datatype"),
        ({"name": "z"}, "is named 'x'"),
    ],
)
def test_a_bad_tensor_is_refused_in_the_protocols_own_form(services, small, change, cause):
    body = {"inputs": [{"name": "x", "shape": [1, 12], "datatype": "FP32", "data": [0] * 12, **change}]}
    response = services.http.post("/v2/models/small/infer", json=body)
    assert response.status_code == 422 and cause in response.json()["error"]


def test_nan_in_a_binary_tensor_is_refused(services, server, small):
    with pytest.raises(InferenceServerException, match="NaN"):
        server.infer(
            "small", [tensor(np.full((1, 12), np.nan))], headers={"Authorization": f"Bearer {services.token}"}
        )


def test_the_gateway_has_health_routes_and_refuses_plain_data(services):
    with httpx.Client(base_url=services.cluster.gateway.url, trust_env=False) as gateway:
        assert gateway.get("/v2/health/ready").status_code == 200
        assert gateway.post("/v1/recognize", json={}).status_code == 401
        gateway.headers["Authorization"] = services.client._http.headers["Authorization"]
        for route in ("/v1/recognize", "/v2/models/digits/infer"):
            response = gateway.post(route, json={"model": "digits", "samples": [{"vector": [1]}]})
            assert (response.status_code, response.json()["code"]) == (422, "plain_data_refused")
        assert "digits" in [model["name"] for model in gateway.get("/v1/models").json()["models"]]
