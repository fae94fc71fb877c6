"""What the three HTTP services share: errors as problem documents, bounded bodies and bearer tokens."""

import hmac
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from inkveil.errors import BadInput, InkveilError, Problem, TooFast, TooLarge, Unauthorized, Unavailable
from inkveil.wire.cluster import Address
from inkveil.wire.mesh import as_problem

KEY_SET_PATH = "/.well-known/jwks.json"


def create_app(title: str, **options: Any) -> FastAPI:
    # The interactive docs are off because they load scripts from another site.
    app = FastAPI(title=title, version=version("inkveil"), docs_url=None, redoc_url=None, **options)
    for kind in (InkveilError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _respond)
    return app


async def _respond(request: Request, error: Exception) -> Response:
    headers: dict[str, str] = {}
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        problem = Problem(
            status=error.status_code, code=code, detail=f"{error.detail}: {request.url.path[:200]}"
        )
        headers.update(error.headers or {})
    elif isinstance(error, RequestValidationError):
        cause = error.errors()[0]
        problem = Problem(status=422, code="invalid_request", detail=f"{cause['loc'][-1]}: {cause['msg']}")
    else:
        problem = Problem.of(as_problem(error))
    if isinstance(error, Unauthorized):
        headers["WWW-Authenticate"] = "Bearer"
    if isinstance(error, TooFast | Unavailable):
        headers["Retry-After"] = str(error.retry_after)
    if request.url.path.startswith("/v2"):
        return JSONResponse({"error": problem.detail, "code": problem.code}, problem.status, headers)
    document = {"type": "about:blank", "title": HTTPStatus(problem.status).phrase, **problem.model_dump()}
    return JSONResponse(document, problem.status, headers, "application/problem+json")


def json_response(content: BaseModel, status: int = 200) -> Response:
    return Response(content.model_dump_json(), status, media_type="application/json")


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


def serve_app(app: FastAPI, address: Address, host: str | None, certificate: Path | None = None) -> None:
    uvicorn.run(
        app,
        host=host or address.host,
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
