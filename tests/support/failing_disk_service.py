"""Runs a compute server that cannot commit a request's id while its folder has a `disk-fails` file."""

import sys
import time
from pathlib import Path

from inkveil.errors import Unavailable
from inkveil_services.compute.store import Store
from inkveil_services.launch.serve import serve

role, folder, run = sys.argv[1], Path(sys.argv[2]), Store.run


def failing_run(store, action):
    def then_fail(connection):
        result = action(connection)
        if action.__name__ == "see" and (folder / role / "disk-fails").exists():
            # Long enough for the model to finish.
            time.sleep(0.5)
            raise Unavailable("database_down", "the disk failed")
        return result

    return run(store, then_fail)


Store.run = failing_run
serve(role, folder, None, True)
