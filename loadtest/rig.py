"""A cluster of the load test's own, on loopback, whose processes and links it may break."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx
import psutil

from inkveil.bench.relay import Relay, Wire
from inkveil.errors import NotFound, Unavailable
from inkveil.wire.cluster import LOOPBACK
from inkveil.wire.protocols import ProtocolName
from inkveil_services.common.folders import APP_KEY_FILE, LOG_FILE
from inkveil_services.launch.provision import create_cluster, free_ports
from inkveil_services.launch.supervisor import last_line, start_service, stop_service
from loadtest.sites import Site, prepared
from loadtest.swarm import within
from loadtest.usage import process_meter

REDIS = "redis"
START_SECONDS = 300
"""A first start compiles the kernels."""


class Rig:
    site: Site

    def __init__(self, folder: Path, protocol: ProtocolName, parties: int | None, relayed: bool) -> None:
        self.folder = folder
        self.cluster = create_cluster(folder, next(free_ports()), parties, protocol)
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        listed = {"client": self.cluster.client, "owner": self.cluster.owner, **self.cluster.linked}
        self._ports = {role: address.port for role, address in listed.items()}
        spare = free_ports(list(self._ports.values()))
        self._ports[REDIS] = next(spare)
        self._moved = {role: next(spare) for role in self.cluster.server_roles if relayed}
        self.wires = {
            frozenset((first, second)): Wire()
            for first in self._moved
            for second in self._moved
            if first < second
        }
        """Between each two compute servers."""

    def start(self, role: str) -> None:
        if role == REDIS:
            # It keeps nothing, which is the harder case for the gateway.
            command = ["redis-server", "--bind", LOOPBACK, "--port", str(self._ports[REDIS]), "--save", ""]
            self.processes[role] = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
            return
        options = ["--port", str(self._moved[role])] if role in self._moved else []
        redis = {"INKVEIL_REDIS_URL": f"redis://{LOOPBACK}:{self._ports[REDIS]}"} if role == "gateway" else {}
        self.processes[role] = start_service(self.folder, role, *options, environment=redis)

    def kill(self, role: str) -> None:
        process = self.processes.pop(role)
        process.kill()
        process.communicate()

    def stop(self) -> None:
        for process in self.processes.values():
            process.terminate()
        for process in self.processes.values():
            stop_service(process)

    def relays(self) -> Iterator[Relay]:
        """Each stands at a compute server's address in the cluster file."""
        for role, port in self._moved.items():
            yield Relay(self._ports[role], port, partial(self._wire, role))

    @contextmanager
    def delayed(self, ms: float) -> Iterator[None]:
        for wire in self.wires.values():
            wire.delay = ms / 1000
        try:
            yield
        finally:
            for wire in self.wires.values():
                wire.delay = 0

    def pids(self) -> dict[str, int]:
        return {role: process.pid for role, process in list(self.processes.items())}

    def sockets(self, role: str) -> set[tuple[int, int | None]]:
        """The near and the far port of each TCP socket that a process has."""
        with suppress(psutil.NoSuchProcess, KeyError):
            found = psutil.Process(self.pids()[role]).net_connections("tcp")
            return {(each.laddr[1], each.raddr[1] if each.raddr else None) for each in found if each.laddr}
        return set()

    def is_listening(self, role: str) -> bool:
        return (self._moved.get(role, self._ports[role]), None) in self.sockets(role)

    def _wire(self, callee: str, port: int) -> Wire:
        for caller in self._moved:
            if (port, self._ports[callee]) in self.sockets(caller):
                return self.wires[frozenset((caller, callee))]
        # The gateway or the dealer.
        return Wire()


@contextmanager
def running_rig(protocol: ProtocolName, parties: int | None, relayed: bool) -> Iterator[Rig]:
    """With Redis. Without `relayed` the servers talk directly, and there are no wires."""
    if not shutil.which("redis-server"):
        raise NotFound("not_installed", "a cluster of the load test's own needs redis-server on the PATH")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="inkveil-")))
        rig = Rig(folder, protocol, parties, relayed)
        for relay in rig.relays():
            stack.callback(relay.close)
        stack.callback(rig.stop)
        for role in (REDIS, *rig.cluster.roles):
            rig.start(role)
        url = f"http://{rig.cluster.client.authority}"
        http = stack.enter_context(httpx.Client(base_url=url, trust_env=False))
        if not within(START_SECONDS, partial(_is_ready, rig, http)):
            raise Unavailable("start_failed", f"the cluster was not ready within {START_SECONDS} seconds")
        meter = process_meter(rig.pids)
        rig.site = stack.enter_context(prepared(url, (folder / APP_KEY_FILE).read_text(), meter))
        yield rig


def _is_ready(rig: Rig, http: httpx.Client) -> bool:
    for role, process in rig.processes.items():
        if process.poll() is not None:
            last = last_line(rig.folder / role / LOG_FILE)
            raise Unavailable("start_failed", f"{role} ended with status {process.returncode}. {last}")
    with suppress(httpx.TransportError):
        return http.get("/v2/health/ready").is_success
    return False
