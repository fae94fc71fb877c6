"""`/v1/recognize` and `/v1/models`."""

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field, PositiveInt

from inkveil.errors import parse
from inkveil.ink.sample import Sample
from inkveil.names import Name
from inkveil.sdk.client import Client
from inkveil.sdk.results import Recognition
from inkveil.wire.messages import Model
from inkveil_services.client.bodies import Body, documented
from inkveil_services.common.http import json_response


class RecognizeRequest(BaseModel, extra="forbid"):
    """An unknown field is refused, so that a misspelt option is never silently without effect."""

    model: Name
    samples: list[Sample] = Field(fail_fast=True)
    alternatives: int = Field(5, ge=0, strict=True)
    version: PositiveInt | None = None


class Models(BaseModel):
    models: list[Model]


def routes(client: Client) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.post("/recognize", response_model=Recognition, openapi_extra=documented(RecognizeRequest))
    def recognize(body: Body) -> Response:
        request = parse(RecognizeRequest, body)
        return json_response(
            client.recognize(request.model, request.samples, request.alternatives, request.version)
        )

    @router.get("/models")
    def models() -> Models:
        return Models(models=client.models())

    return router
