"""A model may run while its request's id goes to disk, but its answer must wait."""

import asyncio
import threading

import pytest
from sqlalchemy import event

from inkveil import InkveilError
from inkveil_services.compute.store import Store
from tests.support.cluster import Services


def test_an_id_is_known_to_be_new_before_it_is_on_disk(tmp_path):
    store, disk = Store(tmp_path), threading.Event()
    event.listen(store._connection, "commit", lambda _: disk.wait(10))

    async def see_twice():
        stored = await store.first_sight(b"id", 1)
        assert not stored.done()
        again = asyncio.create_task(store.first_sight(b"id", 1))
        disk.set()
        await stored
        assert await again is None

    asyncio.run(see_twice())


def test_no_answer_leaves_if_the_id_cannot_be_stored(tmp_path, network, rng):
    with Services(tmp_path, scripts={"compute-1": "failing_disk_service.py"}) as services:
        services.start_all().owner.publish("small", network().onnx, reveal="scores")
        x = rng.uniform(-1, 1, (1, 12))
        services.client.infer("small", x)
        (tmp_path / "compute-1" / "disk-fails").touch()
        with pytest.raises(InkveilError) as refused:
            services.client.infer("small", x)
        assert refused.value.code == "database_down"
