"""The benchmarks' workloads, peers and ratios. Nothing here depends on speed."""

import sys
from pathlib import Path

import pytest

from inkveil.bench.comparison import Setup, setups, summarise
from inkveil.bench.figures import Figures
from inkveil.bench.floors import Rates, measure_rates
from inkveil.bench.interfaces import Interfaces
from inkveil.bench.networks import Network
from inkveil.bench.report import PLOTS, write_report
from inkveil.bench.search import Search
from inkveil.bench.target import Target
from inkveil.bench.work import Work
from inkveil.errors import BadInput
from inkveil_services.cli.interface_times import COMMAND


@pytest.fixture
def target(services):
    return Target(services.folder, f"http://{services.cluster.client.authority}", services.token)


def test_the_fcn_is_within_its_rounds_bytes_and_error(target):
    fcn = Network("fcn", 1)
    ours, crypten = fcn.on_inkveil(target, 1), fcn.on_peers(None, 1)["CrypTen"]
    assert ours.rounds <= 20
    assert ours.bytes <= 5_000_000
    assert ours.error <= 0.002
    assert 0 < ours.server_ms < ours.ms
    assert crypten.bytes > 6 * ours.bytes
    assert crypten.error < 0.05


def test_crypten_pools_with_one_comparison():
    crypten = Network("cnn4", 1).on_peers(None, 1)["CrypTen"]
    assert crypten.rounds <= 88
    assert crypten.error < 0.05


def test_a_search_finds_its_template(target):
    assert Search(50).on_inkveil(target, 1).error == 0


def test_a_python_without_spu_is_named_as_the_cause():
    with pytest.raises(BadInput, match="SPU did not run: ModuleNotFoundError"):
        Search(2).on_peers(Path(sys.executable), 1)


def test_parties_apply_where_there_is_a_choice():
    found = setups(["additive", "malicious"], [8, 2])
    assert found == [("additive", 2), ("additive", 8), ("malicious", 4)]
    assert setups(["replicated", "crypten"], []) == [("replicated", 3), ("crypten", 2)]
    for protocol, parties in (("replicated", 2), ("additive", 9)):
        with pytest.raises(BadInput, match="compute servers"):
            setups([protocol], [parties])


def test_the_summary_names_the_faster_peer_and_each_protocols_rival():
    def figures(ms, size, rounds=None):
        return Figures(ms=ms, server_ms=ms / 2, bytes=size, rounds=rounds, error=0)

    ours = {
        Setup("additive", 2): figures(10, 100, 20),
        Setup("additive", 8): figures(50, 700, 30),
        Setup("replicated", 3): figures(20, 200, 25),
        Setup("malicious", 4): figures(60, 800, 25),
    }
    found = summarise(
        "fcn", Work(1, 1), ours, {"SPU ABY3": figures(400, 1000), "CrypTen": figures(200, 3000)}
    )
    assert found.faster_peer == "CrypTen"
    assert found.summary["additive on 2 against CrypTen"]["times as fast"] == 20
    assert "additive on 2 against SPU ABY3" not in found.summary
    assert found.summary["replicated on 3 against SPU ABY3"] == {
        "times as fast": 20,
        "times as fast on the servers": 40,
        "times fewer bytes": 5,
    }
    assert found.summary["malicious on 4 against replicated on 3"]["times as long"] == 3
    more = found.summary["additive on 8 against additive on 2"]
    assert (more["times the rounds"], more["times the bytes"]) == (1.5, 7)


def test_work_is_counted_as_by_hand():
    convolutions = 104 * (13 * 7 * 128 + 128 * 5 * 256 + 256 * 3 * 128)
    assert Network("fcn", 2).work == (2 * (convolutions + 128 * 26), 2 * 104 * (128 + 256 + 128))
    assert Network("cnn4", 1).work.comparisons == 2 * (25 * 64 + (12 + 6 + 3) * 128) + 512


def test_the_report_sets_each_workload_beside_its_faster_peer_and_its_floor(tmp_path):
    rates = Rates(multiply_adds_a_second=1e9, round_ms=0.1, bytes_a_second=1e9)
    ours = rates.with_floor(Figures(ms=20, server_ms=10, rounds=10, bytes=3_000_000, error=0), 2_000_000)
    peers = {
        "CrypTen": Figures(ms=400, rounds=31, bytes=30_000_000, error=0),
        "SPU": Figures(ms=200, bytes=1, error=0),
    }
    found = summarise("fcn", Work(2_000_000, 4000), {Setup("additive", 2): ours}, peers)
    lines = write_report([found], rates, tmp_path).read_text().splitlines()
    assert "| fcn | 10 | 20 |  | 400 | 200 | 20 | 10 |" in lines
    assert "| fcn | 2 | 4 | 3 | 3.33 | 3 | 1,000 |" in lines
    assert (tmp_path / PLOTS).read_bytes().startswith(b"\x89PNG")


def test_rates_come_from_the_kernel_and_a_real_link():
    assert all(0 < value < float("inf") for _, value in measure_rates())


def test_a_feature_is_called_through_each_interface(services, target, tmp_path):
    with target.http() as http:
        row = next(Interfaces(target, services.client, http, COMMAND, tmp_path).rows([2]))
    assert row.request == "recognize, 2 characters"
    assert min(row.first, row.rest, row.sdk, row.cli) > 0
