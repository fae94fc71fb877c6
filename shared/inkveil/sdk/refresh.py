"""Making what was stolen from one server useless with what is later stolen from another."""

from pathlib import Path

from inkveil.sdk.connection import Connection
from inkveil.wire.cluster import Cluster
from inkveil.wire.messages import Refreshed
from inkveil.wire.operations import Refresh, RotateKey


def refresh(connection: Connection, folder: Path, keep_keys: bool = False) -> Refreshed:
    """New sealing keys, pinned in the cluster file in `folder`; then new shares, storage keys and masks.

    The keys go first, so that an old share cannot be had afterwards by unsealing a recorded request.
    """
    if not keep_keys:
        keys = connection.call(RotateKey()).contents
        with Cluster.editing(folder) as cluster:
            servers = tuple(
                s.model_copy(update={"seal_key": key}) for s, key in zip(cluster.servers, keys, strict=True)
            )
            connection.cluster = cluster.model_copy(update={"servers": servers})
            connection.cluster.write(folder)
    return connection.ask(Refresh(), Refreshed)[0]
