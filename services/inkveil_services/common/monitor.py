"""A port of its own for probes and Prometheus, which answers even while the service is busy."""

import socket
import threading
from collections.abc import Callable
from http.server import ThreadingHTTPServer

from prometheus_client import MetricsHandler

from inkveil.errors import InkveilError
from inkveil.wire.cluster import Address
from inkveil_services.common.settings import Settings


def start_monitor(settings: Settings, address: Address, is_ready: Callable[[], object]) -> None:
    """`is_ready` is called from another thread, and may raise an `InkveilError` to say no."""
    if not settings.monitor_port:
        return

    class Handler(MetricsHandler):
        timeout = 5

        def do_GET(self) -> None:
            if self.path.partition("?")[0] == "/metrics":
                return super().do_GET()
            self.send_response(_status(self.path, is_ready))
            self.end_headers()

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET

    server = Server((address.host, settings.monitor_port), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def _status(path: str, is_ready: Callable[[], object]) -> int:
    if path != "/ready":
        return 200 if path == "/live" else 404
    try:
        return 200 if is_ready() else 503
    except InkveilError:
        return 503
