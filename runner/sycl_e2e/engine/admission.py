"""Lets sites into a run, if they would test the same thing as the others."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from sycl_e2e.engine.journal import RunJournal
from sycl_e2e.engine.sites import Cluster, OpenSite, Site
from sycl_e2e.engine.worker import Connection, Worker
from sycl_e2e.engine.worker_group import WorkerGroup
from sycl_e2e.engine.workload import ask_devices
from sycl_e2e.errors import HostLostError, UsageError
from sycl_e2e.model.cases import Case, CaseProcess
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process.stopping import Stop, StoppedError, StopReason
from sycl_e2e.store.files import note, warn

CONCURRENCY = "concurrency"  # the tag of tests that need work-groups to run at the same time
_POLL = 0.1  # seconds
_OPENED_AT_ONCE = 64


class Admission:
    """Opens sites, and refuses those whose devices or toolchain differ from the majority's."""

    def __init__(
        self,
        cases: Sequence[Case],
        conditions: Conditions,
        journal: RunJournal,
        stop: Stop,
        *,
        stressing: bool,
    ) -> None:
        self._cases = cases
        self._conditions = conditions
        self._journal = journal
        self._stop = stop
        self._looks_for_races = any(_can_show_a_race(case, stressing) for case in cases)
        self._facts: dict[str, str] = {}  # what all admitted sites have in common

    def open_site(self, site: Site, early: Sequence[Connection] = ()) -> OpenSite:
        """Start a site's first worker, and ask that worker which cases its devices can run.

        `early` has the processes that were started for the site's workers, in their order.
        """
        site.open()
        conditions = replace(self._conditions, device_threads=self._device_threads(site))
        unused = iter(early)
        worker = Worker(site.connect, next(unused, None))
        try:
            devices = ask_devices(self._cases, worker, conditions)
            return OpenSite(site, worker, devices, conditions, unused)
        except BaseException:
            worker.close()
            raise

    def first_sites(self, cluster: Cluster) -> list[OpenSite]:
        """Return the sites present at the start. If their toolchains differ, keep the majority."""
        with ThreadPoolExecutor(_OPENED_AT_ONCE) as pool:
            tried = pool.map(self._open_or_refuse, self._first_arrivals(cluster))
            sites = [site for site in tried if site]
        if self._stop.reason:
            raise StoppedError
        if not sites:
            raise UsageError("every worker of the cluster was refused")
        alike: dict[object, list[OpenSite]] = defaultdict(list)
        for site in sites:
            alike[tuple(site.devices.facts.items())].append(site)
        majority, *minorities = sorted(alike.values(), key=len, reverse=True)
        self._facts = majority[0].devices.facts
        if minorities and len(minorities[0]) == len(majority):
            other = minorities[0][0]
            raise UsageError(
                f"{other.site.name} has {self._difference(other)}, such as "
                f"{majority[0].site.name}. Neither side is the larger; stop the workers of one"
            )
        return [site for site in sites if self._agrees_or_refuse(site)]

    def watch(self, cluster: Cluster, group: WorkerGroup, add: Callable[[OpenSite], None]) -> None:
        """Look for hosts that join or leave the cluster, until the run is over.

        Call `add` with each new site that agrees with the others. Stop the run if no worker of the
        `group` can run the remaining cases, and no suitable host joins in time.
        """

        def welcome(site: Site) -> None:
            opened = self._open_or_refuse(site)
            if opened and self._agrees_or_refuse(opened):
                add(opened)

        deadline = None
        while not group.dispatcher.is_over_after(_POLL):
            group.drop_lost_sites()
            for site in cluster.arrivals():
                threading.Thread(target=welcome, args=[site], daemon=True).start()
            if not group.dispatcher.is_stranded():
                deadline = None
            elif deadline is None:
                note(f"no worker can run what is left; waiting {cluster.patience:g} s for one")
                deadline = time.monotonic() + cluster.patience
            elif time.monotonic() > deadline:
                self._stop(StopReason.NO_WORKER)

    def _device_threads(self, site: Site) -> int:
        """Return how many threads a CPU device gets. With only one, no race could show."""
        threads = max(2, site.cores // site.workers)
        asked = os.environ.get("DPCPP_CPU_NUM_CUS", "")
        if asked.isdecimal() and int(asked):
            threads = int(asked)
        if not self._looks_for_races:
            return threads
        if threads == 1:
            warn("DPCPP_CPU_NUM_CUS=1 would hide races; the CPU device gets 2 threads")
        if site.cores == 1:
            warn("only one core is available, so races between work-groups cannot show")
        return max(threads, 2)

    def _first_arrivals(self, cluster: Cluster) -> Sequence[Site]:
        deadline = time.monotonic() + cluster.patience
        sites = cluster.arrivals()
        if not sites:
            note(f"the cluster has no worker yet; waiting {cluster.patience:g} s for one")
        while not sites:
            if self._stop.reason:
                raise StoppedError
            if time.monotonic() > deadline:
                raise UsageError("no worker came; start `dask worker`, or raise --cluster-wait")
            time.sleep(_POLL)
            sites = cluster.arrivals()
        return sites

    def _open_or_refuse(self, site: Site) -> OpenSite | None:
        try:
            return self.open_site(site)
        except (UsageError, HostLostError) as error:
            self._refuse(site, str(error))
        except StoppedError:
            pass
        return None

    def _agrees_or_refuse(self, opened: OpenSite) -> bool:
        difference = self._difference(opened)
        if difference:
            self._refuse(opened.site, f"it has {difference}")
        return not difference

    def _difference(self, opened: OpenSite) -> str:
        """Describe the first way in which a site's devices or toolchain differ from most sites'.

        Return "" if they do not differ.
        """
        for subject, value in opened.devices.facts.items():
            if value != self._facts[subject]:
                return f"the {subject} '{value}', where others have '{self._facts[subject]}'"
        return ""

    def _refuse(self, site: Site, why: str) -> None:
        self._journal.add_note(f"{site.name} is refused: {why}")
        site.close()


def _can_show_a_race(case: Case, stressing: bool) -> bool:
    if CONCURRENCY in case.tags:
        return True
    return stressing and case.test.traits.process is CaseProcess.WORKER
