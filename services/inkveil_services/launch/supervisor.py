"""Every service as a process of its own on this machine, restarted when it dies."""

import fcntl
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from inkveil.errors import Conflict, Unavailable
from inkveil.wire.cluster import Cluster
from inkveil.wire.protocols import ProtocolName
from inkveil_services.common.folders import APP_KEY_FILE, LOG_FILE, pid_file
from inkveil_services.launch.provision import free_ports, local_cluster

POLL_SECONDS = 0.1
STEADY_SECONDS = 10
"""A service that has run this long is no longer counted as failing."""
FAILURES_AT_START = 3
STOP_SECONDS = 5
OF_ONE_SERVICE = ("INKVEIL_HOST", "INKVEIL_PORT", "INKVEIL_GROUP", "INKVEIL_MONITOR_PORT")
"""Settings that would clash if every service inherited them."""


def start_service(
    folder: Path, role: str, *options: str, environment: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """`options` go to `inkveil serve`."""
    # -P keeps a stray file in the working directory from standing in for a module.
    module = [sys.executable, "-P", "-m", "inkveil_services"]
    command = [*module, "serve", role, "--dir", str(folder), "--supervised", *options]
    inherited = {name: value for name, value in os.environ.items() if name not in OF_ONE_SERVICE}
    with (folder / role / LOG_FILE).open("ab") as log:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", **inherited, **(environment or {})},
            start_new_session=True,
        )


def stop_service(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.communicate(timeout=STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def last_line(log: Path) -> str:
    return log.read_text(errors="replace").strip().rpartition("\n")[2] if log.exists() else ""


@dataclass
class _Child:
    process: subprocess.Popen[bytes]
    started: float
    failures: int = 0
    due: float | None = None


class Supervisor:
    def __init__(self, folder: Path, cluster: Cluster, report: Callable[[str], None]) -> None:
        self.folder, self.cluster, self._report = folder, cluster, report
        self._children: dict[tuple[str, int], _Child] = {}

    @property
    def url(self) -> str:
        return f"http://{self.cluster.client.authority}"

    @property
    def token(self) -> str:
        return (self.folder / APP_KEY_FILE).read_text().strip()

    def start(self) -> None:
        for group in self.cluster.groups:
            for role in self.cluster.addresses(group) if group else self.cluster.roles:
                self._launch(role, group)
        with httpx.Client(trust_env=False) as http:
            while True:
                with suppress(httpx.TransportError):
                    if http.get(f"{self.url}/v2/health/ready").is_success:
                        return
                self.tend()
                for (role, _), child in self._children.items():
                    if child.failures >= FAILURES_AT_START:
                        log = self.folder / role / LOG_FILE
                        detail = f"{role} does not start: {last_line(log)} (see {log})"
                        raise Unavailable("start_failed", detail)

    def _launch(self, role: str, group: int, failures: int = 0) -> None:
        process = start_service(self.folder, role, "--group", str(group))
        self._children[role, group] = _Child(process, time.monotonic(), failures)

    def tend(self) -> None:
        """Wait a moment, and restart what has died; ever more slowly if it keeps dying."""
        time.sleep(POLL_SECONDS)
        now = time.monotonic()
        for (role, group), child in self._children.items():
            if child.process.poll() is not None and child.due is None:
                stop_service(child.process)
                child.failures = 1 if now - child.started > STEADY_SECONDS else child.failures + 1
                child.due = now + min(0.25 * (child.failures - 1), 3)
                self._report(f"{role} ended with status {child.process.returncode}; restarting it")
            if child.due is not None and child.due <= now:
                self._launch(role, group, child.failures)

    def stop(self) -> None:
        for child in self._children.values():
            child.process.terminate()
        for (role, group), child in self._children.items():
            if child.due is None:
                stop_service(child.process)
            pid_file(self.folder / role, group).unlink(missing_ok=True)


@contextmanager
def running_cluster(
    folder: Path,
    port: int,
    parties: int | None = None,
    protocol: ProtocolName | None = None,
    report: Callable[[str], None] = lambda line: None,
    groups: int | None = None,
) -> Iterator[Supervisor]:
    """Ready on entry, and stopped on exit."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    with (folder / ".up.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict("already_up", f"the cluster in {folder} is already running") from None
        supervisor = Supervisor(folder, local_cluster(folder, port, parties, protocol, groups), report)
        try:
            supervisor.start()
            yield supervisor
        finally:
            supervisor.stop()


@contextmanager
def temporary_cluster(
    parties: int | None = None, protocol: ProtocolName | None = None
) -> Iterator[Supervisor]:
    with (
        tempfile.TemporaryDirectory(prefix="inkveil-") as folder,
        running_cluster(Path(folder), next(free_ports()), parties, protocol) as supervisor,
    ):
        yield supervisor
