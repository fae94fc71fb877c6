"""Handwriting galleries, with made-up writers."""

import pytest

from inkveil.biometrics.made_up import writing
from inkveil.errors import BadInput, Conflict, Forbidden, NotFound
from tests.support.galleries import client_with


def ink(writer, count, seed=0, channels="tp"):
    keep = {"x", "y", *channels}
    return [
        {"strokes": [stroke.model_dump(include=keep) for stroke in s.strokes]}
        for s in writing(writer, count, seed)
    ]


@pytest.fixture
def gallery(services, request):
    made = services.client.gallery(request.node.originalname)
    made.create()
    yield made
    made.delete()


def test_thirty_characters_enrol_and_ten_make_a_probe(services, gallery):
    url, characters, steps = f"/v1/galleries/{gallery.name}", ink(0, 30), []
    for start, end in ((0, 1), (1, 20), (20, 29), (29, 30)):
        assert gallery.identify(ink(0, 10, 1)).decision == "reject"
        answer = services.http.post(
            f"{url}/subjects/w0/enrollments", json={"samples": characters[start:end]}
        ).json()
        steps.append((answer["status"], answer["remaining"]))
    assert steps == [("enrolling", 29), ("enrolling", 10), ("enrolling", 1), ("enrolled", 0)]
    gallery.enroll("w1", ink(1, 30))
    assert [gallery.identify(ink(writer, 10, 1)).subject for writer in range(3)] == ["w0", "w1", None]
    for route in ("identify", "subjects/w0/verify"):
        assert (
            services.http.post(f"{url}/{route}", json={"samples": ink(0, 9, 1)}).json()["decision"]
            == "insufficient"
        )
    assert gallery.status("w0").failures == 0
    with pytest.raises(NotFound):
        gallery.verify("nobody", ink(0, 1))


def test_a_subject_who_is_still_enrolling_cannot_be_verified(gallery):
    gallery.enroll("w0", ink(0, 12))
    with pytest.raises(Conflict, match="needs 18 more"):
        gallery.verify("w0", ink(0, 10))
    assert gallery.status("w0").failures == 0


def test_each_template_is_matched_on_its_own_channels(services):
    """Only the very same ink, embedded from the very same channels, reaches this threshold."""
    gallery = services.client.gallery("channels")
    gallery.create(threshold=0.9999)
    with client_with(services, "identify") as other:
        for writer, channels in enumerate(["tp", "", "t"]):
            gallery.enroll(f"w{writer}", ink(writer, 30, channels=channels))
            assert other.gallery(gallery.name).identify(ink(writer, 30)).subject == f"w{writer}"
    assert gallery.describe().variants == (0, 1, 3)
    assert [gallery.identify(ink(writer, 30)).subject for writer in range(4)] == ["w0", "w1", "w2", None]
    assert gallery.enroll("w1", ink(1, 30)).status == "enrolled"
    assert [gallery.verify(f"w{w}", ink(w, 30, channels="")).decision for w in range(2)] == [
        "reject",
        "accept",
    ]
    with pytest.raises(BadInput, match="time or pressure"):
        gallery.enroll("w0", ink(0, 5, 3, channels="t"))


def test_anyone_who_enrols_may_finish_a_subject_but_only_its_writer_add_to_it(services, gallery):
    with client_with(services, "enroll") as clerk:
        limited = clerk.gallery(gallery.name)
        assert [limited.enroll("w0", ink(0, 15, seed)).remaining for seed in range(2)] == [15, 0]
        for samples, cause in ((ink(0, 3, 5), "takes 10 characters"), (ink(1, 10, 5), "do not match")):
            with pytest.raises(Forbidden, match=cause):
                limited.enroll("w0", samples)
        assert limited.enroll("w0", ink(0, 10, 5)).status == "enrolled"


@pytest.mark.parametrize(
    ("sample", "cause"),
    [({"vector": [1, 2]}, "has no strokes"), ({"strokes": [{"x": [1], "y": [1]}]}, "only dots")],
)
def test_what_is_not_writing_enrols_nobody(gallery, sample, cause):
    with pytest.raises(BadInput, match=cause):
        gallery.enroll("w0", [sample])
    assert gallery.describe().subjects == 0
