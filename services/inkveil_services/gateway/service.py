"""The gateway's REST API: the client service's resources, with sealed shares in place of samples."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

from fastapi import FastAPI, Query, Request, Response

from inkveil.errors import BadInput, Forbidden
from inkveil.names import check_name
from inkveil.wire.cluster import Cluster
from inkveil.wire.envelope import MEDIA_TYPE, Envelope
from inkveil.wire.listing import Catalogue
from inkveil.wire.messages import MAX_MODEL_BYTES, MAX_VALUES, Infer, Listing, Publish
from inkveil.wire.tls import TLS_FILE
from inkveil_services.common.http import bearer_token, create_app, json_response, read_body, serve_app
from inkveil_services.gateway.api_keys import ApiKeys, open_gateway_database
from inkveil_services.gateway.relay import Relay

SHARE_LIMITS = {Infer: 8 * MAX_VALUES + (1 << 20), Publish: MAX_MODEL_BYTES}


def build_app(folder: Path, cluster: Cluster) -> FastAPI:
    keys, relay = ApiKeys(open_gateway_database(folder)), Relay(cluster, folder / "gateway")

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        relay.start()
        yield

    app = create_app("Inkveil gateway", lifespan=lifespan)

    async def forward(request: Request, kind: type[Infer | Publish], model: str | None = None) -> Response:
        """These checks spare the servers work. The servers rely on none of them."""
        caller = keys.caller(bearer_token(request))
        caller.require(kind.scope)
        if request.headers.get("content-type") != MEDIA_TYPE:
            detail = (
                f"the gateway takes only sealed shares ({MEDIA_TYPE}); send plain data to the client service"
            )
            raise BadInput("plain_data_refused", detail)
        parties = len(cluster.servers)
        envelope = Envelope.decode(await read_body(request, parties * SHARE_LIMITS[kind]), parties)
        operation = envelope.header.operation
        if not isinstance(operation, kind) or model not in (None, operation.model):
            raise BadInput("wrong_route", "the envelope was signed for another operation or model")
        if envelope.header.signer != caller.name:
            raise Forbidden("wrong_signer", "the envelope is not signed by the holder of this API key")
        return Response(await relay.forward(envelope), media_type=MEDIA_TYPE)

    @app.post("/v1/recognize")
    async def recognize(request: Request) -> Response:
        return await forward(request, Infer)

    @app.post("/v2/models/{name}/infer")
    async def infer(request: Request, name: str) -> Response:
        return await forward(request, Infer, check_name(name, "model"))

    @app.put("/v1/models/{name}")
    async def publish(request: Request, name: str) -> Response:
        return await forward(request, Publish, check_name(name, "model"))

    @app.get("/v1/models", response_model=Catalogue)
    async def models(
        request: Request, nonce: Annotated[str, Query(pattern="^([0-9a-f]{32})?$")] = ""
    ) -> Response:
        tenant = keys.caller(bearer_token(request)).tenant
        question = Listing(tenant=tenant, nonce=bytes.fromhex(nonce) or secrets.token_bytes(16))
        return json_response(await relay.catalogue(question))

    @app.get("/v2/health/live")
    async def live() -> dict[str, bool]:
        return {"live": True}

    @app.get("/v2/health/ready")
    async def ready() -> dict[str, bool]:
        await relay.check_ready()
        return {"ready": True}

    return app


def serve(folder: Path, host: str | None) -> None:
    cluster = Cluster.read(folder)
    if (
        host
        and not cluster.gateway.uses_tls
        and not cluster.gateway.model_copy(update={"host": host}).is_loopback
    ):
        detail = f'API keys would travel in the clear on {host}; give the gateway its address, or "tls": true, in the cluster file'
        raise BadInput("tls_required", detail)
    certificate = folder / "gateway" / TLS_FILE if cluster.gateway.uses_tls else None
    serve_app(build_app(folder, cluster), cluster.gateway, host, certificate)
