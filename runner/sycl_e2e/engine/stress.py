"""Repeats cases on all workers, to measure how often they fail."""

import contextlib
import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from sycl_e2e.engine.events import CaseRepeated, Listener
from sycl_e2e.engine.shard import ShardRun
from sycl_e2e.engine.stopping import Stop, StopReason
from sycl_e2e.engine.survey import Survey
from sycl_e2e.engine.verdicts import describe
from sycl_e2e.errors import DeviceLostError, HostLostError
from sycl_e2e.model.cases import GENERATED, Case, Target
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.settings import Settings
from sycl_e2e.reports.causes import grouped
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.repeats import Finding, Repeats, Tally, next_run
from sycl_e2e.text import printable

Wanted = Callable[[Case, Target], bool] | None  # None for every case on every target
_EVIDENCE_KEPT = 3  # for each case, or for each cause among generated kernels


class Stress:
    """The `Job` of a stress run, and the tallies that it fills in."""

    def __init__(
        self, found: Survey, repeats: Repeats, wanted: Wanted, emit: Listener, stop: Stop
    ) -> None:
        self._repeats, self._emit, self._stop = repeats, emit, stop
        self._lock = threading.Lock()
        # A rate belongs to a device, so even in a pool each has its own tally.
        self._works = [
            replace(work, places=tuple(p for p in work.places if p.target.id == device))
            for work in found.works
            for device in dict.fromkeys(place.target.id for place in work.places)
        ]
        placed = [(c, w.places[0].target, None) for w in self._works for c in w.cases]
        self.tallies = {
            (case.id, target.id): Tally(case, target.id, why)
            for case, target, why in (*placed, *found.unsupported)
            if not wanted or wanted(case, target)
        }
        self._runnable = sum(tally.unsupported is None for tally in self.tallies.values())

    def works(self, workers: int, *, first: bool) -> list[Work]:
        """Each test once for each worker that may run it, as the scheduler keeps to the limits."""
        copies = []
        for work in self._works:
            place = work.places[0]
            cases = [case for case in work.cases if (case.id, place.target.id) in self.tallies]
            count = min([workers, *(size for _, size in place.limits)]) if cases else 0
            pieces = -(-len(cases) // work.test.traits.most_cases)
            copy = replace(work, cases=cases, seconds=work.seconds[: len(cases)], pinned=pieces)
            copies += [copy] * (min(count, 1) if work.alone else count)
        return copies

    def do(self, run: ShardRun) -> None:
        run.settings = replace(run.settings, copy=run.lane.number)
        for batch in run.batches():
            tallies = [self.tallies[case.id, run.target.id] for case in batch]
            while not self._stop.reason and self._once(run, tallies):
                run.result.builds.clear()  # or crashes would grow it without end

    def blame(self, run: ShardRun, case: Case, outcome: Outcome) -> None:
        tally = self.tallies[case.id, run.target.id]
        with self._lock:
            tally.deadline = -math.inf
        self._count(tally, outcome)

    def _once(self, run: ShardRun, tallies: list[Tally]) -> bool:
        with self._lock:
            tally = next_run(tallies, self._repeats, self._runnable, time.monotonic())
            if not tally:
                return False
            explores = GENERATED in tally.case.tags
            settings = replace(
                run.settings,
                seed=run.settings.seed + (0 if self._repeats.same_inputs else tally.started - 1),
                evidence=run.settings.evidence and (explores or tally.failures < _EVIDENCE_KEPT),
            )
        try:
            outcome = run.attempt(tally.case, settings)
        except HostLostError:
            with self._lock:
                tally.lost += 1
            raise
        except DeviceLostError as error:
            self._count(tally, Outcome(Verdict.FAIL, Reason.CRASH, f"the device was lost: {error}"))
            raise
        failed = not outcome.verdict.green
        if failed and explores:
            with contextlib.suppress(HostLostError):  # this failure must still be counted
                self._find_all(run, tally, settings, outcome)
        if failed and not tally.first_failure:
            command = run.reproducer(tally.case, settings, outcome.subcase)
            outcome.output = f"{describe(outcome)}\nreproduce:     {command}"
        self._count(tally, outcome)
        return True

    def _count(self, tally: Tally, outcome: Outcome) -> None:
        failed = not outcome.verdict.green
        with self._lock:
            if outcome.verdict is not Verdict.PASS and not failed:  # so it shows nothing
                expected = outcome.verdict is Verdict.XFAIL
                tally.unsupported = (
                    "it is expected to fail" if expected else printable(outcome.output)
                )
                return
            tally.runs, tally.failures = tally.runs + 1, tally.failures + failed
            tally.first_failure = tally.first_failure or (outcome if failed else None)
        self._emit(CaseRepeated(tally, failed))
        if failed and self._repeats.until_fail:
            self._stop(StopReason.MAX_FAILURES)

    def _find_all(self, run: ShardRun, tally: Tally, settings: Settings, outcome: Outcome) -> None:
        """One faulty kernel must not hide the others of its build."""
        while not outcome.verdict.green:
            self._add_finding(tally, outcome, run.reproducer(tally.case, settings, outcome.subcase))
            if not outcome.subcase or settings.subcase or self._repeats.until_fail:
                break
            settings = replace(settings, resume_after=(*settings.resume_after, outcome.subcase))
            outcome = run.attempt(tally.case, settings)

    def _add_finding(self, tally: Tally, outcome: Outcome, command: str) -> None:
        """A frequent cause must not push the evidence of a rare one out of the folder."""
        case, output = tally.case, describe(outcome)
        finding = Finding(case.id, case.test.name, outcome.verdict, 0.0, tally.device)
        finding.output, finding.reproducer, finding.reason = output, command, outcome.reason
        finding.has_evidence = bool(outcome.evidence)
        with self._lock:
            tally.findings.append(finding)
            alike = next(group for group in by_cause(self.tallies.values()) if finding in group)
            if outcome.evidence and len(alike) > _EVIDENCE_KEPT:
                finding.has_evidence = False
                finding.output = finding.output.rpartition("\nevidence:")[0]
                with contextlib.suppress(OSError):
                    os.unlink(outcome.evidence)


def by_cause(tallies: Iterable[Tally]) -> list[list[Finding]]:
    """The findings on each device. A group begins with one that has evidence, if any has."""
    devices: dict[str, list[Finding]] = defaultdict(list)
    for tally in tallies:
        devices[tally.device] += tally.findings
    groups = (group for found in devices.values() for group in grouped((f.id, f) for f in found))
    return [sorted((f for _, f in group), key=lambda f: not f.has_evidence) for group in groups]
