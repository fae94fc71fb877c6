"""`/v2`: the Open Inference Protocol, which KServe's and Triton's clients speak."""

from importlib.metadata import version as installed_version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Request, Response

from inkveil import bundled
from inkveil.errors import BadInput, NotFound, Unavailable
from inkveil.sdk.client import Client
from inkveil_services.client import tensors
from inkveil_services.common.bodies import Body, documented

MODEL = "/models/{name}"
VERSION = "/models/{name}/versions/{version}"


async def _version(request: Request) -> int | None:
    text = request.path_params.get("version")
    if text is not None and not (text.isascii() and text.isdigit() and len(text) < 10):
        raise NotFound("unknown_model", "a model's versions are numbered from 1")
    return None if text is None else int(text)


Version = Annotated[int | None, Depends(_version)]


def routes(client: Client) -> APIRouter:
    router = APIRouter(prefix="/v2")

    @router.post(f"{MODEL}/infer", openapi_extra=documented(tensors.InferRequest))
    @router.post(f"{VERSION}/infer", include_in_schema=False)
    def infer(
        name: str,
        number: Version,
        body: Body,
        header_length: Annotated[int | None, Header(alias=tensors.HEADER_LENGTH, ge=0)] = None,
    ) -> Response:
        request, batch = tensors.read_request(body, header_length)
        inference = client.infer(name, batch, number)
        if request.inputs[0].name != inference.model.input.name:
            raise BadInput("unknown_input", f"the input of {name} is named {inference.model.input.name!r}")
        return tensors.write_response(request, inference)

    @router.get("")
    async def server() -> dict[str, Any]:
        return {
            "name": "inkveil",
            "version": installed_version("inkveil"),
            "extensions": ["binary_tensor_data"],
        }

    @router.get(MODEL)
    @router.get(VERSION, include_in_schema=False)
    def metadata(name: str, number: Version) -> dict[str, Any]:
        model = client.model(name, number)
        return {
            "name": name,
            "versions": [str(other.version) for other in client.versions() if other.name == name],
            "platform": "inkveil_onnx",
            "inputs": [{"name": model.input.name, "datatype": "FP32", "shape": [-1, *model.input.shape]}],
            "outputs": [
                {"name": o.name, "datatype": tensors.datatype(o), "shape": [-1, *o.shape]}
                for o in model.outputs
            ],
        }

    return router


def readiness(client: Client) -> dict[str, bool]:
    client.check_ready()
    if not set(bundled.NAMES) <= {model.name for model in client.models()}:
        raise Unavailable("starting", "the owner has not yet published the bundled models")
    return {"ready": True}


def health_routes(client: Client) -> APIRouter:
    """These need no token, so they say nothing of any model that was not asked about."""
    router = APIRouter(prefix="/v2")

    @router.get("/health/ready")
    def ready() -> dict[str, bool]:
        return readiness(client)

    @router.get(f"{MODEL}/ready")
    @router.get(f"{VERSION}/ready", include_in_schema=False)
    def model_ready(name: str, number: Version) -> dict[str, Any]:
        client.check_ready()
        try:
            client.model(name, number)
        except NotFound:
            raise NotFound("unknown_model", "there is no such model or version") from None
        return {"name": name, "ready": True}

    return router
