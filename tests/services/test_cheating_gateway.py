"""The test holds the gateway's certificate, and does to real servers and clients what a gateway could."""

import asyncio
import json
import time
from dataclasses import replace

import numpy as np
import pytest

from inkveil import Client, InkveilError
from inkveil.errors import BadReply, Unavailable
from inkveil.mpc.ring import join
from inkveil.wire.envelope import MEDIA_TYPE, Envelope, digest, new_header
from inkveil.wire.keys import Identity
from inkveil.wire.link import Kind
from inkveil.wire.messages import Advice
from inkveil.wire.parts import join_parts, split_parts
from inkveil_services.launch.provision import Grant, add_key
from tests.support.envelopes import intercepted, refusal
from tests.support.galleries import new_gallery, probe, stored

X = np.ones((1, 12))


@pytest.fixture(params=["infer", "publish"])
def intercept(request, services, small):
    """Gives fresh, genuine envelopes that no server has seen."""
    if request.param == "infer":
        return lambda: intercepted(services.client, lambda: services.client.infer("small", X))
    return lambda: intercepted(services.owner, lambda: services.owner.publish("target", small.onnx))


def test_a_replay_is_refused(services, intercept):
    envelope = intercept()
    assert refusal(services, envelope) is None
    assert refusal(services, envelope) == "replayed"


def test_the_gateway_itself_refuses_an_envelope_on_another_route_or_from_another_key(services, small):
    envelope = intercepted(services.client, lambda: services.client.infer("small", X))
    borrowed = replace(envelope, raw_header=envelope.header.model_copy(update={"signer": "owner"}).encode())
    for sent, route, code in (
        (envelope, "/v1/galleries/other/identify", "wrong_route"),
        (borrowed, "/v1/recognize", "wrong_signer"),
    ):
        with pytest.raises(InkveilError) as refused:
            services.client.send("POST", route, content=sent.encode(), headers={"Content-Type": MEDIA_TYPE})
        assert refused.value.code == code


def test_a_changed_header_is_refused(services, intercept):
    envelope = intercept()
    header = envelope.header
    for change in (
        {"id": bytes(16)},
        {"expires": header.expires + 1},
        {"reply_key": new_header("client", header.operation)[0].reply_key},
        {"operation": header.operation.model_copy(update={"model": "digits"})},
        {"signer": "client" if header.signer == "owner" else "owner"},
    ):
        assert (
            refusal(services, replace(envelope, raw_header=header.model_copy(update=change).encode()))
            == "bad_signature"
        )
    assert refusal(services, envelope) is None


def test_seals_cannot_be_swapped_or_borrowed(services, intercept):
    envelope, other = intercept(), intercept()
    assert refusal(services, replace(envelope, seals=envelope.seals[::-1])) == "wrong_seal"
    assert refusal(services, replace(envelope, seals=other.seals)) == "wrong_seal"
    assert refusal(services, replace(envelope, seals=other.seals, hashes=other.hashes)) == "bad_signature"


@pytest.mark.parametrize("name", ["client", "owner", "gateway"])
def test_a_made_up_request_is_refused(services, intercept, name):
    header, _ = new_header(name, intercept().header.operation)
    forged = Envelope.create(header, [bytes(96)] * 2, services.cluster.servers, Identity(name=name).signer())
    assert refusal(services, forged) == "bad_signature"


def test_an_accomplice_cannot_sign_anothers_seals_to_get_the_answer(services, small, tmp_path):
    add_key(services.folder, Grant("accomplice", "default", ("recognize",)), tmp_path / "key")
    stolen = intercepted(services.client, lambda: services.client.infer("small", X))
    raw = new_header("accomplice", stolen.header.operation)[0].encode()
    signature = Identity.read(tmp_path / "key").signer().sign(digest("request", raw, stolen.hashes))
    assert refusal(services, replace(stolen, raw_header=raw, signature=signature)) == "wrong_seal"


def test_the_servers_check_the_scope_themselves(services, small):
    operation = intercepted(services.client, lambda: services.client.infer("small", X)).header.operation
    envelope = Envelope.create(
        new_header("owner", operation)[0], [bytes(96)] * 2, services.cluster.servers, services.owner._signer
    )
    assert refusal(services, envelope) == "missing_scope"


@pytest.mark.parametrize("offset", [-400, 400])
def test_a_request_from_another_time_is_refused(services, small, monkeypatch, offset):
    now = time.time()
    with monkeypatch.context() as patch:
        patch.setattr("inkveil.wire.envelope.time.time", lambda: now + offset)
        envelope = intercepted(services.client, lambda: services.client.infer("small", X))
    assert refusal(services, envelope) == "expired"


