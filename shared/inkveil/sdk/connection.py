"""Talking to the compute servers through a gateway that is not trusted."""

import time
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, ClassVar, Self

import httpx
from pydantic import ValidationError

from inkveil.errors import BadReply, Forbidden, M, NotFound, Problem, Unauthorized, Unavailable
from inkveil.wire.cluster import Cluster, ComputeServer
from inkveil.wire.envelope import BODILESS, ENVELOPE_HEADER, MEDIA_TYPE, Envelope, Replies, new_header
from inkveil.wire.keys import IDENTITY_FILE, Identity
from inkveil.wire.listing import Catalogue, verified_models
from inkveil.wire.messages import Listing, Model
from inkveil.wire.operations import AnyRequest, new_nonce
from inkveil.wire.parts import Bytes
from inkveil.wire.tls import pinned_context

RETRY_PAUSES = (0, 0.05, 0.3)
"""Before each further try, when an epoch, a key or a description changes under a request."""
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
            servers = self.cluster.servers
            try:
                return self._call_once(operation, contents or [b""] * len(servers), servers)
            except (Unauthorized, Unavailable) as error:
                if error.code == "wrong_seal" and self._folder:
                    self.cluster = Cluster.read(self._folder)
                may_work = error.code == "epoch_changed" or self.cluster.servers != servers
                if not may_work or (pause := next(pauses, None)) is None:
                    raise
            time.sleep(pause)

    def ask(
        self, operation: AnyRequest, kind: type[M], contents: Sequence[Bytes] | None = None
    ) -> tuple[M, Replies]:
        """For an answer that is no secret from the servers, each of which gives the whole of it."""
        replies = self.call(operation, contents)
        return kind.model_validate_json(replies.contents[0]), replies

    def _call_once(
        self, operation: AnyRequest, contents: Sequence[Bytes], servers: Sequence[ComputeServer]
    ) -> Replies:
        header, reply_key = new_header(self._name, operation)
        envelope = Envelope.create(header, contents, servers, self._signer)
        method, options = (
            operation.route[0],
            {"content": envelope.encode(), "headers": {"Content-Type": MEDIA_TYPE}},
        )
        if method in BODILESS:
            options = {"headers": {ENVELOPE_HEADER: envelope.encode().hex()}}
        timeout = httpx.Timeout(operation.seconds + PROMPT_SECONDS, connect=PROMPT_SECONDS)
        return envelope.read_replies(
            self.send(method, operation.path, timeout=timeout, **options), servers, reply_key
        )

    def send(self, method: str, path: str, **options: Any) -> bytes:
        """One HTTP request. Nothing in the answer has been verified."""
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
        except (ValueError, LookupError, AttributeError):
            raise BadReply(
                "bad_gateway", f"the gateway answered {response.status_code} without a cause"
            ) from None
        raise problem.error(pause)
