"""Catching envelopes on their way to the gateway, and delivering them by hand."""

from unittest.mock import patch

import pytest

from inkveil import InkveilError
from inkveil.wire.envelope import ENVELOPE_HEADER, Envelope


class Caught(Exception):
    pass


def intercepted(connection, action):
    send = connection.send

    def catch(method, path, **options):
        if "content" in options:
            raise Caught(options["content"])
        if method == "DELETE":
            raise Caught(bytes.fromhex(options["headers"][ENVELOPE_HEADER]))
        return send(method, path, **options)

    with patch.object(connection, "send", catch), pytest.raises(Caught) as caught:
        action()
    return Envelope.decode(caught.value.args[0], len(connection.cluster.servers))


def refusal(services, envelope):
    """The code that the servers refuse `envelope` with, or None if they serve it."""
    try:
        services.as_gateway(lambda relay: relay.forward(envelope))
    except InkveilError as error:
        return error.code
    return None
