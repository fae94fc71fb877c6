"""The gateway's REST API: the client service's resources, with sealed shares in place of samples."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, get_args

from fastapi import FastAPI, Query, Request, Response

from inkveil.errors import BadInput, Forbidden
from inkveil.names import check_name
from inkveil.wire import operations as ops
from inkveil.wire.cluster import Cluster, check_scopes, is_loopback
from inkveil.wire.envelope import BODILESS, ENVELOPE_HEADER, MEDIA_TYPE, Envelope
from inkveil.wire.listing import Catalogue
from inkveil.wire.messages import Listing
from inkveil.wire.tls import TLS_FILE
from inkveil_services.common.http import (
    KEY_SET_PATH,
    bearer_token,
    create_app,
    json_response,
    read_body,
    serve_app,
)
from inkveil_services.gateway import classify
from inkveil_services.gateway.api_keys import ApiKeys, gateway_database
from inkveil_services.gateway.dispatch import Dispatcher
from inkveil_services.gateway.limits import Target
from inkveil_services.gateway.relay import Relay
from inkveil_services.gateway.tokens import Tokens

ENVELOPE_OVERHEAD = 1 << 14


async def _read_envelope(request: Request, kind: type[ops.Request], parties: int) -> Envelope:
    if request.method in BODILESS:
        with suppress(KeyError, ValueError):
            return Envelope.decode(bytes.fromhex(request.headers[ENVELOPE_HEADER]), parties)
    elif request.headers.get("content-type") == MEDIA_TYPE:
        return Envelope.decode(
            await read_body(request, parties * kind.share_bytes + ENVELOPE_OVERHEAD), parties
        )
    detail = "the gateway takes only sealed and signed envelopes; send plain requests to the client service"
    raise BadInput("plain_data_refused", detail)


def build_app(folder: Path, cluster: Cluster) -> FastAPI:
    database, relay = gateway_database(folder), Relay(cluster, folder / "gateway")
    keys, tokens = ApiKeys(database), Tokens(folder / "gateway", cluster.gateway.issuer)
    dispatcher = Dispatcher(database, relay, tokens)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        relay.start()
        yield

    app = create_app("Inkveil gateway", lifespan=lifespan)
    app.include_router(classify.routes(keys))

    def forwarding(kind: type[ops.Request]) -> Callable[[Request], Awaitable[Response]]:
        async def forward(request: Request) -> Response:
            """These checks spare the servers work. The servers rely on none of them."""
            caller = await keys.caller(bearer_token(request))
            check_scopes(caller.name, caller.scopes, kind.scopes)
            envelope = await _read_envelope(request, kind, len(cluster.servers))
            operation = envelope.header.operation
            if type(operation) is not kind or any(
                getattr(operation, k) != v for k, v in request.path_params.items()
            ):
                raise BadInput("wrong_route", "the envelope was signed for another route")
            if envelope.header.signer != caller.name:
                raise Forbidden("wrong_signer", "the envelope is not signed by the holder of this API key")
            return Response(await dispatcher.serve(caller, envelope), media_type=MEDIA_TYPE)

        return forward

    for kind in get_args(ops.AnyRequest):
        app.add_api_route(kind.route[1], forwarding(kind), methods=[kind.route[0]], name=kind.__name__)
    app.add_api_route("/v2/models/{model}/infer", forwarding(ops.Infer), methods=["POST"])

    @app.post(ops.SUBJECT + "/unlock", status_code=204)
    async def unlock(request: Request, gallery: str, subject: str) -> None:
        caller = await keys.caller(bearer_token(request))
        check_scopes(caller.name, caller.scopes, ["admin"])
        await dispatcher.unlock(
            Target(caller.tenant, check_name(gallery, "gallery"), check_name(subject, "subject"))
        )

    @app.get(KEY_SET_PATH)
    async def key_set() -> dict[str, Any]:
        return tokens.key_set

    @app.get("/v1/models", response_model=Catalogue)
    async def models(
        request: Request, nonce: Annotated[str, Query(pattern="^([0-9a-f]{32})?$")] = ""
    ) -> Response:
        tenant = (await keys.caller(bearer_token(request))).tenant
        question = Listing(tenant=tenant, nonce=bytes.fromhex(nonce) or ops.new_nonce())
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
    if host and not cluster.gateway.uses_tls and not is_loopback(host):
        detail = f'API keys would travel in the clear on {host}; give the gateway its address, or "tls": true, in the cluster file'
        raise BadInput("tls_required", detail)
    certificate = folder / "gateway" / TLS_FILE if cluster.gateway.uses_tls else None
    serve_app(build_app(folder, cluster), cluster.gateway, host, certificate)
