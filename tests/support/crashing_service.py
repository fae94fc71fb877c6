"""Runs a compute server that dies at the point named in its folder's `crash` file: before or after a ledger step."""

import os
import sys
from pathlib import Path

from inkveil_services.compute.ledger import Ledger
from inkveil_services.launch.serve import serve

role, folder = sys.argv[1], Path(sys.argv[2])
trigger = folder / role / "crash"


def die_at(point):
    if trigger.exists() and trigger.read_text() == point:
        trigger.unlink()
        os._exit(9)


def watched(step):
    async def run(*arguments):
        die_at(f"before {step.__name__}")
        await step(*arguments)
        die_at(f"after {step.__name__}")

    return run


Ledger.prepare, Ledger.apply = watched(Ledger.prepare), watched(Ledger.apply)
serve(role, folder, None, True)
