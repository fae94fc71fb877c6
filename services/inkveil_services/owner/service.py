"""Publishes the bundled models at start, and others on request."""

import logging
import threading
import time
from pathlib import Path
from typing import Annotated

from fastapi import Depends, FastAPI, Query, Request
from fastapi.concurrency import run_in_threadpool

from inkveil.errors import InkveilError
from inkveil.mpc.graph.signature import Reveal
from inkveil.sdk.owner import Owner, Publication
from inkveil.wire.operations import MAX_MODEL_BYTES
from inkveil_services.common.folders import APP_KEY_FILE
from inkveil_services.common.http import create_app, read_body, require_token, serve_app
from inkveil_services.common.monitor import start_monitor
from inkveil_services.common.settings import Settings

log = logging.getLogger(__name__)


def build_app(folder: Path, owner: Owner) -> FastAPI:
    app = create_app("Inkveil owner")

    @app.put(
        "/v1/models/{name}",
        status_code=201,
        dependencies=[Depends(require_token(folder / "owner" / APP_KEY_FILE))],
    )
    async def publish(
        request: Request,
        name: str,
        label: Annotated[list[str] | None, Query()] = None,
        reveal: Reveal = "label",
        input_range: float = 8,
        top_k: int = 5,
        tta: bool = False,
    ) -> Publication:
        """The body is an ONNX file that holds its weights."""
        body = await read_body(request, MAX_MODEL_BYTES)
        return await run_in_threadpool(owner.publish, name, body, label, reveal, input_range, top_k, tta)

    return app


def _publish_bundled(owner: Owner) -> None:
    """Keep trying, since the services start in any order."""
    complaint = ""
    while True:
        try:
            for publication in owner.publish_bundled():
                log.info("published version %d of %s", publication.model.version, publication.model.name)
            return
        except InkveilError as error:
            if error.detail != complaint:
                log.info("waiting to publish the bundled models: %s", complaint := error.detail)
            time.sleep(0.25)


def serve(folder: Path, settings: Settings) -> None:
    with Owner.open(folder) as owner:
        publishing = threading.Thread(target=_publish_bundled, args=(owner,), daemon=True)
        publishing.start()
        address = settings.listening_at(owner.cluster.owner)
        start_monitor(settings, address, lambda: not publishing.is_alive())
        serve_app(build_app(folder, owner), address, settings.max_requests)