def test_servers_that_got_different_requests_compute_nothing(services, small):
    halves = {
        role: join_parts(
            [
                intercepted(services.client, lambda: services.client.infer("small", X))
                .for_server(i)
                .encode(),
                b"{}",
            ]
        )
        for i, role in enumerate(services.cluster.server_roles)
    }
    with pytest.raises(InkveilError) as caught:
        services.as_gateway(lambda relay: relay.ask(Kind.REQUEST, halves))
    assert caught.value.code == "servers_disagree"


def test_the_gateway_cannot_speak_as_a_peer_or_the_dealer(services):
    with pytest.raises(InkveilError, match="was lost"):
        services.as_gateway(lambda relay: relay.ask(Kind.EPOCH, dict.fromkeys(relay.roles, b"{}")))
    services.client.check_ready()


def swap_replies(old, new):
    return join_parts([split_parts(new, 3)[i] for i in (1, 0, 2)])


def flip_last_bit(old, new):
    return new[:150] + bytes([new[150] ^ 1]) + new[151:]


@pytest.mark.parametrize(
    "tamper", [lambda old, new: old, swap_replies, flip_last_bit, lambda old, new: b"junk"]
)
def test_the_client_refuses_a_reply_that_was_not_signed_for_it(services, small, tamper):
    with Client.open(services.folder) as client:
        client.model("small")
        send, replies = client.send, []
        client.send = lambda *a, **k: replies.append(send(*a, **k)) or replies[-1]
        client.infer("small", X)
        client.send = lambda *a, **k: tamper(replies[0], send(*a, **k))
        with pytest.raises(BadReply):
            client.infer("small", X)


def relabel(old, new):
    catalogue = json.loads(new)
    for entry in catalogue["signed"]:
        entry["text"] = entry["text"].replace('"0","1"', '"1","0"')
    return json.dumps(catalogue)


def one_server_twice(old, new):
    return json.dumps({"models": [], "signed": json.loads(new)["signed"][:1] * 2})


@pytest.mark.parametrize("tamper", [lambda old, new: old, relabel, one_server_twice])
def test_the_client_refuses_an_old_or_altered_list_of_models(services, tamper):
    with Client.open(services.folder) as client:
        send = client.send
        old = send("GET", "/v1/models")
        client.send = lambda *a, **k: tamper(old, send(*a, **k))
        with pytest.raises(BadReply):
            client.models()


def test_a_client_that_lies_about_its_range_gets_zeros(services, small):
    shares = [np.zeros((3, 12), np.int64), np.full((3, 12), 1 << 16)]
    shares[0][1, 0], shares[0][2, 5] = -(1 << 63), 7 << 16 | 1
    rows = join(services.client.infer_shares(services.client.model("small"), shares)[0])
    assert rows[0].all() and not rows[1:].any()


def test_a_false_refusal_cannot_make_the_client_enrol_twice(services):
    with Client.open(services.folder) as client:
        gallery = new_gallery(client, 1)
        before, send = gallery.describe(), client.send

        def deliver_then_deny(method, path, **options):
            answer = send(method, path, **options)
            if path.endswith("enrollments"):
                records.append(stored(services, "compute-0", gallery, "person-0")["record"])
                raise Unavailable("epoch_changed", "so the gateway says")
            return answer

        records, client.send = [], deliver_then_deny
        with pytest.raises(InkveilError, match="asked for before"):
            gallery.enroll("person-0", probe(0))
    services.wait_ready()
    assert records == [stored(services, "compute-0", gallery, "person-0")["record"]]
    assert services.client.gallery(gallery.name).describe().id == before.id


def test_a_reply_key_that_nothing_can_be_sealed_to_is_refused_before_any_work(services, intercept):
    header = intercept().header.model_copy(update={"reply_key": bytes(32)})
    signer = services.owner if header.signer == "owner" else services.client
    envelope = Envelope.create(header, [bytes(96)] * 2, services.cluster.servers, signer._signer)
    assert refusal(services, envelope) == "malformed_message"


def test_a_server_that_refuses_a_request_tells_its_peer(services, small):
    envelope = intercepted(services.client, lambda: services.client.infer("small", X))
    broken = replace(envelope, seals=[envelope.seals[0], b"junk"])

    async def ask_each(relay):
        asked = (
            relay.ask(Kind.REQUEST, dict([entry])) for entry in relay._requests(broken, Advice()).items()
        )
        return [error.code for error in await asyncio.gather(*asked, return_exceptions=True)]

    assert services.as_gateway(ask_each) == ["wrong_seal"] * 2


def test_a_spoilt_copy_cannot_abort_a_request_that_is_running(services):
    gallery = new_gallery(services.client, 1)
    envelope = intercepted(services.client, lambda: gallery.enroll("person-0", probe(0)))

    async def race(relay):
        epoch, original = await relay.check_ready(), asyncio.create_task(relay.forward(envelope))
        await asyncio.sleep(0)
        while not original.done():
            with pytest.raises(InkveilError):
                await relay.forward(replace(envelope, signature=bytes(64)))
        await original
        return epoch == await relay.check_ready()

    assert services.as_gateway(race)
