"""Who gets a link, and what may be sent on it."""

import io
import itertools
import random
import socket
import ssl
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkveil import Client, InkveilError
from inkveil.wire.cluster import Cluster
from inkveil.wire.keys import Identity
from inkveil.wire.link import MAX_FRAME_BYTES, NO_CHANNEL, PREFIX, Kind, Link
from inkveil.wire.tls import create_certificate, pinned_context
from tests.support.cluster import Services, wait_until


def greeting(service, folder, send=b""):
    """All that `service` says, within two seconds, to the holder of the certificate in `folder`."""
    heard = b""
    with (
        socket.create_connection((service.host, service.port), 2) as raw,
        suppress(ssl.SSLError, ConnectionError),
        pinned_context([service.certificate], folder).wrap_socket(raw) as link,
    ):
        link.sendall(send)
        heard = link.recv(PREFIX.size)
        while send and link.recv(4096):
            pass
    return heard


def test_a_link_needs_the_certificate_of_a_role_that_belongs_on_it(services, tmp_path):
    create_certificate("gateway", tmp_path)
    first, second = services.cluster.servers
    assert greeting(first, services.folder / "gateway") == PREFIX.pack(Kind.PING, NO_CHANNEL, 0, 0)
    assert not greeting(first, tmp_path)
    assert not greeting(first, None)
    assert not greeting(first, services.folder / "dealer")
    assert not greeting(second, services.folder / "compute-1")
    assert not greeting(services.cluster.dealer, services.folder / "gateway")


def test_a_listener_with_another_roles_certificate_is_refused(services):
    first, second = services.cluster.servers
    context = pinned_context([first.certificate], services.folder / "gateway")
    with (
        socket.create_connection((second.host, second.port), 2) as raw,
        pytest.raises(ssl.SSLCertVerificationError),
    ):
        context.wrap_socket(raw)


@pytest.mark.parametrize(("kind", "length"), [(Kind.REQUEST, MAX_FRAME_BYTES + 1), (99, 0)])
def test_an_oversized_or_unknown_frame_ends_the_link(services, kind, length):
    """`greeting` would time out if the link stayed open."""
    greeting(
        services.cluster.servers[0], services.folder / "gateway", PREFIX.pack(kind, NO_CHANNEL, 0, length)
    )
    services.client.check_ready()


@given(
    st.lists(st.sampled_from([0, 1, 40, 5000, 65_495, 65_536, 65_537, 200_000]), max_size=8),
    st.lists(st.sampled_from([7, 40, 41, 42, 5000, 1 << 20]), min_size=1, max_size=5),
)
def test_frames_arrive_whole_however_the_stream_is_cut(lengths, reads):
    sent, arrived = [random.Random(length).randbytes(length) for length in lengths], []
    link = Link(None, None, lambda _, frame: arrived.append(bytes(frame.payload)))
    stream = io.BytesIO(b"".join(PREFIX.pack(Kind.REQUEST, NO_CHANNEL, 0, len(each)) + each for each in sent))
    sizes = itertools.cycle(reads)
    while count := stream.readinto(link.get_buffer(-1)[: next(sizes)]):
        link.buffer_updated(count)
    assert arrived == sent


def test_the_gateway_serves_https_under_its_pinned_certificate(tmp_path):
    with Services(tmp_path) as services:
        gateway = services.cluster.gateway.model_copy(update={"tls": True})
        services.cluster.model_copy(update={"gateway": gateway}).write(tmp_path)
        services.start("gateway")
        identity = Identity.read(tmp_path / "client" / "identity.json")

        def code(certificate):
            pinned = gateway.model_copy(update={"certificate": certificate})
            with Client(Cluster.read(tmp_path).model_copy(update={"gateway": pinned}), identity) as client:
                with pytest.raises(InkveilError) as caught:
                    client.check_ready()
                return caught.value

        wait_until(lambda: code(gateway.certificate).code == "server_down")
        assert "CERTIFICATE_VERIFY_FAILED" in code(services.cluster.dealer.certificate).detail


def test_off_loopback_the_gateway_is_always_https(services):
    assert services.cluster.gateway.model_copy(update={"host": "gateway.invalid"}).url.startswith("https://")
