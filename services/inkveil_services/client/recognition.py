"""`/v1/recognize`, `/v1/classify` and `/v1/models`."""

from fastapi import APIRouter, Response
from pydantic import BaseModel

from inkveil.errors import parse
from inkveil.sdk.client import Client
from inkveil.sdk.requests import ClassifyRequest, RecognizeRequest
from inkveil.sdk.results import Classification, Recognition
from inkveil.wire.messages import Model
from inkveil_services.common.bodies import Body, documented
from inkveil_services.common.http import json_response


class Models(BaseModel):
    models: list[Model]


def routes(client: Client) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.post("/recognize", response_model=Recognition, openapi_extra=documented(RecognizeRequest))
    def recognize(body: Body) -> Response:
        return json_response(client.recognize(**dict(parse(RecognizeRequest, body))))

    @router.post("/classify", response_model=Classification, openapi_extra=documented(ClassifyRequest))
    def classify(body: Body) -> Response:
        """Not private: the body goes to the gateway as it is."""
        return Response(client.classify_json(body), media_type="application/json")

    @router.get("/models")
    def models() -> Models:
        return Models(models=client.models())

    return router
