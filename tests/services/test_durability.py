"""Galleries through crashes, erasure, restores and refreshes."""

import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import numpy as np
import pytest

from inkveil import Client, InkveilError
from inkveil.errors import Conflict, NotFound, Unavailable
from inkveil.sdk.refresh import refresh
from inkveil.wire.keys import ServerKeys
from tests.support.cluster import Services, wait_until
from tests.support.envelopes import intercepted, refusal
from tests.support.galleries import files_holding, new_gallery, probe, stored, traces, vector
from tests.support.noise import looks_uniform

SERVERS = ["compute-0", "compute-1"]


@pytest.fixture(scope="module")
def fragile(tmp_path_factory):
    with Services(
        tmp_path_factory.mktemp("durable"), scripts=dict.fromkeys(SERVERS, "crashing_service.py")
    ) as services:
        yield services.start_all()


def crash(services, role, point, action):
    (services.folder / role / "crash").write_text(point)
    with pytest.raises(Unavailable):
        action()
    assert services.processes[role].wait(10) == 9
    services.restart(role)


@pytest.mark.parametrize("role", SERVERS)
@pytest.mark.parametrize("point", ["before prepare", "after prepare", "before apply", "after apply"])
def test_a_crash_during_enrolment_leaves_the_subject_on_all_servers_or_none(fragile, role, point):
    gallery = new_gallery(fragile.client, 1)
    crash(fragile, role, point, lambda: gallery.enroll("late", probe(1, 0)))
    kept = point != "before prepare"
    assert [stored(fragile, server, gallery, "late") is not None for server in SERVERS] == [kept] * 2
    assert [gallery.identify(probe(person)).subject for person in (0, 1)] == [
        "person-0",
        "late" if kept else None,
    ]


@pytest.mark.parametrize("role", SERVERS)
def test_a_match_that_waits_behind_a_failing_write_never_mixes_old_and_new_shares(fragile, role):
    gallery, trigger = new_gallery(fragile.client, 4), fragile.folder / role / "crash"
    trigger.write_text("stumble apply")
    with ThreadPoolExecutor(5) as pool:
        enrolment = pool.submit(gallery.enroll, "person-0", probe(0))
        wait_until(lambda: not trigger.exists())
        decisions = list(
            pool.map(lambda seed: gallery.verify("person-0", probe(0, seed=seed)).decision, range(4))
        )
    assert isinstance(enrolment.exception(), Unavailable) and decisions == ["accept"] * 4


def test_no_acknowledged_enrolment_is_lost_whichever_process_is_killed(fragile):
    gallery, stop, tried, acknowledged = new_gallery(fragile.client), threading.Event(), [], []

    def keep_enrolling():
        while not stop.wait(0.02):
            tried.append(person := len(tried))
            with suppress(httpx.TransportError):
                url = f"/v1/galleries/{gallery.name}/subjects/{person}/enrollments"
                if fragile.http.post(url, json={"samples": probe(person, 0)}).is_success:
                    acknowledged.append(person)

    thread = threading.Thread(target=keep_enrolling)
    thread.start()
    try:
        for role in (*SERVERS, "dealer", "gateway", "client"):
            wait_until(lambda enough=len(acknowledged) + 5: len(acknowledged) >= enough)  # noqa: B008
            fragile.restart(role)
    finally:
        stop.set()
        thread.join()
    present = [
        {person for person in tried if stored(fragile, role, gallery, str(person))} for role in SERVERS
    ]
    assert set(acknowledged) <= present[0] == present[1]
    assert all(gallery.identify(probe(person)).subject == str(person) for person in present[0])


@pytest.mark.parametrize("down", [None, *SERVERS, "dealer"])
@pytest.mark.parametrize("whole", [False, True], ids=["subject", "gallery"])
def test_after_deletion_no_file_holds_the_subject(fragile, down, whole):
    gallery, name = new_gallery(fragile.client, 2), f"leaving-{down}-{whole}"
    pieces = [name.encode()]
    for seed in range(2):
        gallery.enroll(name, probe(5, seed=seed))
        pieces += [piece for role in SERVERS for piece in traces(stored(fragile, role, gallery, name))]
    assert gallery.verify(name, probe(0)).decision == "reject"
    assert len(files_holding(fragile.folder, *pieces)) >= 5
    if down:
        fragile.kill(down)
    response = fragile.http.delete(f"/v1/galleries/{gallery.name}" + ("" if whole else f"/subjects/{name}"))
    assert (response.status_code, response.headers.get("inkveil-erasure-pending")) == (
        204,
        down if down in SERVERS else None,
    )
    if down:
        fragile.start(down)
        fragile.wait_ready()
    assert files_holding(fragile.folder, *pieces) == []
    with pytest.raises(NotFound):
        gallery.status(name)
    assert whole or [gallery.identify(probe(person)).subject for person in (1, 5)] == ["person-1", None]


def test_an_old_deletion_cannot_be_brought_to_the_server_that_missed_it(fragile):
    gallery = new_gallery(fragile.client, 1)
    envelope = intercepted(fragile.client, lambda: gallery.forget("person-0"))
    fragile.kill("compute-1")
    fragile.client.send(
        "DELETE", envelope.header.operation.path, headers={"Inkveil-Envelope": envelope.encode().hex()}
    )
    fragile.start("compute-1")
    fragile.wait_ready()
    gallery.enroll("person-0", probe(3, 0))
    with pytest.raises(Conflict):
        fragile.client.send(
            "DELETE", envelope.header.operation.path, headers={"Inkveil-Envelope": envelope.encode().hex()}
        )
    assert gallery.identify(probe(3)).subject == "person-0"


