"""`/v1/galleries`, and the keys that check its tokens."""

from typing import Annotated

from fastapi import APIRouter, Depends, Response
from pydantic import BaseModel, Field

from inkveil.errors import parse
from inkveil.ink.sample import Numbers
from inkveil.sdk.client import Client
from inkveil.sdk.gallery import Gallery
from inkveil.sdk.results import Enrollment, Identification, SubjectStatus, Verification
from inkveil.sdk.training import TrainingReport, TrainRequest
from inkveil.wire.gallery_settings import Settings
from inkveil.wire.messages import Accepted, GalleryPage, GalleryState, Imported, SubjectPage
from inkveil.wire.operations import TokenNonce
from inkveil_services.client.uploads import (
    Payload,
    Samples,
    documented_with_files,
    options_and_samples,
    samples_of,
)
from inkveil_services.common.bodies import Body, documented
from inkveil_services.common.http import json_response

GALLERY = "/{gallery}"
SUBJECT = GALLERY + "/subjects/{subject}"


class VerifyRequest(Samples):
    nonce: TokenNonce | None = None


class ImportRequest(BaseModel, extra="forbid"):
    vectors: list[Numbers] = Field(fail_fast=True)
    subjects: list[str] | None = None
    skip_existing: bool = False


def _erased(pending: list[str]) -> Response:
    return Response(
        status_code=204, headers={"Inkveil-Erasure-Pending": ", ".join(pending)} if pending else None
    )


def routes(client: Client) -> APIRouter:
    router = APIRouter(prefix="/v1/galleries")

    async def named(gallery: str) -> Gallery:
        return client.gallery(gallery)

    handle = Depends(named)

    @router.get("")
    def galleries(after: str | None = None, limit: int = 100) -> GalleryPage:
        return client.galleries(after, limit)

    @router.put(GALLERY, response_model=GalleryState, openapi_extra=documented(Settings))
    def create(gallery: Annotated[Gallery, handle], body: Body) -> Response:
        state = gallery.create(**dict(parse(Settings, body)))
        return json_response(state, 201 if state.created else 200)

    @router.get(GALLERY, response_model=GalleryState)
    def describe(gallery: Annotated[Gallery, handle]) -> Response:
        return json_response(gallery.describe())

    @router.delete(GALLERY, status_code=204)
    def delete(gallery: Annotated[Gallery, handle]) -> Response:
        return _erased(gallery.delete())

    @router.post(GALLERY + "/identify", openapi_extra=documented_with_files(Samples))
    def identify(gallery: Annotated[Gallery, handle], payload: Payload) -> Identification:
        return gallery.identify(samples_of(payload))

    @router.post(GALLERY + "/import", openapi_extra=documented(ImportRequest))
    def import_vectors(gallery: Annotated[Gallery, handle], body: Body) -> Imported:
        request = parse(ImportRequest, body)
        return gallery.import_vectors(request.vectors, request.subjects, request.skip_existing)

    @router.post(GALLERY + "/impostors", openapi_extra=documented_with_files(Samples))
    def add_impostors(gallery: Annotated[Gallery, handle], payload: Payload) -> GalleryState:
        return gallery.add_impostors(samples_of(payload))

    @router.post(GALLERY + "/train", status_code=202, openapi_extra=documented(TrainRequest))
    def train(gallery: Annotated[Gallery, handle], body: Body, response: Response) -> Accepted:
        job = gallery.train(**dict(parse(TrainRequest, body or b"{}")))
        response.headers["Location"] = f"/v1/jobs/{job}"
        return Accepted(job=job)

    @router.get(GALLERY + "/report")
    def report(gallery: Annotated[Gallery, handle], subject: str | None = None) -> TrainingReport:
        return gallery.report(subject)

    @router.get(GALLERY + "/subjects")
    def subjects(
        gallery: Annotated[Gallery, handle], after: str | None = None, limit: int = 100
    ) -> SubjectPage:
        return gallery.subjects(after, limit)

    @router.get(SUBJECT)
    def status(gallery: Annotated[Gallery, handle], subject: str) -> SubjectStatus:
        return gallery.status(subject)

    @router.delete(SUBJECT, status_code=204)
    def forget(gallery: Annotated[Gallery, handle], subject: str) -> Response:
        return _erased(gallery.forget(subject))

    @router.post(SUBJECT + "/enrollments", openapi_extra=documented_with_files(Samples))
    def enroll(gallery: Annotated[Gallery, handle], subject: str, payload: Payload) -> Enrollment:
        return gallery.enroll(subject, samples_of(payload))

    @router.post(SUBJECT + "/verify", openapi_extra=documented_with_files(VerifyRequest))
    def verify(gallery: Annotated[Gallery, handle], subject: str, payload: Payload) -> Verification:
        request, samples = options_and_samples(VerifyRequest, payload)
        return gallery.verify(subject, samples, request.nonce)

    @router.post(SUBJECT + "/unlock", status_code=204)
    def unlock(gallery: Annotated[Gallery, handle], subject: str) -> None:
        gallery.unlock(subject)

    return router
