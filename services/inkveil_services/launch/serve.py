"""Running one service in this process."""

import ctypes
import gc
import os
import platform
import signal
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import uvloop

from inkveil.errors import BadInput
from inkveil.files import write_whole
from inkveil.wire.cluster import Cluster
from inkveil_services.common.folders import pid_file
from inkveil_services.common.logs import start_logging
from inkveil_services.common.settings import Settings

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def serve(role: str, folder: Path, settings: Settings | None, supervised: bool) -> None:
    cluster, settings = Cluster.read(folder), settings or Settings.read()
    if role not in cluster.roles:
        raise BadInput("unknown_role", f"the role must be one of {', '.join(cluster.roles)}")
    os.umask(0o077)
    cluster.addresses(settings.group)  # refuses a group that the cluster file lacks
    start_logging(settings.log_level, service=role, group=settings.group or None)
    write_whole(pid_file(folder / role, settings.group), f"{os.getpid()}\n".encode(), 0o644)
    if supervised:
        threading.Thread(target=_follow_supervisor, daemon=True).start()
    _keep_freed_memory()
    module = import_module(f"inkveil_services.{role.partition('-')[0]}.service")
    # A full collection of the libraries' own objects would stall a request for tens of milliseconds.
    gc.freeze()
    if sys.platform == "linux" and role in ("dealer", *cluster.server_roles):
        # Or a peer on the same machine that is woken by a message takes the core from its sender.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    if role == "dealer":
        uvloop.run(module.DealerService(folder, settings).run())
    elif role in cluster.server_roles:
        uvloop.run(module.ComputeService(folder, cluster.server_roles.index(role), settings).run())
    else:
        module.serve(folder, settings)


def _follow_supervisor() -> None:
    """Standard input closes when the supervisor ends, even if it is killed."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _keep_freed_memory() -> None:
    """By default glibc hands large arrays back to the kernel, and every request pays to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((M_MMAP_THRESHOLD, 32 << 20), (M_TRIM_THRESHOLD, 512 << 20), (M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
