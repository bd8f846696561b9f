"""Runs the steps of one case, and tells each step's failures from the failure that is sought."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

from msgspec.structs import replace

from sycl_e2e.bisecting.odds import Measured, Odds, Stated
from sycl_e2e.bisecting.search import Finding, Search
from sycl_e2e.bisecting.steps import Observation, Request, Step, observe
from sycl_e2e.listing.selection import Selection
from sycl_e2e.model.cases import Case, CaseProcess
from sycl_e2e.reports.causes import grouped
from sycl_e2e.results import rates
from sycl_e2e.results.record import CaseResult
from sycl_e2e.scheduling.repeats import Repeats
from sycl_e2e.text import counted

_FAILURES_IF_STEADY = 5  # to measure a failure that comes every time
_FAILURES_IF_RARE = 10
_PATIENCE_IF_RARE = 30  # once a failure has come, measuring may take this many times as long


class Limits(NamedTuple):
    """How hard to look for the failure in the first place."""

    runs: int
    seconds: float
    rate: float | None  # if the user knows it
    text: str | None  # that the failure's output must hold


@dataclass(frozen=True)
class Failure:
    """The failure that is sought."""

    example: CaseResult
    odds: Odds
    observation: Observation  # in which it was found
    text: str | None = None  # that its output must hold
    by_reason_only: bool = False  # where a step's own output disturbs the messages

    def is_like(self, other: CaseResult) -> bool:
        if (self.text or "") not in other.output:
            return False
        if self.by_reason_only:
            return (other.verdict, other.reason) == (self.example.verdict, self.example.reason)
        return len(grouped([("", self.example), ("", other)])) == 1


class Bisector:
    """Runs one case under any step. `say` gets a line of progress for each."""

    def __init__(
        self, selection: Selection, case: Case, limits: Limits, say: Callable[[str], None]
    ) -> None:
        self.selection = selection
        self.case = case
        self.limits = limits
        self.say = say
        self.seen: dict[str, Observation] = {}  # the latest, by the step's name

    def measure(self, step: Step) -> Failure | None:
        """Return the step's failure with its rate, or None. `seen` then tells why there is none."""
        limits = self.limits
        enough = 1 if limits.rate else _FAILURES_IF_STEADY
        seen = self.observe(step, Repeats(limits.runs, limits.seconds, most_failures=enough))
        wanted = [one for one in seen.failures if (limits.text or "") in one.output]
        if not wanted:
            return None
        example = max(grouped(("", one) for one in wanted), key=len)[0][1]
        if limits.rate:
            self.say(f"{step.name}: fails: {describe(example)}")
            return Failure(example, Stated(limits.rate), seen, limits.text)
        like_it = Failure(example, Stated(1), seen, limits.text).is_like
        failures, runs = sum(map(like_it, wanted)), seen.runs
        if failures < _FAILURES_IF_STEADY or failures < runs:
            repeats = Repeats(_PATIENCE_IF_RARE * runs, most_failures=_FAILURES_IF_RARE - failures)
            more = self.observe(step, repeats) if failures < _FAILURES_IF_RARE else Observation()
            failures, runs = failures + sum(map(like_it, more.failures)), runs + more.runs
        self.say(f"{step.name}: {rates.describe(failures, runs)}: {describe(example)}")
        return Failure(example, Measured(failures, runs), seen, limits.text)

    def judge(self, step: Step, failure: Failure, runs: int) -> Finding:
        """Run a step until the failure comes, but at most so many times. Say what came of it."""
        finding, words = self._judge(step, failure, runs)
        changed = set(self.seen[step.name].devices) - set(failure.observation.devices)
        software = "".join(f" ({device.software})" for device in changed)
        self.say(f"{step.name}{software}: {words}")
        return finding

    def search(self, step_at: Callable[[int], Step], search: Search, failure: Failure) -> None:
        """Carry a search to its end. `step_at` makes the step with a given number."""
        workers = step_at(0).spec.workers
        # The steps of any other kind of test would write to the same files.
        at_once = workers if self.case.test.traits.process is CaseProcess.WORKER else 1

        def try_steps(numbers: Sequence[int], runs: int) -> list[Finding]:
            def judge(number: int) -> Finding:
                step = step_at(number)
                own_share = replace(step.spec, workers=max(workers // len(numbers), 1))
                return self.judge(Step(step.name, own_share), failure, runs)

            with ThreadPool(len(numbers)) as pool:  # which does not wait after an interrupt
                return pool.map(judge, numbers)

        search.run(try_steps, at_once)

    def observe(self, step: Step, repeats: Repeats) -> Observation:
        """Repeat the case under a step. A few runs get one worker, as each worker must compile."""
        spec = step.spec
        if (repeats.count or 0) <= _FAILURES_IF_RARE:
            spec = replace(spec, workers=1)
        repeats = Repeats(
            repeats.count, repeats.duration, same_inputs=True, most_failures=repeats.most_failures
        )
        self.seen[step.name] = observe(Request(self.selection, spec, repeats))
        return self.seen[step.name]

    def _judge(self, step: Step, failure: Failure, runs: int) -> tuple[Finding, str]:
        passes, others = 0, []
        while passes < runs:
            seen = self.observe(step, Repeats(runs - passes, most_failures=1))
            if any(map(failure.is_like, seen.failures)):
                return Finding.BAD, "bad"
            if seen.obstacle:
                return Finding.SKIPPED, f"skipped: {seen.obstacle}"
            passes += seen.runs - len(seen.failures)
            others += seen.failures
            if len(others) > passes:
                return (
                    Finding.SKIPPED,
                    f"skipped, as it fails in another way: {describe(others[0])}",
                )
        return Finding.GOOD, f"good in {counted(passes, 'run')}"


def describe(failure: CaseResult) -> str:
    """Return a few words on how a case has failed."""
    return ": ".join(filter(None, (failure.reason or failure.verdict, failure.message)))


def why_no_failure(bisector: Bisector, step: Step) -> str:
    """Return why `measure` has found no failure under a step."""
    seen = bisector.seen[step.name]
    if seen.obstacle:
        return f"it cannot run: {seen.obstacle}"
    if seen.failures:
        return f"its output lacks '{bisector.limits.text}': {describe(seen.failures[0])}"
    return f"it passed {counted(seen.runs, 'run')}"
