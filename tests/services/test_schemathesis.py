"""Requests generated from the two OpenAPI documents, valid and not, never get a 5xx.

INKVEIL_FUZZ_EXAMPLES raises the number of requests of each kind for each route.
"""

import os
from collections import Counter

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from schemathesis import GenerationMode
from schemathesis.core.control import SkipTest

from inkveil.biometrics.made_up import writing
from inkveil.wire.envelope import MEDIA_TYPE
from inkveil.wire.keys import IDENTITY_FILE, Identity
from tests.support.cluster import Services

EXAMPLES = int(os.environ.get("INKVEIL_FUZZ_EXAMPLES", 12))
MODELS = ["digits", "small"]
EXISTING = {"model": MODELS, "name": MODELS, "gallery": ["ink", "vectors"], "subject": ["known"]}

schemathesis.serializer.alias(MEDIA_TYPE, "application/octet-stream")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, network):
    """Its own, since generated requests make and delete whatever they like."""
    with Services(tmp_path_factory.mktemp("fuzzed")) as running:
        running.start_all().owner.publish("small", network().onnx, reveal="scores")
        yield running


def restore_galleries(cluster):
    for name, options, samples in (
        ("ink", {"modality": "handwriting"}, writing(0, 30)),
        ("vectors", {"modality": "vector", "dimensions": 2, "threshold": 0.9}, [{"vector": [1, 2]}]),
    ):
        cluster.http.delete(f"/v1/galleries/{name}")
        gallery = cluster.client.gallery(name)
        gallery.create(**options, probes_per_hour=10**9)
        gallery.enroll("known", samples)


def use_existing_names(case, draw):
    for fields in (case.path_parameters, case.body):
        if isinstance(fields, dict):
            for name in sorted(EXISTING.keys() & fields.keys()):
                fields[name] = draw(st.sampled_from(EXISTING[name]))


def fuzz(operation, mode, send):
    # Without shrinking, since every failure is collected and a request changes the cluster.
    @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(operation.as_strategy(mode), st.data())
    def run(case, data):
        send(case)
        use_existing_names(case, data.draw)
        send(case)

    try:
        run()
    except SkipTest, Unsatisfiable:
        # A route without parameters has no invalid request.
        assert mode == GenerationMode.NEGATIVE


@pytest.mark.parametrize("service", ["client", "gateway"])
@pytest.mark.long
def test_no_request_gets_a_5xx(cluster, service):
    url, key = f"http://{cluster.cluster.client.authority}", cluster.token
    if service == "gateway":
        url, key = (
            cluster.cluster.gateway.url,
            Identity.read(cluster.folder / "client" / IDENTITY_FILE).api_key,
        )
    statuses, failures = Counter(), {}
    with requests.Session() as session:
        session.trust_env = False

        def send(case):
            headers = {"Authorization": f"Bearer {key}"}
            response = case.call(url, session, headers, timeout=60, allow_redirects=False)
            statuses[response.status_code] += 1
            if response.status_code >= 500:
                request = response.request
                failures[f"{request.method} {request.url} {request.body!r:.2000}"] = response.text

        document = session.get(f"{url}/openapi.json").json()
        schema = schemathesis.openapi.from_dict(document)
        restore_galleries(cluster)
        for operation in (result.ok() for result in schema.get_all_operations()):
            for mode in GenerationMode:
                fuzz(operation, mode, send)
                if operation.method == "delete":
                    restore_galleries(cluster)
    assert not failures
    assert statuses[200] and statuses[422] and not statuses[401]
