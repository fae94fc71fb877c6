"""The port for probes and Prometheus."""

import socket

import httpx
import pytest

from inkveil.errors import epoch_changed
from inkveil.wire.cluster import Address
from inkveil_services.common.monitor import start_monitor
from inkveil_services.common.settings import Settings


def refusing():
    raise epoch_changed()


@pytest.mark.parametrize(
    ("host", "is_ready", "ready"),
    [("127.0.0.1", lambda: False, 503), ("127.0.0.1", refusing, 503), ("::1", lambda: True, 200)],
)
def test_probes_are_answered_at_the_services_host(host, is_ready, ready):
    try:
        with socket.create_server((host, 0), family=socket.getaddrinfo(host, 0)[0][0]) as spare:
            address = Address(host=host, port=spare.getsockname()[1])
    except OSError:
        pytest.skip(f"this machine has no {host}")
    start_monitor(Settings(monitor_port=address.port), address, is_ready)
    with httpx.Client(base_url=f"http://{address.authority}", trust_env=False) as http:
        statuses = [http.get(path).status_code for path in ("/live", "/ready", "/metrics", "/other")]
    assert statuses == [200, ready, 200, 404]
