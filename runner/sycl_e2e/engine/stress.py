"""Repeats cases on all workers, to measure how often they fail."""

import contextlib
import math
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from sycl_e2e.engine.attempts import Attempts
from sycl_e2e.engine.events import CaseRepeated, Listener
from sycl_e2e.engine.verdicts import describe, message
from sycl_e2e.engine.workload import Workload
from sycl_e2e.errors import DeviceLostError, HostLostError
from sycl_e2e.model.cases import GENERATED, Case, Target
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process.stopping import Stop, StopReason
from sycl_e2e.reports.causes import grouped
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.repeats import Finding, Repeats, Tally, next_run
from sycl_e2e.text import printable

Wanted = Callable[[Case, Target], bool] | None  # None for every case on every target
_EVIDENCE_KEPT = 3  # for each case, or for each cause among generated kernels


class Stress:
    """The `Job` of a stress run, and the tallies that the job fills in."""

    def __init__(
        self, workload: Workload, repeats: Repeats, wanted: Wanted, emit: Listener, stop: Stop
    ) -> None:
        self._repeats = repeats
        self._emit = emit
        self._stop = stop
        self._lock = threading.Lock()
        # A rate belongs to a device, so even in a pool each device has its own tally.
        self._works = [one for work in workload.works for one in _for_each_device(work)]
        placed: list[tuple[Case, Target, str | None]] = []
        for work in self._works:
            placed += [(case, work.places[0].target, None) for case in work.cases]
        self.tallies = {
            (case.id, target.id): Tally(case, target.id, why, target.devices)
            for case, target, why in (*placed, *workload.unsupported)
            if not wanted or wanted(case, target)
        }
        self._runnable = sum(tally.unsupported is None for tally in self.tallies.values())

    def works(self, workers: int, *, first: bool) -> list[Work]:
        """Return the work to queue when `workers` new workers join the stress run.

        Each worker gets its own copy of each test, as far as the limits on parallel runs allow.
        """
        copies = []
        for work in self._works:
            place = work.places[0]
            cases = [case for case in work.cases if (case.id, place.target.id) in self.tallies]
            if not cases:
                continue
            count = min([workers, *(size for _, size in place.limits)])
            if work.alone:
                count = 1
            builds = math.ceil(len(cases) / work.test.traits.most_cases)
            copy = replace(work, cases=cases, seconds=work.seconds[: len(cases)], pinned=builds)
            copies += [copy] * count
        return copies

    def run_shard(self, attempts: Attempts) -> None:
        attempts.conditions = replace(attempts.conditions, copy=attempts.thread.number)
        for batch in attempts.batches():
            tallies = [self.tallies[case.id, attempts.target.id] for case in batch]
            while not self._stop.reason and self._repeat_once(attempts, tallies):
                attempts.result.builds.clear()  # or crashes would grow the list without end

    def blame(self, attempts: Attempts, case: Case, outcome: Outcome) -> None:
        tally = self.tallies[case.id, attempts.target.id]
        with self._lock:
            tally.deadline = -math.inf
        self._count(tally, outcome)

    def _repeat_once(self, attempts: Attempts, tallies: list[Tally]) -> bool:
        """Run once the case, among `tallies`, that has had the fewest runs, and count the result.

        `attempts` runs cases in this thread's worker. Return False if no case needs another run.
        """
        with self._lock:
            tally = next_run(tallies, self._repeats, self._runnable, time.monotonic())
            if not tally:
                return False
            conditions = self._conditions_for(tally, attempts.conditions)
        try:
            outcome = attempts.attempt(tally.case, conditions)
        except HostLostError:
            with self._lock:
                tally.lost += 1
            raise
        except DeviceLostError as error:
            if not tally.failures:  # or the run that lost the device has been counted
                why = f"the device was lost: {error}"
                self._count(tally, Outcome(Verdict.FAIL, Reason.CRASH, why))
            raise
        if attempts.guard.was_interrupted and not outcome.verdict.green:
            with self._lock:
                tally.lost += 1  # another run has been counted for the hang
            return True
        if outcome.verdict.failed and (hang := attempts.guard.hang):
            outcome.output += f"\n{hang.aftermath}"
        if outcome.earlier and outcome.verdict.green:  # the suite's own tool has retried a failure
            first = outcome.earlier[0]
            outcome = Outcome(first.verdict, Reason.WRONG_RESULT, first.output)
        if conditions.spec.runs_disabled:
            _ignore_expectation(outcome)
        if not outcome.verdict.green:
            if GENERATED in tally.case.tags:
                with contextlib.suppress(HostLostError):  # this failure must still be counted
                    self._find_all_failures(attempts, tally, conditions, outcome)
            if not tally.first_failure:
                outcome.message = message(outcome)  # before the output gets more lines
                command = attempts.reproducer(tally.case, conditions, outcome.subcase)
                outcome.output = f"{describe(outcome)}\nreproduce:     {command}"
        self._count(tally, outcome)
        return True

    def _conditions_for(self, tally: Tally, conditions: Conditions) -> Conditions:
        """Return the conditions for the next repeat of the tally's case in a stress run.

        Each repeat gets a new seed, unless the inputs are to stay the same. No more evidence is
        saved once the case has failed a few times.
        """
        seed = conditions.spec.seed
        if not self._repeats.same_inputs:
            seed += tally.started - 1
        has_room = GENERATED in tally.case.tags or tally.failures < _EVIDENCE_KEPT
        return conditions.with_spec(seed=seed, evidence=conditions.spec.evidence and has_room)

    def _count(self, tally: Tally, outcome: Outcome) -> None:
        failed = not outcome.verdict.green
        with self._lock:
            if outcome.verdict is Verdict.XFAIL:
                tally.unsupported = "it is expected to fail"
                return
            if outcome.verdict is not Verdict.PASS and not failed:
                tally.unsupported = printable(outcome.output)
                return
            tally.runs += 1
            if failed:
                tally.failures += 1
                tally.first_failure = tally.first_failure or outcome
                if self._repeats.most_failures:
                    tally.kept_failures.append(outcome)
        self._emit(CaseRepeated(failed))
        if failed and self._repeats.until_fail:
            self._stop(StopReason.MAX_FAILURES)

    def _find_all_failures(
        self, attempts: Attempts, tally: Tally, conditions: Conditions, outcome: Outcome
    ) -> None:
        """Record the failure in `outcome`, and then run the case's remaining subcases to find more.

        Each subcase is a generated kernel, and one bad kernel must not hide another. The failures
        are added to `tally`. `attempts` runs cases in this thread's worker.
        """
        while not outcome.verdict.green:
            command = attempts.reproducer(tally.case, conditions, outcome.subcase)
            self._add_finding(tally, outcome, command)
            if not outcome.subcase or conditions.spec.subcase or self._repeats.until_fail:
                break
            done = (*conditions.resume_after, outcome.subcase)
            conditions = replace(conditions, resume_after=done)
            outcome = attempts.attempt(tally.case, conditions)

    def _add_finding(self, tally: Tally, outcome: Outcome, command: str) -> None:
        """Add a generated kernel's failure to the tally, with the `command` that reproduces it.

        Delete the failure's evidence file if enough failures of the same cause already have one.
        """
        case = tally.case
        finding = Finding(case.id, case.test.name, outcome.verdict, 0.0, tally.device)
        finding.message = message(outcome)
        finding.reason = outcome.reason
        finding.reproducer = command
        finding.output = describe(outcome)
        with self._lock:
            tally.findings.append(finding)
            alike = next(group for group in by_cause(self.tallies.values()) if finding in group)
            # A frequent cause must not push the evidence of a rare one out of the folder.
            if outcome.evidence and len(alike) > _EVIDENCE_KEPT:
                with contextlib.suppress(OSError):
                    os.unlink(outcome.evidence)
                outcome.evidence = ""
            finding.has_evidence = bool(outcome.evidence)
            finding.output = describe(outcome)


def _ignore_expectation(outcome: Outcome) -> None:
    """Give an outcome the verdict that it would have if no failure were expected."""
    if outcome.verdict is Verdict.XFAIL:
        outcome.verdict, outcome.reason = Verdict.FAIL, Reason.WRONG_RESULT
    elif outcome.verdict is Verdict.XPASS:
        outcome.verdict = Verdict.PASS


def _for_each_device(work: Work) -> list[Work]:
    by_device = defaultdict(list)
    for place in work.places:
        by_device[place.target.id].append(place)
    return [replace(work, places=tuple(places)) for places in by_device.values()]


def by_cause(tallies: Iterable[Tally]) -> list[list[Finding]]:
    """Group the failures of each device by cause. A failure with evidence leads its group."""
    by_device: dict[str, list[Finding]] = defaultdict(list)
    for tally in tallies:
        by_device[tally.device] += tally.findings
    causes = []
    for findings in by_device.values():
        for group in grouped((finding.id, finding) for finding in findings):
            alike = [finding for _, finding in group]
            causes.append(sorted(alike, key=lambda finding: not finding.has_evidence))
    return causes
