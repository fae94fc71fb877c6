"""Attempt limits and probe budgets."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from inkveil.errors import Locked, TooFast
from inkveil.wire.operations import Identify
from inkveil_services.gateway.api_keys import gateway_database
from inkveil_services.gateway.limits import Limits, Target
from tests.support.galleries import client_with, new_gallery, probe

TARGET = Target("default", "g", "s")


class Ledger:
    """The gateway's own limits and database, under a clock that the test moves."""

    def __init__(self, folder):
        (folder / "gateway").mkdir(exist_ok=True)
        self.now, self.database = 1e6, gateway_database(folder)
        self.limits = Limits(self.database, lambda: self.now)

    def __call__(self, method, *arguments):
        return self.database.run(lambda c: getattr(self.limits, method)(c, *arguments))

    def fail(self, target, times):
        for _ in range(times):
            self.now += 61
            self("charge_attempt", target)


def test_five_failures_slow_a_subject_and_fifty_lock_it_until_it_is_unlocked(tmp_path):
    ledger, pauses = Ledger(tmp_path), []
    for _ in range(5):
        ledger("charge_attempt", TARGET)
    for _ in range(45):
        with pytest.raises(TooFast) as caught:
            ledger("charge_attempt", TARGET)
        pauses.append(caught.value.retry_after)
        ledger.now += pauses[-1]
        ledger("charge_attempt", TARGET)
    assert pauses[::5] == [1, 2, 4, 8, 16, 32, 60, 60, 60]
    restarted = Ledger(tmp_path)
    restarted.now += 1e9
    with pytest.raises(Locked):
        restarted("charge_attempt", TARGET)
    assert restarted("charge_attempt", TARGET._replace(tenant="other")) == 1
    restarted("unlock", TARGET)
    assert (restarted("failures", TARGET), restarted("charge_attempt", TARGET)) == (0, 51)


def test_an_accept_clears_no_attempt_that_began_after_it(tmp_path):
    ledger = Ledger(tmp_path)
    numbers = [ledger("charge_attempt", TARGET) for _ in range(4)]
    ledger("accept", TARGET, numbers[1])
    ledger("accept", TARGET, numbers[0])
    ledger("refund", TARGET, numbers[0])
    assert ledger("failures", TARGET) == 2


def test_the_budget_covers_any_hour(tmp_path):
    ledger = Ledger(tmp_path)
    operation = Identify(gallery="g", gallery_id=bytes(16), probes_per_hour=2, encoder=None, variants=[0])
    for _ in range(2):
        ledger("charge_probe", "key", operation)
        ledger.now += 1799
    with pytest.raises(TooFast) as caught:
        ledger("charge_probe", "key", operation)
    ledger.now += caught.value.retry_after
    ledger("charge_probe", "key", operation)
    with pytest.raises(TooFast):
        ledger("charge_probe", "key", operation)


def verify(services, gallery, person):
    return services.http.post(
        f"/v1/galleries/{gallery.name}/subjects/person-0/verify", json={"samples": probe(person)}
    )


def test_parallel_attempts_cannot_outrun_the_count(services):
    gallery, ledger = new_gallery(services.client, 1), Ledger(services.folder)
    ledger.fail(Target("default", gallery.name, "person-0"), 39)
    with ThreadPoolExecutor(16) as pool:
        responses = list(pool.map(lambda _: verify(services, gallery, 1), range(16)))
    assert sorted(response.status_code for response in responses) == [200] + [429] * 15
    assert all(0 < int(r.headers["retry-after"]) <= 60 for r in responses if r.status_code == 429)


def test_an_accept_refunds_the_attempts_but_never_the_budget(services):
    gallery = new_gallery(services.client, 1, probes_per_hour=7)
    assert [verify(services, gallery, person).json()["decision"] for person in (1, 1, 1, 1, 0, 1)].count(
        "accept"
    ) == 1
    assert gallery.status("person-0").failures == 1
    assert gallery.identify(probe(0)).decision == "accept"
    assert verify(services, gallery, 0).json()["code"] == "probe_budget"
    with pytest.raises(TooFast):
        gallery.identify(probe(0))
    with client_with(services, "identify") as other:
        assert other.gallery(gallery.name).identify(probe(0)).decision == "accept"


@pytest.mark.parametrize("closed_set", [False, True])
def test_a_locked_subject_is_never_named_and_nobody_is_named_in_its_place(services, closed_set):
    gallery = new_gallery(services.client, 2, closed_set=closed_set)
    Ledger(services.folder).fail(Target("default", gallery.name, "person-0"), 50)
    assert (verify(services, gallery, 0).status_code, gallery.status("person-0").locked) == (423, True)
    assert [gallery.identify(probe(person)).subject for person in (0, 1)] == [None, "person-1"]
    assert services.http.post(f"/v1/galleries/{gallery.name}/subjects/person-0/unlock").status_code == 204
    assert (gallery.identify(probe(0)).subject, verify(services, gallery, 0).json()["decision"]) == (
        "person-0",
        "accept",
    )
