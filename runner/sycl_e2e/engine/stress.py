"""Repeats cases on all workers, to measure how often they fail."""

import threading
import time
from collections.abc import Callable

from msgspec.structs import replace

from sycl_e2e.engine.events import CaseRepeated, Listener
from sycl_e2e.engine.shard import ShardRun
from sycl_e2e.engine.stopping import Stop, StopReason
from sycl_e2e.engine.survey import Survey
from sycl_e2e.engine.verdicts import describe
from sycl_e2e.model.cases import Case, Target
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.repeats import Repeats, Tally, next_run
from sycl_e2e.text import printable

Wanted = Callable[[Case, Target], bool] | None  # None for every case on every target
_EVIDENCE_PER_CASE = 3


class Stress:
    """The job of each shard in a stress run, and the tallies that they fill in."""

    def __init__(
        self, found: Survey, repeats: Repeats, wanted: Wanted, emit: Listener, stop: Stop
    ) -> None:
        self._repeats, self._emit, self._stop = repeats, emit, stop
        self._lock = threading.Lock()
        # A rate belongs to a device, so even in a pool each has its own tally.
        self._works = [replace(w, places=(place,)) for w in found.works for place in w.places]
        placed = [(c, w.places[0].target, None) for w in self._works for c in w.cases]
        self.tallies = {
            (case.id, target.id): Tally(case, target.id, why)
            for case, target, why in (*placed, *found.unsupported)
            if not wanted or wanted(case, target)
        }

    def copies(self, workers: int) -> list[Work]:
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

    def repeat(self, run: ShardRun) -> None:
        run.settings = replace(run.settings, copy=run.lane.number)
        for batch in run.batches():
            tallies = [self.tallies[case.id, run.target.id] for case in batch]
            while not self._stop.reason and self._once(run, tallies):
                run.result.builds.clear()  # or crashes would grow it without end

    def _once(self, run: ShardRun, tallies: list[Tally]) -> bool:
        with self._lock:
            tally = next_run(tallies, self._repeats, len(self.tallies), time.monotonic())
            if not tally:
                return False
            settings = replace(
                run.settings,
                seed=run.settings.seed + (0 if self._repeats.same_inputs else tally.started - 1),
                evidence=run.settings.evidence and tally.failures < _EVIDENCE_PER_CASE,
            )
        outcome = run.attempt(tally.case, settings)
        failed = not outcome.verdict.green
        if failed and not tally.first_failure:
            command = run.reproducer(tally.case, settings, outcome.subcase)
            outcome.output = f"{describe(outcome)}\nreproduce:     {command}"
        with self._lock:
            if outcome.verdict is not Verdict.PASS and not failed:  # so it shows nothing
                expected = outcome.verdict is Verdict.XFAIL
                tally.unsupported = (
                    "it is expected to fail" if expected else printable(outcome.output)
                )
                return True
            tally.runs, tally.failures = tally.runs + 1, tally.failures + failed
            tally.first_failure = tally.first_failure or (outcome if failed else None)
        self._emit(CaseRepeated(tally, failed))
        if failed and self._repeats.until_fail:
            self._stop(StopReason.MAX_FAILURES)
        return True
