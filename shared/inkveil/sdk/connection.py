"""Talking to the compute servers through a gateway that is not trusted."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, ClassVar, Self

import httpx
from pydantic import BaseModel, ValidationError

from inkveil.errors import (
    BadReply,
    Conflict,
    Forbidden,
    NotFound,
    Problem,
    Unauthorized,
    Unavailable,
    aborted,
    parse,
)
from inkveil.mpc.ring import Ring
from inkveil.names import check_name
from inkveil.tracing import REQUEST_ID_HEADER, request_id
from inkveil.wire.cluster import Cluster
from inkveil.wire.envelope import BODILESS, ENVELOPE_HEADER, MEDIA_TYPE, Envelope, Replies, new_header
from inkveil.wire.keys import IDENTITY_FILE, Identity
from inkveil.wire.listing import Catalogue, verified_models
from inkveil.wire.messages import Accepted, JobAnswer, JobState, Listing, Model
from inkveil.wire.operations import AnyRequest, new_nonce
from inkveil.wire.parts import Bytes, join_shares, words_to_bytes
from inkveil.wire.tls import pinned_context

RETRY_PAUSES = (0, 0.05, 0.3)
"""Before each further try, when an epoch, a key or a description changes under a request."""
RETRIED = ("epoch_changed", "group_lost")
POLL_SECONDS = 0.2
PROMPT_SECONDS = 5
"""For connecting, and for questions that need no computation."""


class Connection:
    """Safe to share between threads."""

    role: ClassVar[str]

    def __init__(self, cluster: Cluster, identity: Identity, folder: Path | None = None) -> None:
        """With a `folder`, its cluster file is read again when the servers' sealing keys change."""
        self._folder = folder
        if identity.name not in cluster.signers:
            raise Forbidden("unknown_key", f"the cluster file has no key named {identity.name}")
        self.cluster, self.tenant = cluster, cluster.signers[identity.name].tenant
        self._name, self._signer = identity.name, identity.signer()
        self._http = httpx.Client(
            base_url=cluster.gateway.url,
            headers={"Authorization": f"Bearer {identity.api_key}"},
            verify=pinned_context([cluster.gateway.certificate]),
            # Without TLS a proxy from the environment would see the API key.
            trust_env=cluster.gateway.uses_tls,
            timeout=PROMPT_SECONDS,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=64),
        )

    @classmethod
    def open(cls, folder: str | Path = ".inkveil", identity: str | Path | None = None) -> Self:
        """Use the cluster file in `folder`, and the identity in the given file or else the folder's own."""
        cluster = Cluster.read(Path(folder))
        path = Path(identity or Path(folder, cls.role, IDENTITY_FILE))
        if not path.is_file():
            raise NotFound("no_identity", f"there is no identity file at {path}")
        return cls(cluster, Identity.read(path), Path(folder))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    def check_ready(self) -> None:
        """Raise `Unavailable`, with the cause, unless every server and the dealer are ready."""
        self.send("GET", "/v2/health/ready")

    def versions(self) -> list[Model]:
        """Every version of this tenant's models, by name and then oldest first."""
        question = Listing(tenant=self.tenant, nonce=new_nonce())
        body = self.send("GET", "/v1/models", params={"nonce": question.nonce.hex()})
        try:
            catalogue = Catalogue.model_validate_json(body)
        except ValidationError:
            raise BadReply("forged_reply", "the gateway's list of models is malformed") from None
        return verified_models(catalogue, question, self.cluster.servers)

    def models(self) -> list[Model]:
        """The newest version of each model."""
        return list({model.name: model for model in self.versions()}.values())

    def call(self, operation: AnyRequest, contents: Sequence[Bytes] | None = None) -> Replies:
        """Seal one of `contents` to each server, and return what each signed and sealed back."""
        pauses = iter(RETRY_PAUSES)
        while True:
            cluster = self.cluster
            try:
                return self._call_once(operation, contents or [b""] * len(cluster.servers), cluster)
            except (Unauthorized, Unavailable) as error:
                if error.code == "wrong_seal" and self._folder:
                    self.cluster = Cluster.read(self._folder)
                may_work = error.code in RETRIED or self.cluster.servers != cluster.servers
                if not may_work or (pause := next(pauses, None)) is None:
                    raise
            time.sleep(pause)

    def ask[M: BaseModel](
        self, operation: AnyRequest, kind: type[M], contents: Sequence[Bytes] | None = None
    ) -> tuple[M, Replies]:
        """For an answer that is no secret from the servers, each of which gives the whole of it."""
        replies = self.call(operation, contents)
        return self.agreed(kind, replies.contents), replies

    def agreed[M: BaseModel](self, kind: type[M], copies: Sequence[Bytes]) -> M:
        if self.cluster.traits.cheaters and any(copy != copies[0] for copy in copies):
            raise aborted("the servers' copies of the answer differ")
        return kind.model_validate_json(bytes(copies[0]))

    def shared(self, values: Ring) -> list[Bytes]:
        """Each server's share of `values`."""
        return [words_to_bytes(share) for share in self.cluster.sharing.split(values)]

    def joined(self, shares: Sequence[Bytes]) -> Ring:
        return join_shares(shares, self.cluster.sharing)

    def job(self, job: str) -> JobState:
        return self._job("GET", job).public

    def cancel(self, job: str) -> JobState:
        return self._job("DELETE", job).public

    def _job(self, method: str, job: str) -> JobAnswer:
        return parse(JobAnswer, self.send(method, f"/v1/jobs/{check_name(job, 'job')}"), "bad_gateway")

    def wait(self, job: str, progress: Callable[[JobState], None] = lambda state: None) -> JobState:
        """Returns when the job is done, and raises if it fails or is cancelled."""
        return self._await(job, progress).public

    def _await(self, job: str, progress: Callable[[JobState], None] = lambda state: None) -> JobAnswer:
        pause = POLL_SECONDS / 10
        while (answer := self._job("GET", job)).state in ("queued", "running"):
            progress(answer)
            time.sleep(pause := min(POLL_SECONDS, 1.2 * pause))
        if answer.error:
            raise answer.error.error()
        if answer.state == "cancelled":
            raise Conflict("cancelled", f"the job {job} was cancelled")
        return answer

    def _call_once(self, operation: AnyRequest, contents: Sequence[Bytes], cluster: Cluster) -> Replies:
        header, reply_key = new_header(self._name, operation)
        envelope = Envelope.create(header, contents, cluster.servers, self._signer)
        method, sealed = operation.route[0], envelope.encode()
        options: dict[str, Any] = (
            {"headers": {ENVELOPE_HEADER: sealed.hex()}}
            if method in BODILESS
            else {"content": sealed, "headers": {"Content-Type": MEDIA_TYPE}}
        )
        timeout = httpx.Timeout(operation.seconds + PROMPT_SECONDS, connect=PROMPT_SECONDS)
        answer = self.send(method, operation.path, timeout=timeout, **options)
        if operation.is_queued:
            answer = self._await(parse(Accepted, answer, "bad_gateway").job).replies or b""
        return envelope.read_replies(answer, cluster, reply_key)

    def send(self, method: str, path: str, **options: Any) -> bytes:
        """One HTTP request. Nothing in the answer has been verified."""
        if traced := request_id.get():
            options["headers"] = {**options.get("headers", {}), REQUEST_ID_HEADER: traced}
        try:
            response = self._http.request(method, path, **options)
        except httpx.RequestError as error:
            detail = f"the gateway at {self.cluster.gateway.url} cannot be reached: {error}"
            raise Unavailable("gateway_down", detail) from None
        if response.is_success:
            return response.content
        try:
            document = response.json()
            detail = document.get("detail") or document["error"]
            problem = Problem(status=response.status_code, code=document["code"], detail=detail)
            pause = int(response.headers.get("retry-after", 1))
        except ValueError, LookupError, AttributeError:
            raise BadReply(
                "bad_gateway", f"the gateway answered {response.status_code} without a cause"
            ) from None
        raise problem.error(pause)
