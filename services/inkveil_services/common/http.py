"""What the three HTTP services share: the bare app, bounded bodies, bearer tokens and the server."""

import hmac
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from inkveil.errors import BadInput, InkveilError, TooLarge, Unauthorized
from inkveil.wire.cluster import Address
from inkveil_services.common.front_door import FrontDoor
from inkveil_services.common.problems import problem_response

KEY_SET_PATH = "/.well-known/jwks.json"


def create_app(title: str, **options: Any) -> FastAPI:
    # The interactive docs are off because they load scripts from another site.
    app = FastAPI(title=title, version=version("inkveil"), docs_url=None, redoc_url=None, **options)
    for kind in (InkveilError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, problem_response)

    @app.get("/v2/health/live")
    async def live() -> dict[str, bool]:
        return {"live": True}

    return app


def json_response(content: BaseModel, status: int = 200) -> Response:
    return Response(content.model_dump_json(), status, media_type="application/json")


async def metrics_page() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


def body_too_large(limit: int) -> TooLarge:
    return TooLarge("body_too_large", f"the body is larger than the limit of {limit >> 20} MiB")


async def read_body(request: Request, limit: int) -> bytes:
    if int(request.headers.get("content-length", 0)) > limit:
        raise body_too_large(limit)
    chunks, size = [], 0
    try:
        async for chunk in request.stream():
            chunks.append(chunk)
            if (size := size + len(chunk)) > limit:
                raise body_too_large(limit)
    except ClientDisconnect:
        raise BadInput("incomplete_body", "the connection closed before the body ended") from None
    return b"".join(chunks)


def bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthorized("missing_key", "send the key as `Authorization: Bearer KEY`")
    return token.strip()


def require_token(path: Path) -> Callable[[Request], Awaitable[None]]:
    """A dependency that admits the token in the file at `path` and no other."""
    expected = path.read_bytes().strip()

    async def check(request: Request) -> None:
        if not hmac.compare_digest(bearer_token(request).encode(), expected):
            raise Unauthorized("unknown_key", f"the bearer token is not the one in {path.name}")

    return check


def serve_app(app: FastAPI, address: Address, max_requests: int, certificate: Path | None = None) -> None:
    uvicorn.run(
        FrontDoor(app, max_requests),
        host=address.host,
        port=address.port,
        ssl_certfile=certificate,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        # Longer than clients keep an idle connection, so that it is never closed under a request.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=3,
    )
