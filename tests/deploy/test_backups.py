"""Backups of running servers, and what comes of restoring them."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from zipfile import ZipFile

import pytest

from inkveil.errors import BadInput, Conflict, NotFound
from inkveil.sdk.refresh import refresh
from inkveil_services.launch.provision import create_cluster
from tests.deploy.operators import SERVERS, inkveil
from tests.support.galleries import new_gallery, probe

INPUTS = [[1.0] * 12]


@pytest.fixture
def client(operators):
    with operators.client() as opened:
        yield opened


def restore(operators, backups):
    operators.stop(*backups)
    for role, file in backups.items():
        operators.run("restore", role, file, "--replace")
    operators.start(*backups)


def back_up(operators, folder, roles=SERVERS):
    folder.mkdir(exist_ok=True)
    for role in roles:
        operators.run("backup", role, folder / role)
    return {role: folder / role for role in roles}


def refusal(action, *arguments):
    with pytest.raises(Conflict) as caught:
        action(*arguments)
    return caught.value.code


def test_a_lost_folder_comes_back_from_a_backup_and_the_subject_keys(operators, client, network, tmp_path):
    gallery, model, home = new_gallery(client, 3), network(), operators.folders["compute-1"] / "compute-1"
    with operators.owner() as owner:
        owner.publish("kept", model.onnx, reveal="scores")
    with ThreadPoolExecutor(1) as pool:
        # Each request writes its id to the database.
        busy = pool.submit(lambda: [gallery.identify(probe(1)).subject for _ in range(20)])
        archive = operators.run("backup", "compute-1", "-", "--with-keys").stdout_bytes
        assert set(busy.result()) == {"person-1"}
    subject_keys = b"".join(path.read_bytes() for path in (home / "subject-keys").iterdir())
    assert subject_keys[:32] not in archive

    operators.stop("compute-1")
    shutil.move(home / "subject-keys", tmp_path)
    shutil.rmtree(home)
    operators.run("restore", "compute-1", "-", input=archive)
    operators.start("compute-1")
    assert client.infer("kept", INPUTS).outputs["y"] == pytest.approx(model(INPUTS), abs=0.01)
    assert refusal(gallery.identify, probe(1)) == "damaged_record"

    operators.stop("compute-1")
    shutil.move(tmp_path / "subject-keys", home)
    operators.start("compute-1")
    assert gallery.identify(probe(2)).subject == "person-2"


def test_one_servers_old_backup_is_noticed_and_a_newer_one_mends_it(operators, client, tmp_path):
    enrolled, erased, reused, untouched = (new_gallery(client, 2) for _ in range(4))
    old = back_up(operators, tmp_path / "old", ["compute-1"])
    enrolled.enroll("person-2", probe(2, 0))
    erased.forget("person-0")
    reused.forget("person-0")
    reused.enroll("person-2", probe(2, 0))
    newer = back_up(operators, tmp_path / "newer", ["compute-1"])

    restore(operators, old)
    for gallery in (enrolled, erased, reused):
        assert {refusal(gallery.identify, probe(person)) for person in range(3)} == {"gallery_diverged"}
        assert refusal(gallery.verify, "person-1", probe(1)) == "gallery_diverged"
    assert untouched.identify(probe(0)).subject == "person-0"

    restore(operators, newer)
    assert [reused.identify(probe(person)).subject for person in range(3)] == [None, "person-1", "person-2"]
    assert enrolled.identify(probe(2)).subject == "person-2"


def test_restoring_every_server_does_not_bring_back_an_erased_subject(operators, client, tmp_path):
    gallery = new_gallery(client, 2)
    old = back_up(operators, tmp_path)
    gallery.forget("person-0")
    gallery.enroll("person-2", probe(2, 0))
    restore(operators, old)
    assert refusal(gallery.identify, probe(2)) == "damaged_record"
    gallery.forget("person-0")
    assert [gallery.identify(probe(person)).subject for person in range(3)] == [None, "person-1", None]


def test_a_backup_from_before_a_refresh_serves_nothing(operators, client, network, tmp_path):
    for listed in client.galleries().galleries:
        client.gallery(listed.name).delete()
    gallery = new_gallery(client, 2)
    with operators.owner() as owner:
        owner.publish("refreshed", network().onnx, reveal="scores")
    old = back_up(operators, tmp_path, ["compute-0"])
    assert refusal(refresh, client, operators.folders["client"]) == "keys_not_pinned"
    operators.hand_out(operators.folders["client"])
    refresh(client, operators.folders["client"], keep_keys=True)

    restore(operators, old)
    assert refusal(gallery.identify, probe(1)) == "gallery_diverged"
    with pytest.raises(NotFound):
        client.infer("refreshed", INPUTS)


def test_restore_refuses_what_would_do_harm(operators, tmp_path):
    own, other = back_up(operators, tmp_path).values()
    assert ZipFile(own).namelist() == ["backup.json", "state.db"] and own.stat().st_mode & 0o077 == 0
    assert refusal(operators.run, "restore", "compute-0", other, "--replace") == "other_backup"
    assert refusal(operators.run, "restore", "compute-0", own) == "state_exists"
    assert refusal(operators.run, "restore", "compute-0", own, "--replace") == "service_running"
    content = bytearray(own.read_bytes())
    content[len(content) // 2] ^= 1
    for damaged in (content, content[:1000]):
        with pytest.raises(BadInput, match="damaged"):
            operators.run("restore", "compute-0", "-", "--replace", input=bytes(damaged))
    with pytest.raises(FileExistsError):
        operators.run("backup", "compute-0", own)


def test_a_backup_of_nothing_is_an_error_and_leaves_no_file(operators, tmp_path):
    with pytest.raises(NotFound, match="--with-keys"):
        operators.run("backup", "dealer", tmp_path / "file")
    with pytest.raises(BadInput, match="pg_dump"):
        operators.run(
            "backup", "compute-0", tmp_path / "file", env={"INKVEIL_DATABASE_URL": "postgresql://db"}
        )
    assert not (tmp_path / "file").exists()


@pytest.mark.parametrize(
    ("name", "offset"),
    [(b"state.db", 0), (b"state.db", -38), (b"backup.json", -13), (b"PK\x05\x06", 18)],
    ids=["name", "flags", "comment length", "offset"],
)
def test_a_backup_whose_list_of_members_is_damaged_is_refused(tmp_path, name, offset):
    create_cluster(tmp_path, 8700)
    database, file = tmp_path / "gateway/state.db", tmp_path / "backup.zip"
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("create table facts (name)")
    inkveil(tmp_path, "backup", "gateway", file)
    content = bytearray(file.read_bytes())
    content[content.rindex(name) + offset] ^= 1
    file.write_bytes(content)
    with pytest.raises(BadInput, match="damaged"):
        inkveil(tmp_path, "restore", "gateway", file, "--replace")


def test_restore_puts_back_lost_keys_and_keeps_newer_ones(tmp_path):
    inkveil(tmp_path, "init")
    inkveil(tmp_path, "backup", "gateway", tmp_path / "file", "--with-keys")
    inkveil(tmp_path, "rotate", "gateway", "--only", "tls", "--now")
    token = tmp_path / "gateway/token.pem"
    key = token.read_bytes()
    token.unlink()
    inkveil(tmp_path, "restore", "gateway", tmp_path / "file")
    assert token.read_bytes() == key
    inkveil(tmp_path, "fingerprint")
