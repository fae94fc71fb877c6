"""The client service: plain REST in, and the SDK behind it."""

from pathlib import Path

from fastapi import Depends, FastAPI, Response

from inkveil.sdk.client import Client
from inkveil_services.client import galleries, open_inference, recognition
from inkveil_services.common.folders import APP_KEY_FILE
from inkveil_services.common.http import KEY_SET_PATH, create_app, require_token, serve_app


def build_app(folder: Path, client: Client) -> FastAPI:
    app = create_app("Inkveil")
    guarded = [Depends(require_token(folder / APP_KEY_FILE))]
    app.include_router(recognition.routes(client), dependencies=guarded)
    app.include_router(galleries.routes(client), dependencies=guarded)
    app.include_router(open_inference.routes(client), dependencies=guarded)
    app.include_router(open_inference.health_routes(client))

    @app.get(KEY_SET_PATH)
    def key_set() -> Response:
        """The gateway's own, for convenience. A back end must fetch it from the gateway."""
        return Response(client.send("GET", KEY_SET_PATH), media_type="application/json")

    return app


def serve(folder: Path, host: str | None) -> None:
    with Client.open(folder) as client:
        serve_app(build_app(folder, client), client.cluster.client, host)
