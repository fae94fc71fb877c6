"""Real services in real processes, started and stopped one at a time."""

import asyncio
import time
from contextlib import suppress

import httpx
import uvloop

from inkveil import Client, Owner
from inkveil.wire.cluster import Cluster
from inkveil_services.gateway.relay import Relay
from inkveil_services.launch.provision import create_cluster, free_ports
from tests.support.forked import ForkedService


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.05)
    raise TimeoutError(f"still false after {seconds} seconds")


class Services:
    def __init__(self, folder, parties=None, scripts=None, protocol="additive", groups=1, environment=None):
        """`scripts` names, by role, a file beside this one that runs the service under watch."""
        self.folder, self.processes, self.scripts = folder, {}, scripts or {}
        self.environment = environment or {}
        self.cluster = create_cluster(folder, next(free_ports()), parties, protocol, groups)
        self.token = (folder / "app.key").read_text()
        self.http = httpx.Client(
            base_url=f"http://{self.cluster.client.authority}",
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=120,
            trust_env=False,
        )
        self.client, self.owner = Client.open(folder), Owner.open(folder)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            process.kill()
        for connection in (self.http, self.client, self.owner):
            connection.close()

    def start(self, *roles):
        """A role may be followed by options for `inkveil serve`."""
        for role in roles:
            name, *options = role.split()
            self.processes[role] = ForkedService(
                self.folder, name, *options, script=self.scripts.get(role), environment=self.environment
            )

    def start_all(self):
        self.start(*self.cluster.roles)
        return self.wait_ready()

    def wait_ready(self):
        wait_until(lambda: self.http.get("/v2/health/ready").is_success)
        return self

    def kill(self, *roles):
        for role in roles:
            self.processes.pop(role).kill()

    def restart(self, *roles):
        self.kill(*roles)
        self.start(*roles)
        self.wait_ready()

    def as_gateway(self, action, group=0):
        """Run `action(relay)` with the gateway's certificate, as a gateway that cheats would."""

        async def run():
            relay = Relay(Cluster.read(self.folder), self.folder / "gateway", group)
            relay.start()
            while relay.missing:
                await asyncio.sleep(0.01)
            try:
                return await action(relay)
            finally:
                relay.close()

        return uvloop.run(asyncio.wait_for(run(), 60))
