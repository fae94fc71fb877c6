"""Runs a service, and appends all that it receives, after TLS and after unsealing, to files in its folder."""

import sys
from pathlib import Path

from starlette.requests import Request

from inkveil.wire.envelope import Envelope
from inkveil.wire.link import Link
from inkveil_services.launch.serve import serve

role, folder = sys.argv[1], Path(sys.argv[2])
route, unseal, stream = Link._route, Envelope.unseal, Request.stream


def record(name, data):
    with (folder / role / f"{name}.recording").open("ab") as file:
        file.write(data)
    return data


def recorded_route(link, frame):
    record(frame.kind.name, frame.payload)
    route(link, frame)


async def recorded_stream(request):
    async for chunk in stream(request):
        yield record("HTTP", chunk)


Link._route, Request.stream = recorded_route, recorded_stream
Envelope.unseal = lambda *arguments: record("UNSEALED", unseal(*arguments))
serve(role, folder, None, True)
