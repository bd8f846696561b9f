"""Where a run's workers can be: on this machine, or on the hosts of a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from sycl_e2e.engine import machine
from sycl_e2e.engine.stopping import Stop
from sycl_e2e.engine.survey import Offer
from sycl_e2e.engine.worker import Connection, Worker
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cases import Case
from sycl_e2e.model.settings import Settings


class Site(Protocol):
    """Workers that have the same checkout, environment and devices, and are lost together."""

    name: str
    host: str  # sites with the same one share its limits
    workers: int
    cores: int
    lost: bool

    def open(self) -> None:
        """Called first. A `UsageError` says why the site cannot take part."""

    def connect(self) -> Connection:
        """A new child. Its calls may raise `HostLostError`."""

    def close(self) -> None:
        """Ends all that runs there."""


class Cluster(Protocol):
    """Sites that come and go."""

    patience: float  # seconds to wait for one, when none is there

    def open(self, catalog: Catalog, cases: Sequence[Case], stop: Stop) -> None: ...

    def arrivals(self) -> Sequence[Site]:
        """Those that are new since the last call. It does not wait."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Member:
    """A site whose devices have been asked what they can run."""

    site: Site
    worker: Worker  # the one that asked, which is now warm
    offer: Offer
    settings: Settings


class Here:
    """The one site of a run that has no cluster."""

    def __init__(self, workers: int, connect: Callable[[], Connection]) -> None:
        self.name, self.host, self.lost = "", "", False
        self.workers, self.cores, self._connect = workers, machine.cores(), connect

    def open(self) -> None:
        pass

    def connect(self) -> Connection:
        return self._connect()

    def close(self) -> None:
        pass
