"""What a run shows while it goes: a bar on a terminal, lit's lines on a pipe."""

import sys
import time
from argparse import Namespace
from typing import TYPE_CHECKING, Self

from sycl_e2e.engine.events import CaseFinished, CaseRepeated, Event, RunFinished, RunStarted
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.console import say
from sycl_e2e.reports.formats import details
from sycl_e2e.reports.summary import print_groups, print_slowest, print_summary
from sycl_e2e.results.record import CaseResult, result_name
from sycl_e2e.store.files import warn
from sycl_e2e.text import counted

if TYPE_CHECKING:
    import rich.progress

_RULE = "*" * 20


class Progress:
    """Shows a run's events. `flags` are those of `run`."""

    def __init__(self, flags: Namespace, excluded: int) -> None:
        self._flags = flags
        self._excluded = excluded
        self._done = 0.0  # the predicted seconds of the cases that have finished
        self._failed = 0
        flags.verbose |= flags.test_output not in (None, "off")
        flags.show_all |= flags.test_output == "all"
        flags.succinct |= flags.print_result_after not in (None, "all")
        self._brief = not (flags.verbose or flags.show_all)
        self._bar = None
        if sys.stdout.isatty() and flags.progress_bar and not flags.quiet:
            self._bar = _bar()

    def show(self, event: Event) -> None:
        match event:
            case RunStarted():
                self._start(event)
            case CaseFinished(result):
                self._show_case(result)
            case RunFinished(record, stopped):
                if self._bar:
                    self._bar.stop()
                if stopped and Verdict.SKIPPED in record.counts():
                    warn(f"{stopped}; the remaining cases did not run")
                if self._flags.time_tests:
                    print_slowest(record)
                print_groups(record, map(Verdict, self._flags.shown or ()))
                print_summary(
                    record,
                    excluded=self._excluded,
                    quiet=self._flags.quiet,
                    brief=self._brief,
                    repeating=True,
                )

    def _start(self, event: RunStarted) -> None:
        self._record = event.record
        plan = event.plan
        self._several = max(event.targets.values(), default=1) > 1
        if not self._flags.quiet:
            for device in event.record.devices:
                say(f"-- {device.id}: {device}")
            cases = counted(event.record.assigned, "case")
            shards = counted(len(plan.shards), "shard")
            say(f"-- Testing: {cases} in {shards}, {counted(plan.workers, 'worker')} --")
            for line in event.header:
                say(f"-- {line} --")
        if self._bar:
            self._weights = {c.id: s.seconds / len(s.cases) for s in plan.shards for c in s.cases}
            self._total = sum(shard.seconds for shard in plan.shards)
            self._task = self._bar.add_task("", total=self._total, eta=self._eta())
            self._bar.start()

    def _show_case(self, case: CaseResult) -> None:
        flags = self._flags
        count = f"{len(self._record.cases)} of {self._record.assigned}"
        self._failed += case.verdict.failed
        flaky = case.verdict in (Verdict.FLAKYPASS, Verdict.QUARANTINED)
        detailed = case.verdict.failed or flags.show_all or (flaky and not flags.quiet)
        if detailed or not (flags.quiet or flags.succinct or self._bar):
            if self._bar:
                self._bar.stop()
            self._print(case, count, detailed)
            if self._bar:
                self._bar.start()
        if self._bar:
            self._done += self._weights.get(case.id, 0.0)
            if self._failed:
                count += f", {self._failed} failed"
            self._bar.update(self._task, completed=self._done, description=count, eta=self._eta())

    def _print(self, case: CaseResult, count: str, detailed: bool) -> None:
        name = result_name(case, self._several)
        say(f": {name} ({count})", word=(case.verdict, _colour(case.verdict)))
        if detailed and (lines := details(case, brief=self._brief).splitlines()):
            if case.verdict.failed:
                lines.insert(0, f"{_RULE} TEST '{name}' FAILED {_RULE}")
            say("\n".join([*lines, _RULE]))

    def _eta(self) -> str:
        """Return the run's remaining time as text, such as "ETA 2:05".

        The estimate starts from the plan's prediction, and then follows the pace so far.
        """
        share = min(self._done / self._total, 1) if self._total else 1.0
        elapsed = time.time() - self._record.started
        left = (1 - share) * ((1 - share) * self._record.predicted_seconds + elapsed)
        return f"ETA {int(left // 60)}:{int(left % 60):02}"


def _colour(verdict: Verdict) -> str:
    if verdict.failed:
        return "red"
    if verdict is Verdict.PASS:
        return "green"
    return "yellow"


def _bar() -> "rich.progress.Progress":
    import rich.progress as columns

    return columns.Progress(
        columns.BarColumn(),
        columns.TaskProgressColumn(),
        columns.TimeElapsedColumn(),
        columns.TextColumn("{task.fields[eta]}  {task.description}"),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        refresh_per_second=4,
    )


class StressProgress:
    """Running counts on stderr: rewritten in place on a terminal, a line now and then on a pipe."""

    def __enter__(self) -> Self:
        self._shown = time.monotonic()
        self._runs = 0
        self._failures = 0
        return self

    def __exit__(self, *error: object) -> None:
        self._overwrite("")

    def show(self, event: Event) -> None:
        if isinstance(event, CaseRepeated):
            self._runs += 1
            self._failures += event.failed
        if time.monotonic() > self._shown + (0.2 if sys.stderr.isatty() else 2):
            self._shown = time.monotonic()
            text = f"{counted(self._runs, 'run')}, {self._failures:,} failed"
            if sys.stderr.isatty():
                self._overwrite(text)
            else:
                say(text, sys.stderr)

    def _overwrite(self, text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)
