"""What a run shows while it goes: a bar on a terminal, lit's lines on a pipe."""

import sys
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from sycl_e2e.model.cases import Verdict
from sycl_e2e.reports.console import say
from sycl_e2e.reports.formats import details
from sycl_e2e.results.record import CaseResult, Record, result_name
from sycl_e2e.scheduling.planner import Plan
from sycl_e2e.text import counted

if TYPE_CHECKING:
    import rich.progress

_BRIEF_LINES = 30
_RULE = "*" * 20


@dataclass(frozen=True)
class Verbosity:
    quiet: bool
    succinct: bool
    verbose: bool
    show_all: bool


class Progress:
    def __init__(self, record: Record, plan: Plan, verbosity: Verbosity) -> None:
        self._record, self._verbosity = record, verbosity
        self._several = len({case.device for s in plan.shards for case in s.cases} - {""}) > 1
        self._weights = [shard.seconds / len(shard.cases) + 1e-6 for shard in plan.shards]
        self._total = sum(shard.seconds + 1e-6 * len(shard.cases) for shard in plan.shards)
        self._done, self._failed = 0.0, 0
        self._bar = _bar() if sys.stdout.isatty() and not verbosity.quiet else None
        if not verbosity.quiet:
            for device in record.devices:
                say(f"-- {device.id}: {device}")
            cases, shards = counted(record.assigned, "case"), counted(len(plan.shards), "shard")
            say(f"-- Testing: {cases} in {shards}, {counted(plan.workers, 'worker')} --")

    def __enter__(self) -> Self:
        if self._bar:
            self._task = self._bar.add_task("", total=self._total, eta=self._eta())
            self._bar.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar:
            self._bar.stop()

    def show(self, case: CaseResult) -> None:
        how, count = self._verbosity, f"{len(self._record.cases)} of {self._record.assigned}"
        self._done += self._weights[case.shard or 0]
        self._failed += case.verdict.failed
        flaky = case.verdict in (Verdict.FLAKYPASS, Verdict.QUARANTINED)
        detailed = case.verdict.failed or how.show_all or (flaky and not how.quiet)
        if detailed or not (how.quiet or how.succinct or self._bar):
            if self._bar:
                self._bar.stop()
            self._print(case, count, detailed)
            if self._bar:
                self._bar.start()
        if self._bar:
            failed = f", {self._failed} failed" if self._failed else ""
            self._bar.update(
                self._task, completed=self._done, description=count + failed, eta=self._eta()
            )

    def _print(self, case: CaseResult, count: str, detailed: bool) -> None:
        name, verdict = result_name(case, self._several), case.verdict
        colour = "red" if verdict.failed else "green" if verdict is Verdict.PASS else "yellow"
        say(f": {name} ({count})", word=(verdict, colour))
        if detailed and (lines := details(case).splitlines()):
            if len(lines) > _BRIEF_LINES and not (
                self._verbosity.verbose or self._verbosity.show_all
            ):
                half = _BRIEF_LINES // 2
                lines[half:-half] = ["[... -v shows it all ...]"]
            heading = [f"{_RULE} TEST '{name}' FAILED {_RULE}"] if verdict.failed else []
            say("\n".join([*heading, *lines, _RULE]))

    def _eta(self) -> str:
        """The prediction at first, giving way to the pace so far as the work gets done."""
        share = self._done / self._total if self._total else 1.0
        elapsed = time.time() - self._record.started
        left = (1 - share) * ((1 - share) * self._record.predicted_seconds + elapsed)
        return f"ETA {int(left // 60)}:{int(left % 60):02}"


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


class StatusLine:
    """Running counts on stderr: rewritten in place on a terminal, a line now and then on a pipe."""

    def __enter__(self) -> Self:
        self._shown = time.monotonic()
        return self

    def __exit__(self, *error: object) -> None:
        self._overwrite("")

    def show(self, text: str) -> None:
        self._overwrite(text)
        if not sys.stderr.isatty() and time.monotonic() > self._shown + 2:
            self._shown = time.monotonic()
            say(text, sys.stderr)

    def _overwrite(self, text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)
