"""Enrolling, identifying and verifying. Samples become vectors here, and only shares of those leave."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from inkveil.errors import BadInput, BadReply, Conflict, Forbidden, InkveilError, TooLarge, validated
from inkveil.mpc.ring import ONE, Floats, encode
from inkveil.names import check_name
from inkveil.sdk.bulk import batches, checked_table
from inkveil.sdk.connection import Connection
from inkveil.sdk.embedding import MODALITIES, Evidence, Inputs
from inkveil.sdk.results import Enrollment, Identification, SubjectStatus, Verification
from inkveil.sdk.training import TrainingReport, TrainRequest, recipe_for
from inkveil.sdk.windows import WINDOWS, Windows
from inkveil.wire import operations as ops
from inkveil.wire.envelope import Replies, digest
from inkveil.wire.gallery_settings import DEFAULT_PROBES_PER_HOUR, Method, Modality, Settings
from inkveil.wire.messages import GalleryState, Imported, SubjectPage, SubjectState
from inkveil.wire.parts import Bytes, join_parts, split_parts, words_to_bytes

Reader = Callable[[Modality], Inputs]
"""Reads files as ink or as audio, once the gallery has said which it takes."""
Samples = Inputs | Reader | Evidence
"""`Gallery.embed` gives the last, for samples that will be used more than once."""


class Gallery:
    def __init__(self, connection: Connection, name: str, known: dict[str, GalleryState]) -> None:
        self.name, self._connection, self._known = name, connection, known

    def create(
        self,
        modality: Modality = "handwriting",
        *,
        method: Method | None = None,
        dimensions: int | None = None,
        threshold: float | None = None,
        closed_set: bool = False,
        probes_per_hour: int = DEFAULT_PROBES_PER_HOUR,
        channels: Sequence[str] | str | None = None,
        rate: float | None = None,
        remove_gravity: bool = False,
    ) -> GalleryState:
        """Make the gallery, or confirm that it exists with these settings."""
        settings = validated(
            Settings,
            modality=modality,
            method=method,
            dimensions=dimensions,
            threshold=threshold,
            closed_set=closed_set,
            probes_per_hour=probes_per_hour,
            channels=channels,
            rate=rate,
            remove_gravity=remove_gravity,
        )
        kinds = WINDOWS if settings.method == "trained" else MODALITIES
        calibration = kinds[modality].calibration(settings)
        return self._learn(ops.CreateGallery(gallery=self.name, settings=settings, calibration=calibration))

    def describe(self) -> GalleryState:
        return self._learn(ops.ReadGallery(gallery=self.name))

    def delete(self) -> list[str]:
        """Erase the gallery and its subjects. Returns the servers that will do so when they are back."""
        self._known.pop(self.name, None)
        return self._erase(ops.DeleteGallery(gallery=self.name))

    def forget(self, subject: str) -> list[str]:
        """Erase a subject; see `delete`."""
        return self._erase(ops.DeleteSubject(gallery=self.name, subject=check_name(subject, "subject")))

    def subjects(self, after: str | None = None, limit: int = 100) -> SubjectPage:
        operation = validated(ops.ListSubjects, gallery=self.name, after=after, limit=limit)
        return self._connection.ask(operation, SubjectPage)[0]

    def status(self, subject: str) -> SubjectStatus:
        operation = ops.ReadSubject(gallery=self.name, subject=check_name(subject, "subject"))
        state, replies = self._connection.ask(operation, SubjectState)
        return SubjectStatus(**dict(state), failures=replies.remark.failures, locked=replies.remark.locked)

    def unlock(self, subject: str) -> None:
        """Clear a subject's failed attempts."""
        self.status(subject)
        self._connection.send("POST", ops.SUBJECT.format(gallery=self.name, subject=subject) + "/unlock")

    def embed(self, samples: Samples) -> Evidence:
        return self._with_evidence(samples, lambda _, evidence: evidence)

    def enroll(self, subject: str, samples: Samples) -> Enrollment:
        """Without the admin scope, samples for an enrolled subject must themselves pass as that subject."""
        fields = {"subject": check_name(subject, "subject"), "intent": ops.new_nonce()}

        def send(gallery: GalleryState, evidence: Evidence, as_attempt: bool) -> Enrollment:
            poorer = (v for v in gallery.variants if v != evidence.variant and not v & ~evidence.variant)
            variants = [evidence.variant, *poorer]
            replies = self._probe(
                ops.Enroll,
                gallery,
                evidence,
                variants,
                amount=evidence.amount,
                as_attempt=as_attempt,
                **fields,
            )
            states, changed = zip(*(split_parts(content, 2) for content in replies.contents), strict=True)
            if self._connection.joined(changed).any():
                return Enrollment(**dict(self._connection.agreed(SubjectState, states)), cost=replies.cost)
            if as_attempt:
                raise Forbidden("not_verified", f"the samples do not match {subject}, and were not added")
            raise BadInput(
                "invalid_vector", f"the samples cancel out {subject}'s template, and were not added"
            )

        def attempt(gallery: GalleryState, evidence: Evidence) -> Enrollment:
            if not evidence.amount:
                raise BadInput(*evidence.when_empty)
            try:
                return send(gallery, evidence, as_attempt=False)
            except Forbidden as error:
                if error.code != "needs_verification":
                    raise
            if evidence.amount < evidence.probe_amount:
                least = f"{evidence.probe_amount} {ops.UNITS[gallery.modality]}"
                raise Forbidden("not_verified", f"adding to an enrolled subject takes {least}")
            return send(gallery, evidence, as_attempt=True)

        return self._with_evidence(samples, attempt)

    def identify(self, samples: Samples) -> Identification:
        def attempt(gallery: GalleryState, evidence: Evidence) -> Identification:
            if evidence.amount < evidence.probe_amount:
                self.describe()  # raises if the gallery has gone
                return Identification(decision="insufficient")
            replies = self._probe(ops.Identify, gallery, evidence, gallery.variants or [evidence.variant])
            subject = (
                bytes(words_to_bytes(self._connection.joined(replies.contents))).rstrip(b"\0").decode()
                or None
            )
            return Identification(
                decision="accept" if subject else "reject", subject=subject, cost=replies.cost
            )

        return self._with_evidence(samples, attempt)

    def verify(self, subject: str, samples: Samples, nonce: str | None = None) -> Verification:
        """With a `nonce`, an accept comes with a token that a back end can check."""
        check_name(subject, "subject")

        def attempt(gallery: GalleryState, evidence: Evidence) -> Verification:
            if evidence.amount < evidence.probe_amount:
                self.status(subject)  # raises if there is no such subject
                return Verification(decision="insufficient")
            variants = gallery.variants or [evidence.variant]
            replies = self._probe(ops.Verify, gallery, evidence, variants, subject=subject, nonce=nonce)
            if self._connection.joined(replies.contents).any():
                return Verification(decision="accept", token=replies.remark.token, cost=replies.cost)
            return Verification(decision="reject", cost=replies.cost)

        return self._with_evidence(samples, attempt)

    def add_impostors(self, samples: Samples) -> GalleryState:
        """Speech by others, against which each subject of a trained voice gallery is learnt."""
        intent = ops.new_nonce()

        def attempt(gallery: GalleryState, evidence: Evidence) -> GalleryState:
            if (gallery.modality, gallery.method) != ("voice", "trained"):
                raise BadInput("wrong_modality", "only a trained voice gallery has impostors")
            if not evidence.amount:
                raise BadInput(*evidence.when_empty)
            replies = self._probe(ops.AddImpostors, gallery, evidence, [0], intent=intent)
            return self._connection.agreed(GalleryState, replies.contents)

        return self._with_evidence(samples, attempt)

    def train(self, /, **options: Any) -> str:
        """Start training, with the options of `TrainRequest`. Returns the job, for `client.wait` or `client.job`."""
        request, gallery = validated(TrainRequest, **options), self.describe()
        recipe = recipe_for(gallery, request)
        operation = ops.Train(
            gallery=self.name, gallery_id=gallery.id, recipe=recipe, subject=request.subject
        )
        if (job := self._connection.call(operation).remark.job) is None:
            raise BadReply("bad_gateway", "the gateway made no job for the training")
        return job

    def report(self, subject: str | None = None) -> TrainingReport:
        """The loss and accuracy that a training with `report` kept. Only this caller sees them."""
        replies = self._connection.call(validated(ops.ReadReport, gallery=self.name, subject=subject))
        loss, right, examples = self._connection.joined(replies.contents)
        return TrainingReport(
            loss=round(loss / ONE / examples, 2), accuracy=min(1, round(right / ONE / examples, 2))
        )

    def import_vectors(
        self,
        vectors: ArrayLike,
        subjects: Sequence[str] | None = None,
        skip_existing: bool = False,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> Imported:
        """Enrol a subject from each row. All rows are checked first; each batch is then all or nothing."""
        gallery = self.describe()
        if gallery.modality != "vector":
            raise BadInput(
                "wrong_modality", f"{self.name} is a {gallery.modality} gallery; only vector galleries import"
            )
        table, names = checked_table(vectors, subjects, gallery.calibration.dimensions)
        imported = skipped = 0
        for start, rows in batches(table):
            text = "\n".join(names[start : start + len(rows)]).encode()
            operation = ops.Import(
                **self._about(gallery),
                names_hash=digest("names", text),
                skip_existing=skip_existing,
                last=start + len(rows) == len(table),
            )
            try:
                done, _ = self._connection.ask(
                    operation, Imported, [join_parts([text, s]) for s in self._shares(rows)]
                )
            except InkveilError as error:
                resume = (
                    f"; the {start:,} rows before this batch are in, and skipping existing subjects resumes"
                )
                raise type(error)(
                    error.code, error.detail + (resume if start else ""), error.retry_after
                ) from None
            imported, skipped = imported + done.imported, skipped + done.skipped
            progress(start + len(rows), len(table))
        return Imported(imported=imported, skipped=skipped)

    def _learn(self, operation: ops.CreateGallery | ops.ReadGallery) -> GalleryState:
        gallery = self._known[self.name] = self._connection.ask(operation, GalleryState)[0]
        return gallery

    def _erase(self, operation: ops.Erasure) -> list[str]:
        return [
            self._connection.cluster.server_roles[index] for index in self._connection.call(operation).absent
        ]

    def _with_evidence[T](self, samples: Samples, action: Callable[[GalleryState, Evidence], T]) -> T:
        """The description of a gallery is remembered, so it may be stale: then it is read again."""
        gallery = self._known.get(self.name) or self.describe()
        while True:
            try:
                if isinstance(samples, Evidence):
                    return action(gallery, samples)
                given = samples(gallery.modality) if callable(samples) else samples
                if gallery.calibration.window:
                    return action(gallery, WINDOWS[gallery.modality](given, gallery))
                return action(gallery, MODALITIES[gallery.modality](given, gallery.calibration.dimensions))
            except BadInput, Conflict:
                current = self.describe()
                if (current.id, current.variants) == (gallery.id, gallery.variants):
                    raise
                gallery = current

    def _about(self, gallery: GalleryState, encoder: str | None = None) -> dict[str, Any]:
        return {
            "gallery": self.name,
            "gallery_id": gallery.id,
            "probes_per_hour": gallery.probes_per_hour,
            "encoder": encoder,
        }

    def _shares(self, vectors: Floats) -> list[Bytes]:
        return self._connection.shared(encode(vectors))

    def _probe(
        self,
        kind: type[ops.Enroll | ops.Identify | ops.Verify | ops.AddImpostors],
        gallery: GalleryState,
        evidence: Evidence,
        variants: Sequence[int],
        **fields: object,
    ) -> Replies:
        fields |= {**self._about(gallery, evidence.made_by), "variants": variants}
        if not isinstance(evidence, Windows):
            vectors = np.array([evidence.vector(variant) for variant in variants])
            return self._connection.call(validated(kind, **fields), self._shares(vectors))
        if (windows := evidence.windows).size > ops.MAX_VALUES:
            detail = f"these samples make {len(windows):,} windows, and one call takes {ops.MAX_VALUES // windows[0].size:,}"
            raise TooLarge("batch_too_large", detail)
        return self._connection.call(validated(kind, **fields, windows=len(windows)), self._shares(windows))
