"""Grants epochs, and walks jobs ahead of the servers to make the leader's corrections."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from inkveil.errors import epoch_changed, parse
from inkveil.mpc.additive.party import Dealer
from inkveil.mpc.protocol import Protocol
from inkveil.mpc.randomness import new_key
from inkveil.mpc.ring import Ring, nothing
from inkveil.mpc.sharing import LEADER
from inkveil.mpc.steps import Finished, Step
from inkveil.wire.cluster import Cluster
from inkveil.wire.corrections import Sender
from inkveil.wire.dealing import (
    Grant,
    LoadedWeights,
    Order,
    SpentTickets,
    implementation,
    job_stream,
    weight_stream,
)
from inkveil.wire.jobs import Weights
from inkveil.wire.link import NO_CHANNEL, Frame, Kind, Link
from inkveil.wire.mesh import Handler, Mesh
from inkveil.wire.pacing import Pace
from inkveil_services.common.monitor import start_monitor
from inkveil_services.common.settings import Settings

log = logging.getLogger(__name__)


class DealerEpoch:
    def __init__(self, parties: int, protocol: Callable[[Dealer], Protocol]) -> None:
        self._protocol = protocol
        self.id = secrets.token_bytes(32)
        self.keys = [new_key() for _ in range(parties)]
        self.spent = SpentTickets()
        self._loaded = LoadedWeights()

    async def masks(self, weights: Weights) -> Any:
        if (loaded := self._loaded.get(weights)) is None:
            dealer = Dealer([weight_stream(key, weights) for key in self.keys])
            step = weights.load(self._protocol(dealer), nothing(weights.size))
            loaded = await _walk(step, Pace(weights.size))
            self._loaded.put(weights, loaded)
        return loaded


async def _walk[T](step: Step[T], pace: Pace, sender: Sender | None = None) -> T:
    """The dealer's rounds are empty, so it waits only when it is too far ahead."""
    arrived: list[Ring] | None = None
    while True:
        turn, arrived = await pace.advance(step, arrived), []
        if sender:
            await sender.end_round()
        if isinstance(turn, Finished):
            return cast(T, turn.result)


class DealerService:
    def __init__(self, folder: Path, settings: Settings) -> None:
        cluster = Cluster.read(folder)
        self._settings, self._protocol = settings, implementation(cluster.protocol)
        self._address = settings.listening_at(cluster.addresses(settings.group)["dealer"])
        self._roles, self._overhead = cluster.server_roles, cluster.overhead
        handlers: dict[tuple[str, Kind], Handler] = {
            (role, Kind.RENEW): self._on_renew for role in self._roles
        }
        handlers[self._roles[LEADER], Kind.ORDER] = self._on_order
        self._mesh = Mesh(cluster, settings.group, folder / "dealer", handlers)
        self._epoch: DealerEpoch | None = None

    async def run(self) -> None:
        await self._mesh.listen(self._address, self._roles)
        start_monitor(self._settings, self._address, lambda: True)
        await asyncio.Future()

    async def _on_renew(self, server: Link, frame: Frame) -> None:
        if self._mesh.missing(self._roles):
            return
        epoch = self._epoch = DealerEpoch(len(self._roles), self._protocol)
        log.info("granting epoch %s, as %s asked", epoch.id[:4].hex(), server.peer)
        for link, key in zip(self._mesh.links(self._roles), epoch.keys, strict=True):
            link.send(Kind.EPOCH, NO_CHANNEL, Grant(epoch=epoch.id, key=key).encode())

    async def _on_order(self, leader: Link, frame: Frame) -> None:
        order, epoch = parse(Order, frame.payload.tobytes()), self._epoch
        if epoch is None or order.epoch != epoch.id:
            raise epoch_changed()
        epoch.spent.spend(order.ticket)
        # Opened first, so that it hears if the leader gives the job up meanwhile.
        with leader.open(frame.channel) as channel:
            loaded = [await epoch.masks(weights) for weights in order.job.weights()]
            dealer = Dealer([job_stream(key, order.ticket) for key in epoch.keys])
            await leader.drain()
            step, sender = order.job.rehearse(self._protocol(dealer), loaded), Sender(channel, dealer)
            await _walk(step, Pace(order.job.effort * self._overhead, order.job), sender)
            sender.flush()
