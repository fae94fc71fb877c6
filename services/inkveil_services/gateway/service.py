"""The gateway's REST API: the client service's resources, with sealed shares in place of samples."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, get_args

from fastapi import FastAPI, Query, Request, Response

from inkveil.errors import BadInput, Forbidden
from inkveil.mpc.sharing import Sharing
from inkveil.names import check_name
from inkveil.wire import operations as ops
from inkveil.wire.cluster import SCOPES, Cluster, Scope, check_scopes, is_loopback
from inkveil.wire.envelope import BODILESS, ENVELOPE_HEADER, MEDIA_TYPE, Envelope
from inkveil.wire.listing import Catalogue
from inkveil.wire.messages import Accepted, JobAnswer, Listing
from inkveil.wire.tls import TLS_FILE
from inkveil_services.common.http import (
    KEY_SET_PATH,
    bearer_token,
    create_app,
    json_response,
    metrics_page,
    read_body,
    serve_app,
)
from inkveil_services.common.monitor import start_monitor
from inkveil_services.common.settings import Settings
from inkveil_services.gateway import classify
from inkveil_services.gateway.api_keys import ApiKeys, Caller, gateway_database
from inkveil_services.gateway.dispatch import Dispatcher
from inkveil_services.gateway.groups import Groups
from inkveil_services.gateway.jobs import Jobs
from inkveil_services.gateway.limits import Target
from inkveil_services.gateway.rates import Rates
from inkveil_services.gateway.tokens import Tokens

ENVELOPE_OVERHEAD = 1 << 15


async def _read_envelope(request: Request, kind: type[ops.Request], sharing: Sharing) -> Envelope:
    parties = sharing.parties
    if request.method in BODILESS:
        with suppress(KeyError, ValueError):
            return Envelope.decode(bytes.fromhex(request.headers[ENVELOPE_HEADER]), parties)
    elif request.headers.get("content-type") == MEDIA_TYPE:
        return Envelope.decode(
            await read_body(request, parties * sharing.words * kind.share_bytes + ENVELOPE_OVERHEAD), parties
        )
    detail = "the gateway takes only sealed and signed envelopes; send plain requests to the client service"
    raise BadInput("plain_data_refused", detail)


def _check_envelope(
    envelope: Envelope, kind: type[ops.Request], path: dict[str, Any], caller: Caller
) -> None:
    """This spares the servers work. They rely on none of the gateway's checks."""
    operation = envelope.header.operation
    if type(operation) is not kind or any(getattr(operation, name) != value for name, value in path.items()):
        raise BadInput("wrong_route", "the envelope was signed for another route")
    if envelope.header.signer != caller.name:
        raise Forbidden("wrong_signer", "the envelope is not signed by the holder of this API key")


def _documented(method: str, path: str) -> dict[str, Any]:
    """The OpenAPI entry of a route that takes an envelope."""
    text, binary = {"required": True, "schema": {"type": "string"}}, {"type": "string", "format": "binary"}
    parameters = [{"name": name, "in": "path", **text} for name in re.findall(r"{(\w+)}", path)]
    if method in BODILESS:
        return {"parameters": [*parameters, {"name": ENVELOPE_HEADER, "in": "header", **text}]}
    return {
        "parameters": parameters,
        "requestBody": {"required": True, "content": {MEDIA_TYPE: {"schema": binary}}},
    }


