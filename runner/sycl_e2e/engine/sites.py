"""Where a run's workers can be: on this machine, or on the hosts of a cluster."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from sycl_e2e.engine.worker import Connection, Worker
from sycl_e2e.engine.workload import SiteDevices
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cases import Case
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process import machine
from sycl_e2e.process.stopping import Stop


class Site(Protocol):
    """Workers that have the same checkout, environment and devices, and are lost together."""

    name: str
    host: str  # sites on one host share the host's limits
    workers: int
    cores: int
    lost: bool

    def open(self) -> None:
        """Prepare the site for a run, or raise a `UsageError` on why it cannot take part."""

    def connect(self) -> Connection:
        """Start a worker's process on the site. Calls to that process may raise `HostLostError`."""

    def close(self) -> None:
        """End every process that the run has on the site."""


class Cluster(Protocol):
    """Sites that come and go."""

    patience: float  # seconds to wait for a site, when there is none

    def open(self, catalog: Catalog, cases: Sequence[Case], stop: Stop) -> None: ...

    def arrivals(self) -> Sequence[Site]:
        """Return the sites that have appeared since the last call, without waiting for any."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class OpenSite:
    """A site whose devices have been asked what they can run."""

    site: Site
    first_worker: Worker  # the one that asked, which is now warm
    devices: SiteDevices
    conditions: Conditions
    early_processes: Iterator[Connection]  # for the second worker, the third and so on


class LocalSite:
    """The one site of a run that has no cluster."""

    def __init__(self, workers: int, connect: Callable[[], Connection]) -> None:
        self.name = ""
        self.host = ""
        self.lost = False
        self.workers = workers
        self.cores = machine.cores()
        self._connect = connect

    def open(self) -> None:
        pass

    def connect(self) -> Connection:
        return self._connect()

    def close(self) -> None:
        pass