@pytest.mark.parametrize(
    "change", [lambda g: g.enroll("person-0", probe(0, 0.5)), lambda g: g.forget("person-0")]
)
def test_a_server_restored_to_an_older_state_is_noticed(fragile, tmp_path, change):
    gallery, untouched, home = (
        new_gallery(fragile.client, 2),
        new_gallery(fragile.client, 1),
        fragile.folder / "compute-1",
    )
    shutil.copytree(home, tmp_path / "backup")
    change(gallery)
    fragile.kill("compute-1")
    shutil.rmtree(home)
    shutil.copytree(tmp_path / "backup", home)
    fragile.start("compute-1")
    fragile.wait_ready()
    with pytest.raises(Conflict, match="different states"):
        gallery.identify(probe(1))
    assert untouched.identify(probe(0)).subject == "person-0"
    gallery.delete()
    fragile.wait_ready()
    assert gallery.create("vector", dimensions=2, threshold=0).created


def model_share(services, role):
    with closing(sqlite3.connect(services.folder / role / "state.db")) as database:
        return np.frombuffer(
            database.execute("SELECT share FROM models WHERE name = 'digits'").fetchone()[0], np.int64
        )


def test_after_a_refresh_old_shares_and_keys_are_useless_and_everything_still_works(fragile, network):
    gallery, x = new_gallery(fragile.client), np.ones((1, 12))
    gallery.import_vectors([vector(person) for person in range(40)])
    fragile.owner.publish("small", network().onnx, reveal="scores")

    def shares(role):
        return np.concatenate(
            [
                model_share(fragile, role),
                *(stored(fragile, role, gallery, str(i))["share"] for i in range(40)),
            ]
        )

    old, epoch = [shares(role) for role in SERVERS], fragile.as_gateway(lambda relay: relay.check_ready())
    keys = [
        ServerKeys.read(fragile.folder / role / "keys.json").unsealing_key.hex().encode() for role in SERVERS
    ]
    pieces = [*keys, *(piece for role in SERVERS for piece in traces(stored(fragile, role, gallery, "7")))]
    pieces += [share[1000:1004].tobytes() for share in old]
    recorded = intercepted(fragile.client, lambda: fragile.client.infer("small", x))
    with Client.open(fragile.folder) as operator:
        assert refresh(operator, fragile.folder).subjects >= 40
    fragile.wait_ready()

    new = [shares(role) for role in SERVERS]
    assert np.array_equal(new[0] + new[1], old[0] + old[1])
    assert looks_uniform((old[0] + new[1])[-50_000:]) and not (old[0] == new[0]).any()
    assert files_holding(fragile.folder, *pieces) == []
    assert refusal(fragile, recorded) == "wrong_seal"
    assert fragile.as_gateway(lambda relay: relay.check_ready()) != epoch
    assert (
        fragile.http.post(f"/v1/galleries/{gallery.name}/identify", json={"samples": probe(7)}).json()[
            "subject"
        ]
        == "7"
    )
    gallery.enroll("after", probe(99))
    assert gallery.verify("after", probe(99)).decision == "accept"
    np.testing.assert_allclose(fragile.client.infer("small", x).outputs["y"], network()(x), atol=1e-3)


@pytest.mark.parametrize("point", ["before prepare", "before apply"])
def test_a_refresh_that_is_cut_short_loses_nothing(fragile, point):
    first = fragile.client.gallery("0-first")
    first.create("vector", dimensions=32, threshold=0.9)
    first.enroll("a", probe(0, 0))
    before = stored(fragile, "compute-1", first, "a")["share"]
    crash(fragile, "compute-1", point, lambda: refresh(fragile.client, fragile.folder))
    assert np.array_equal(stored(fragile, "compute-1", first, "a")["share"], before) == (
        point == "before prepare"
    )
    assert first.identify(probe(0)).subject == "a"


def test_a_damaged_key_file_gives_an_error_and_never_a_match(fragile):
    gallery = new_gallery(fragile.client, 1)
    (path,) = (fragile.folder / "compute-0" / "subject-keys").glob(f"{gallery.describe().id.hex()}.*")
    path.write_bytes(b"x" * 32)
    with pytest.raises(InkveilError, match="damaged"):
        gallery.verify("person-0", probe(0))
    assert gallery.delete() == []


def test_a_deletion_reaches_a_subject_whose_enrolment_was_cut_short(fragile):
    gallery = new_gallery(fragile.client, 1)
    gallery_id = gallery.describe().id.hex()
    (fragile.folder / "compute-1" / "crash").write_text("after prepare")
    with pytest.raises(Unavailable):
        gallery.enroll("torn", probe(1, 0))
    assert gallery.forget("torn") == ["compute-1"]
    (keys,) = (fragile.folder / "compute-0" / "subject-keys").glob(f"{gallery_id}.*")
    assert keys.read_bytes()[32:] == bytes(32)
    fragile.restart("compute-1")
    assert [stored(fragile, role, gallery, "torn") for role in SERVERS] == [None, None]
    assert [gallery.identify(probe(person)).subject for person in (0, 1)] == ["person-0", None]
