"""Wherever `samples` go in JSON, multipart `files` go too, with the other options as form fields."""

from collections.abc import AsyncGenerator, Iterator
from functools import partial
from typing import Annotated, Any, NamedTuple

from fastapi import Depends, Request
from pydantic import BaseModel, Field, ValidationError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from inkveil.errors import BadInput, TooLarge, first_cause, parse
from inkveil.ink.datasets.reader import read_upload
from inkveil.ink.datasets.source import Source as File
from inkveil.ink.sample import Sample
from inkveil.sdk.batches import Source
from inkveil.sdk.embedding import Inputs
from inkveil.sdk.gallery import Reader
from inkveil.sdk.requests import MAX_BODY_BYTES
from inkveil.wire.gallery_settings import Modality
from inkveil.wire.operations import MAX_ROWS
from inkveil_services.common.bodies import Body, documented

MAX_REQUEST_POINTS = 5_000_000


class _InMemory(MultiPartParser):
    # Ink and speech must not be spooled to a temporary file.
    spool_max_size = MAX_BODY_BYTES
    is_whole = False

    def on_end(self) -> None:
        self.is_whole = True


class Form(NamedTuple):
    fields: dict[str, str]
    files: list[tuple[str, bytes]]

    def options[M: BaseModel](self, kind: type[M]) -> M:
        try:
            return kind.model_validate({**self.fields, "samples": []}, strict=False)
        except ValidationError as error:
            raise BadInput("invalid_request", first_cause(error)) from None

    def sources(self) -> Iterator[Source]:
        """Together they are held to one request's limits, since a small file can refer to much ink."""
        samples = points = 0

        def read(name: str, content: bytes) -> list[Sample]:
            nonlocal samples, points
            if points > MAX_REQUEST_POINTS:
                raise TooLarge(
                    "batch_too_large",
                    f"{name}: the files before it already hold {MAX_REQUEST_POINTS:,} points",
                )
            found = read_upload(name, content).samples
            points += sum(len(stroke.x) for sample in found for stroke in sample.strokes or ())
            if samples + len(found) > MAX_ROWS:
                raise TooLarge(
                    "batch_too_large", f"{name}: the files of one request may hold {MAX_ROWS:,} samples"
                )
            samples += len(found)
            return found

        return ((name, partial(read, name, content)) for name, content in self.files)

    def read(self, modality: Modality) -> Inputs:
        if modality == "voice":
            return [File(name, content) for name, content in self.files]
        return [sample for _, read in self.sources() for sample in read()]


async def _payload(request: Request, body: Body) -> bytes | Form:
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return body

    async def stream() -> AsyncGenerator[bytes]:
        yield body

    parser = _InMemory(request.headers, stream(), max_files=MAX_ROWS, max_fields=16)
    try:
        parts = await parser.parse()
    except MultiPartException as error:
        raise BadInput("invalid_request", f"the form cannot be read: {error.message}") from None
    if not parser.is_whole:
        raise BadInput("invalid_request", "the form is cut short: it has no closing boundary")
    form = Form({}, [])
    for field, value in parts.multi_items():
        if isinstance(value, UploadFile) and field == "files":
            form.files.append(((value.filename or f"file {len(form.files) + 1}")[:255], await value.read()))
        elif isinstance(value, str) and field not in ("files", "samples"):
            form.fields[field] = value
        else:
            raise BadInput("invalid_request", "send each file as a part named `files`, with a file name")
    await parts.close()
    if not form.files:
        raise BadInput("no_samples", "the form has no `files`")
    return form


Payload = Annotated[bytes | Form, Depends(_payload)]


class Samples(BaseModel, extra="forbid"):
    samples: list[Sample] = Field(fail_fast=True)


def options_and_samples[S: Samples](kind: type[S], payload: bytes | Form) -> tuple[S, Inputs | Reader]:
    """Of one probe or enrolment, which any bad file spoils."""
    if isinstance(payload, bytes):
        request = parse(kind, payload)
        return request, request.samples
    return payload.options(kind), payload.read


def samples_of(payload: bytes | Form) -> Inputs | Reader:
    return options_and_samples(Samples, payload)[1]


def documented_with_files(kind: type[BaseModel]) -> dict[str, Any]:
    entry = documented(kind)
    content = entry["requestBody"]["content"]
    schema = content["application/json"]["schema"]
    fields = {name: field for name, field in schema["properties"].items() if name != "samples"}
    files = {"type": "array", "items": {"type": "string", "format": "binary"}}
    required = [name if name != "samples" else "files" for name in schema["required"]]
    content["multipart/form-data"] = {
        "schema": {"type": "object", "properties": {**fields, "files": files}, "required": required}
    }
    return entry
