"""Sets the workers of every site to a job, and carries on when a device or a host is lost."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec.structs import replace

from sycl_e2e.engine.attempts import Attempts
from sycl_e2e.engine.devices.health import Health
from sycl_e2e.engine.dispatcher import Dispatcher, WorkerThread
from sycl_e2e.engine.journal import RunJournal
from sycl_e2e.engine.sessions import Sessions
from sycl_e2e.engine.sites import OpenSite, Site
from sycl_e2e.engine.worker import Worker
from sycl_e2e.errors import DeviceLostError, HostLostError
from sycl_e2e.model.cases import Case
from sycl_e2e.model.config import Config
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.process.stopping import Stop, StoppedError
from sycl_e2e.results.record import ShardResult
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.nodes import Node
from sycl_e2e.scheduling.scheduler import Policy, Scheduler, Shard


class Job(Protocol):
    """What is done with each shard, such as running its cases once or repeating them."""

    def works(self, workers: int, *, first: bool) -> Sequence[Work]:
        """Return the work to add when a site with this many workers joins the run.

        `first` is true for the first site of the run.
        """

    def run_shard(self, attempts: Attempts) -> None:
        """Run the cases of one shard, and report their results.

        `attempts` yields the shard's batches, and builds and runs their cases in the shard's
        worker. This is called in that worker's thread.
        """

    def blame(self, attempts: Attempts, case: Case, outcome: Outcome) -> None:
        """Report `outcome` as a case's final result, without running the case again.

        This is called for a case that has lost its host twice. `attempts` stands for the case's
        shard.
        """


class WorkerGroup:
    """The workers that do one job."""

    def __init__(
        self,
        job: Job,
        policy: Policy,
        config: Config,
        journal: RunJournal,
        stop: Stop,
        version: Callable[[], int],
        health_of: Callable[[Site], Health],
    ) -> None:
        self._health_of = health_of
        self._version = version  # of the catalog
        self.dispatcher = Dispatcher(Scheduler((), (), policy), stop)
        self.most_workers = 0  # at any one time
        self._job = job
        self._config = config
        self._journal = journal
        self._stop = stop
        self._present: dict[int, OpenSite] = {}  # by the number of the site's first worker
        self._case_count = 0
        self._lost_with: dict[str, str] = {}  # for each of these cases, the site that it lost

    def add_site(self, site: OpenSite, node: Node) -> None:
        """Start the site's workers, but no more workers than there are cases.

        `node` describes the same site to the scheduler.
        """
        with self.dispatcher.changed:
            works = self._job.works(node.workers, first=not self.most_workers)
            self._case_count += sum(len(work.cases) for work in works)
            if self.dispatcher.slots is not None:  # the cases are still to come
                self._case_count = node.workers
            workers = [site.first_worker]
            while len(workers) < min(node.workers, self._case_count):
                workers.append(Worker(site.site.connect, next(site.early_processes, None)))
            first_number = self.dispatcher.add_workers(
                works,
                Node(len(workers), node.host, node.places),
                workers,
                functools.partial(self._run_shard, site),
                functools.partial(self._retire, site),
            )
            self._present[first_number] = site
            present = sum(other.site.workers for other in self._present.values())
            self.most_workers = max(self.most_workers, present)

    def drop_lost_sites(self) -> None:
        """Stop giving shards to each site that is lost, even if no worker there has noticed."""
        with self.dispatcher.changed:
            for number, opened in list(self._present.items()):
                if opened.site.lost:
                    del self._present[number]
                    self.dispatcher.scheduler.lose_node(number)
                    self._journal.add_note(f"{opened.site.name} was lost")
                    opened.site.close()

    def _run_shard(self, opened: OpenSite, thread: WorkerThread, shard: Shard) -> None:
        result = ShardResult(
            index=self._journal.next_shard_index(),
            name=shard.name,
            worker=thread.number,
            start=self._journal.seconds,
            predicted_seconds=shard.seconds,
            host=opened.site.host,
        )
        conditions = replace(opened.conditions, worker=thread.number)
        health = self._health_of(opened.site)
        attempts = Attempts(thread, shard, conditions, self._config, self._journal, result, health)
        try:
            with contextlib.suppress(StoppedError):
                if thread.worker.version != self._version():  # its process lacks the newest tests
                    self._retire(opened, thread)
                    thread.worker.version = self._version()
                self._job.run_shard(attempts)
        except DeviceLostError as error:
            if thread.lose_device():
                health.note_loss(attempts.target, str(error))
        except HostLostError as error:
            self._requeue(opened.site.name, attempts, error.in_flight)
        if self._stop.reason:
            thread.worker.close()
        self._journal.shards.append(attempts.finish())

    def _requeue(self, site: str, attempts: Attempts, in_flight: Sequence[str]) -> None:
        """Requeue the unfinished cases of a shard whose host was lost.

        `site` is the host's name, `attempts` stands for the shard, and `in_flight` has the ids of
        the cases that were running. Fail such a case if it has now lost two hosts.
        """
        with self.dispatcher.changed:
            self.drop_lost_sites()
            first_losses = {}
            if attempts.suspect:
                known = self._lost_with
                first_losses = {name: known[name] for name in in_flight if name in known}
            self._lost_with |= dict.fromkeys(in_flight, site)
            blamed = attempts.thread.give_back(in_flight, first_losses)
        if in_flight:
            self._journal.add_note(f"lost with {site}: an attempt at {', '.join(in_flight)}")
        for case in blamed:
            why = f"its host was lost twice while it ran: {first_losses[case.id]}, then {site}"
            outcome = Outcome(Verdict.FAIL, Reason.CRASH, why, spoils_worker=True)
            self._job.blame(attempts, case, outcome)

    def _retire(self, opened: OpenSite, thread: WorkerThread) -> None:
        thread.worker.resume()
        with contextlib.suppress(HostLostError):
            Sessions(thread.worker, self._journal).replace_process(opened.conditions)
