"""Organisations that each have a folder of their own, and pass one another only what the docs say."""

import json
import shutil

from typer.testing import CliRunner

from inkveil import Client, Owner
from inkveil.errors import Unavailable
from inkveil_services.cli.main import app
from inkveil_services.launch.provision import free_ports
from tests.support.cluster import wait_until
from tests.support.forked import ForkedService

SERVERS = ("compute-0", "compute-1")
SEPARATE = {role: role for role in ("client", "owner", "gateway", "dealer", *SERVERS)}


def inkveil(folder, *arguments, **options):
    done = CliRunner().invoke(
        app, [*map(str, arguments), "--dir", str(folder)], catch_exceptions=False, **options
    )
    assert done.exit_code == 0, done.output
    return done


def keygen(folder, role, *options):
    return inkveil(folder, "keygen", role, *options).stdout.strip()


class Operators:
    def __init__(self, root, runs=SEPARATE, options=()):
        """`runs` names the organisation of each role. The SDK stands in for the client and owner services."""
        self.folders, self.processes = {role: root / name for role, name in runs.items()}, {}
        self.linked = [role for role in runs if role not in ("client", "owner")]
        self.coordinator, ports = root / "coordinator", free_ports()
        parts = [keygen(self.folders[r], r, "--address", f"127.0.0.1:{next(ports)}") for r in self.linked]
        parts.append(keygen(self.folders["owner"], "owner"))
        scopes = ("recognize", "enroll", "identify", "verify", "admin", "operate")
        parts.append(keygen(self.folders["client"], "client", *(f"--scope={scope}" for scope in scopes)))
        self.fingerprint = self.coordinate("assemble", *parts, *options)

    def __enter__(self):
        try:
            self.start(*self.linked)
        except BaseException:
            self.stop(*self.processes)
            raise
        return self

    def __exit__(self, *_):
        self.stop(*self.processes)

    def coordinate(self, *arguments):
        fingerprint = json.loads(inkveil(self.coordinator, *arguments, "--json").stdout)["fingerprint"]
        self.hand_out(self.coordinator)
        return fingerprint

    def hand_out(self, source):
        for folder in {self.coordinator, *self.folders.values()} - {source}:
            shutil.copy(source / "cluster.json", folder)

    def run(self, command, role, *arguments, **options):
        return inkveil(self.folders[role], command, role, *arguments, **options)

    def client(self):
        return Client.open(self.folders["client"])

    def owner(self):
        return Owner.open(self.folders["owner"])

    def start(self, *roles):
        self.processes |= {role: ForkedService(self.folders[role], role) for role in roles}
        with self.client() as client:

            def serves():
                for role, process in self.processes.items():
                    assert process.poll() is None, (self.folders[role] / role / "service.log").read_text()
                try:
                    client.models()
                except Unavailable:
                    return False
                return True

            wait_until(serves)

    def stop(self, *roles):
        for role in roles:
            self.processes.pop(role).kill()
