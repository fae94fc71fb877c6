"""Services in real processes that are forked with their libraries loaded, as importing is most of a start.

The tests of `inkveil up` and of the load test start theirs afresh.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
from pathlib import Path

from inkveil_services.common.folders import LOG_FILE

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *("alembic.command", "fastapi", "httpx", "limits.aio", "onnx", "pydantic_settings", "uvicorn"),
        *("sqlalchemy.dialects.sqlite", "taskiq_redis", "inkveil_services.cli.main", "inkveil.sdk.client"),
        *("inkveil.mpc.additive.protocol", "inkveil.mpc.majority.protocol", "inkveil.wire.dealing"),
    ]
)


def _run(folder, role, options, script, environment, lifeline):
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    os.dup2(lifeline.fileno(), 0)
    sys.stdin = os.fdopen(0)
    with (folder / role / LOG_FILE).open("ab") as log:
        for stream in (1, 2):
            os.dup2(log.fileno(), stream)
    if script:
        sys.argv[1:] = [role, str(folder)]
        runpy.run_path(str(Path(__file__).with_name(script)), run_name="__main__")
    else:
        sys.argv[1:] = ["serve", role, "--dir", str(folder), "--supervised", *options]
        runpy.run_module("inkveil_services", run_name="__main__")


class ForkedService:
    """It has what tests use of `Popen`, and ends when this process does. `script` is a file beside this one."""

    def __init__(self, folder, role, *options, script=None, environment=None):
        lifeline, self._held = _CONTEXT.Pipe(duplex=False)
        arguments = folder, role, options, script, {**os.environ, **(environment or {})}, lifeline
        self._process = _CONTEXT.Process(target=_run, args=arguments, name=role, daemon=True)
        with lifeline:
            self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, seconds):
        self._process.join(seconds)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self._process.name, seconds)
        return self.poll()

    def send_signal(self, number):
        os.kill(self.pid, number)

    def kill(self):
        self._process.kill()
        self._process.join()
