"""Sets each member's workers to a job, and carries on when a device or a host is lost."""

import contextlib
import functools
import itertools
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from sycl_e2e.engine.lanes import Lane, Lanes
from sycl_e2e.engine.shard import ShardRun
from sycl_e2e.engine.sites import Member
from sycl_e2e.engine.stopping import Stop, StoppedError
from sycl_e2e.engine.worker import Worker
from sycl_e2e.errors import DeviceLostError, HostLostError
from sycl_e2e.model.cases import Case
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.results.record import ShardResult
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.nodes import Node
from sycl_e2e.scheduling.scheduler import Policy, Scheduler, Shard


class Job(Protocol):
    """What is done with each shard: running its cases once, or repeating them."""

    def works(self, workers: int, *, first: bool) -> Sequence[Work]:
        """What there is to do because so many workers have joined."""

    def do(self, run: ShardRun) -> None: ...

    def blame(self, run: ShardRun, case: Case, outcome: Outcome) -> None:
        """The case has this outcome, and must not run again."""


class Crew:
    """All the workers of a run, and what their shards measured."""

    def __init__(
        self,
        job: Job,
        policy: Policy,
        stop: Stop,
        started: float,
        tell: Callable[[str], None],
        complain: Callable[[list[str]], None],
    ) -> None:
        self._job, self._stop, self._started = job, stop, started
        self._tell, self._complain = tell, complain
        self.lanes = Lanes(Scheduler((), (), policy), stop)
        self.shards: list[ShardResult] = []
        self.most_workers = 0  # at any one time
        self._numbers = itertools.count()
        self._present: dict[int, Member] = {}  # by the number of its first worker
        self._cases = 0
        self._lost_on: dict[CaseId, str] = {}  # the site that was lost while each of these ran

    def enrol(self, member: Member, node: Node) -> None:
        with self.lanes.changed:
            works = self._job.works(node.workers, first=not self.most_workers)
            self._cases += sum(len(work.cases) for work in works)
            count = min(node.workers, self._cases)
            workers = [member.worker, *(Worker(member.site.connect) for _ in range(count - 1))]
            node = Node(len(workers), node.host, node.places)
            job, retire = (functools.partial(f, member) for f in (self._run_shard, self._retire))
            self._present[self.lanes.join(works, node, workers, job, retire)] = member
            present = sum(other.site.workers for other in self._present.values())
            self.most_workers = max(self.most_workers, present)

    def look_for_losses(self) -> None:
        """A site may be lost while none of its workers is asking it anything."""
        with self.lanes.changed:
            for number, member in list(self._present.items()):
                if member.site.lost:
                    del self._present[number]
                    self.lanes.scheduler.lose_node(number)
                    self._tell(f"{member.site.name} was lost")
                    member.site.close()

    def _run_shard(self, member: Member, lane: Lane, shard: Shard) -> None:
        result = ShardResult(
            index=next(self._numbers),
            name=shard.name,
            worker=lane.number,
            start=max(time.time() - self._started, 0),
            predicted_seconds=shard.seconds,
            host=member.site.host,
        )
        run = ShardRun(lane, shard, member.settings, result)
        try:
            with contextlib.suppress(StoppedError):
                self._job.do(run)
        except DeviceLostError as error:
            if lane.lose_device():
                where = f" of {member.site.name}" if member.site.name else ""
                self._tell(f"the device {run.target.id}{where} was lost: {error}")
        except HostLostError:
            self._give_back(member.site.name, run)
        if self._stop.reason:
            lane.worker.close()
        self.shards.append(run.finish())
        self._complain(run.problems)

    def _give_back(self, site: str, run: ShardRun) -> None:
        """What was in flight is suspect. If it was so already, it is blamed."""
        suspects = [case.id for case in run.in_flight]
        with self.lanes.changed:
            self.look_for_losses()
            before = {name: self._lost_on.get(name) for name in suspects if run.suspect}
            self._lost_on |= dict.fromkeys(suspects, site)
            blamed = run.lane.give_back(suspects, [name for name in before if before[name]])
        if suspects:
            self._tell(f"lost with {site}: an attempt at {', '.join(suspects)}")
        for case in blamed:
            why = f"its host was lost twice while it ran: {before[case.id]}, then {site}"
            self._job.blame(run, case, Outcome(Verdict.FAIL, Reason.CRASH, why, spoils_worker=True))

    def _retire(self, member: Member, worker: Worker) -> None:
        with contextlib.suppress(HostLostError):
            self._complain(worker.end_sessions(member.settings))
