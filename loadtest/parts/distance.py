"""The FCN with the servers far apart, beside CrypTen and SPU as far apart."""

from pathlib import Path

from inkveil.bench.figures import fastest
from inkveil.bench.target import Target
from loadtest.results import Check, Plot, Section
from loadtest.rig import Rig

DELAY_MS, REPEATS = 20, 5
METHOD = (
    f"The FCN at batch 1, with {DELAY_MS} ms each way between the servers. Inkveil and SPU talk through relays. "
    "CrypTen's connections cannot be relayed, so it sleeps that long in each round, which favours it."
)


def section(rig: Rig, spu: Path) -> Section:
    # It imports torch, which the other parts do without.
    from inkveil.bench.networks import Network

    fcn = Network("fcn", 1)
    with rig.delayed(DELAY_MS):
        ours = fcn.on_inkveil(Target(rig.folder, rig.site.url, rig.site.token), REPEATS)
    peers = fcn.on_peers(spu, REPEATS, DELAY_MS / 1000)
    faster, times = fastest(peers), {name: found.ms for name, found in ({"Inkveil": ours} | peers).items()}
    check = Check(
        claim="It is faster than both peers",
        found=f"{ours.ms:.0f} ms against {times[faster]:.0f} for {faster}",
        passed=ours.ms < times[faster],
    )
    return Section(
        part="distance",
        method=METHOD,
        checks=[check],
        runs=[],
        figures={f"{name}, ms": ms for name, ms in times.items()},
        plots=[Plot(title="Milliseconds", kind="bars", series={"": list(times.items())})],
    )