def build_app(folder: Path, cluster: Cluster, settings: Settings, groups: Groups) -> FastAPI:
    database = gateway_database(folder, settings.database_url)
    keys = ApiKeys(folder, database)
    tokens = None if cluster.n_plus_one else Tokens(folder / "gateway", cluster.gateway.issuer)
    rates, jobs = Rates(settings.requests_per_second, settings.redis_url), Jobs(database, settings.redis_url)
    dispatcher = Dispatcher(database, groups, tokens, jobs, len(cluster.servers))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        background = [asyncio.create_task(work) for work in (groups.watch(), jobs.serve())]
        yield
        for task in background:
            task.cancel()

    async def admit(request: Request, scopes: Sequence[Scope] = SCOPES) -> Caller:
        caller = await keys.caller(bearer_token(request))
        check_scopes(caller.name, caller.scopes, scopes)
        await rates.charge(caller.name)
        return caller

    app = create_app("Inkveil gateway", lifespan=lifespan)
    app.include_router(classify.routes(admit))

    def forwarding(kind: type[ops.Request]) -> Callable[[Request], Awaitable[Response]]:
        async def forward(request: Request) -> Response:
            caller = await admit(request, kind.scopes)
            envelope = await _read_envelope(request, kind, cluster.sharing)
            _check_envelope(envelope, kind, request.path_params, caller)
            if kind.is_queued:
                return json_response(Accepted(job=await dispatcher.enqueue(caller, envelope)), 202)
            return Response(await dispatcher.serve(caller, envelope), media_type=MEDIA_TYPE)

        return forward

    for kind in get_args(ops.AnyRequest):
        method, path = kind.route
        app.add_api_route(
            path,
            forwarding(kind),
            methods=[method],
            name=kind.__name__,
            openapi_extra=_documented(method, path),
        )
    infer = "/v2/models/{model}/infer"
    app.add_api_route(
        infer, forwarding(ops.Infer), methods=["POST"], openapi_extra=_documented("POST", infer)
    )

    @app.post(ops.SUBJECT + "/unlock", status_code=204)
    async def unlock(request: Request, gallery: str, subject: str) -> None:
        caller = await admit(request, ["admin"])
        await dispatcher.unlock(
            Target(caller.tenant, check_name(gallery, "gallery"), check_name(subject, "subject"))
        )

    @app.get("/v1/jobs/{job}", response_model=JobAnswer)
    async def read_job(request: Request, job: str) -> Response:
        return json_response(await jobs.find((await admit(request)).tenant, check_name(job, "job")))

    @app.delete("/v1/jobs/{job}", response_model=JobAnswer)
    async def cancel_job(request: Request, job: str) -> Response:
        caller = await admit(request, ["admin", "operate"])
        return json_response(await jobs.cancel(caller.tenant, check_name(job, "job")))

    @app.get("/metrics")
    async def metrics(request: Request) -> Response:
        """They name every tenant's models."""
        await admit(request, ["operate"])
        return await metrics_page()

    @app.get(KEY_SET_PATH)
    async def key_set() -> dict[str, Any]:
        return tokens.key_set if tokens else {"keys": []}

    @app.get("/v1/models", response_model=Catalogue)
    async def models(
        request: Request, nonce: Annotated[str, Query(pattern="^([0-9a-f]{32})?$")] = ""
    ) -> Response:
        tenant = (await admit(request)).tenant
        question = Listing(tenant=tenant, nonce=bytes.fromhex(nonce) or ops.new_nonce())
        with groups.using() as relay:
            return json_response(await relay.catalogue(question))

    @app.get("/v2/health/ready")
    async def ready() -> dict[str, bool]:
        with groups.using() as relay:
            await relay.check_ready()
        return {"ready": True}

    return app


def serve(folder: Path, settings: Settings) -> None:
    cluster, host = Cluster.read(folder), settings.host
    if host and not cluster.gateway.uses_tls and not is_loopback(host):
        detail = f'API keys would travel in the clear on {host}; give the gateway its address, or "tls": true, in the cluster file'
        raise BadInput("tls_required", detail)
    certificate = folder / "gateway" / TLS_FILE if cluster.gateway.uses_tls else None
    address, groups = settings.listening_at(cluster.gateway), Groups(cluster, folder / "gateway")
    app = build_app(folder, cluster, settings, groups)
    start_monitor(settings, address, lambda: groups.healthy)
    serve_app(app, address, settings.max_requests, certificate)
