"""Lets sites into a run, if they would test the same thing as the others."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from sycl_e2e.engine.crew import Crew
from sycl_e2e.engine.sites import Cluster, Member, Site
from sycl_e2e.engine.stopping import Stop, StoppedError, StopReason
from sycl_e2e.engine.survey import device_threads, probe
from sycl_e2e.engine.worker import Worker
from sycl_e2e.errors import HostLostError, UsageError
from sycl_e2e.model.cases import Case
from sycl_e2e.model.settings import Settings
from sycl_e2e.store.files import note

_POLL, _AT_ONCE = 0.1, 64


class Roster:
    """`tell` is given each refusal, for the record."""

    def __init__(
        self,
        cases: Sequence[Case],
        settings: Settings,
        stop: Stop,
        tell: Callable[[str], None],
        *,
        stressing: bool,
    ) -> None:
        self._cases, self._settings, self._stressing = cases, settings, stressing
        self._stop, self._tell = stop, tell
        self._facts: dict[str, str] = {}  # what all members have in common

    def member(self, site: Site) -> Member:
        site.open()
        threads = device_threads(self._cases, site.cores, site.workers, stressing=self._stressing)
        worker, settings = Worker(site.connect), replace(self._settings, device_threads=threads)
        try:
            return Member(site, worker, probe(self._cases, worker, settings), settings)
        except BaseException:
            worker.close()
            raise

    def gather(self, cluster: Cluster) -> list[Member]:
        """Those that are there at the start. The client may have no device, so most decide."""
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            members = list(filter(None, pool.map(self._vetted, self._first_arrivals(cluster))))
        if self._stop.reason:
            raise StoppedError
        if not members:
            raise UsageError("every worker of the cluster was refused")
        camps: dict[object, list[Member]] = defaultdict(list)
        for member in members:
            camps[tuple(member.offer.facts.items())].append(member)
        most, *others = sorted(camps.values(), key=len, reverse=True)
        self._facts = most[0].offer.facts
        if others and len(others[0]) == len(most):
            raise UsageError(
                f"{others[0][0].site.name} has {self._difference(others[0][0])}, such as "
                f"{most[0].site.name}. Neither side is the larger; stop the workers of one"
            )
        return list(filter(self._agrees, members))

    def watch(self, cluster: Cluster, crew: Crew, enrol: Callable[[Member], None]) -> None:
        """Lets newcomers in until the run is over, and stops it if none comes when it must."""

        def welcome(site: Site) -> None:
            if (member := self._vetted(site)) and self._agrees(member):
                enrol(member)

        deadline = None
        while not crew.lanes.wait_for_end(_POLL):
            crew.look_for_losses()
            for site in cluster.arrivals():
                threading.Thread(target=welcome, args=[site], daemon=True).start()
            if not crew.lanes.stranded():
                deadline = None
            elif deadline is None:
                note(f"no worker can run what is left; waiting {cluster.patience:g} s for one")
                deadline = time.monotonic() + cluster.patience
            elif time.monotonic() > deadline:
                self._stop(StopReason.NO_WORKER)

    def _first_arrivals(self, cluster: Cluster) -> Sequence[Site]:
        deadline = time.monotonic() + cluster.patience
        if not (sites := cluster.arrivals()):
            note(f"the cluster has no worker yet; waiting {cluster.patience:g} s for one")
        while not sites:
            if self._stop.reason:
                raise StoppedError
            if time.monotonic() > deadline:
                raise UsageError("no worker came; start `dask worker`, or raise --cluster-wait")
            time.sleep(_POLL)
            sites = cluster.arrivals()
        return sites

    def _vetted(self, site: Site) -> Member | None:
        try:
            return self.member(site)
        except (UsageError, HostLostError) as error:
            self._refuse(site, str(error))
        except StoppedError:
            pass
        return None

    def _agrees(self, member: Member) -> bool:
        if difference := self._difference(member):
            self._refuse(member.site, f"it has {difference}")
        return not difference

    def _difference(self, member: Member) -> str:
        for subject, value in member.offer.facts.items():
            if value != self._facts[subject]:
                return f"the {subject} '{value}', where others have '{self._facts[subject]}'"
        return ""

    def _refuse(self, site: Site, why: str) -> None:
        self._tell(f"{site.name} is refused: {why}")
        site.close()
