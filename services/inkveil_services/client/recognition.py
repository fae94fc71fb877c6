"""`/v1/recognize`, `/v1/classify` and `/v1/models`."""

from collections.abc import Callable

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from inkveil.errors import BadInput, TooLarge, parse
from inkveil.sdk.batches import label_files
from inkveil.sdk.client import Client
from inkveil.sdk.requests import ClassifyRequest, RecognizeRequest
from inkveil.sdk.results import Classification, Recognition
from inkveil.wire.messages import Model
from inkveil.wire.operations import MAX_ROWS
from inkveil_services.client.batched import BatchedRecognition
from inkveil_services.client.uploads import Form, Payload, documented_with_files
from inkveil_services.common.http import json_response

SMALL_BODY_BYTES = 1 << 16
"""Up to this, parsing costs the event loop less than a thread would."""


class Models(BaseModel):
    models: list[Model]


def _label_form(form: Form, kind: type[BaseModel], call: Callable[..., Classification]) -> Response:
    options = dict(form.options(kind))
    answers = label_files(form.sources(), lambda samples: call(**options | {"samples": samples}), MAX_ROWS)
    if not answers.results:
        code = answers.errors[0].code
        kind_of_error = TooLarge if code.endswith("too_large") else BadInput
        raise kind_of_error(code, "; ".join(error.detail for error in answers.errors[:10]))
    return json_response(answers)


def routes(client: Client) -> APIRouter:
    router, batched = APIRouter(prefix="/v1"), BatchedRecognition(client)

    @router.post(
        "/recognize", response_model=Recognition, openapi_extra=documented_with_files(RecognizeRequest)
    )
    async def recognize(payload: Payload) -> Response:
        if isinstance(payload, Form) or len(payload) > SMALL_BODY_BYTES:
            return await run_in_threadpool(recognize_alone, payload)
        return json_response(await batched(parse(RecognizeRequest, payload)))

    def recognize_alone(payload: bytes | Form) -> Response:
        if isinstance(payload, Form):
            return _label_form(payload, RecognizeRequest, client.recognize)
        return json_response(client.recognize(**dict(parse(RecognizeRequest, payload))))

    @router.post(
        "/classify", response_model=Classification, openapi_extra=documented_with_files(ClassifyRequest)
    )
    def classify(payload: Payload) -> Response:
        """Not private: the samples go to the gateway as they are."""
        if isinstance(payload, Form):
            return _label_form(payload, ClassifyRequest, client.classify)
        return Response(client.classify_json(payload), media_type="application/json")

    @router.get("/models")
    def models() -> Models:
        return Models(models=client.models())

    return router
