"""Runs the collected cases through a coordinator, in the process that has the terminal."""

import contextlib
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from sycl_e2e.engine.coordinator import Coordinator, Request
from sycl_e2e.engine.events import CaseFinished, Event, RunStarted
from sycl_e2e.engine.outputs import Outputs
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.model.settings import Settings
from sycl_e2e.pytest_plugin.items import Finished
from sycl_e2e.reports import console, tables
from sycl_e2e.results.record import Record, worst
from sycl_e2e.scheduling.partitions import Share

_SHARDS_SHOWN = 30


def outputs(options: Namespace) -> Outputs:
    return Outputs(options.sycl_record)


def settings(options: Namespace) -> Settings:
    if min(options.sycl_seed, options.sycl_retries, options.sycl_timeout or 0) < 0:
        raise UsageError("--sycl-seed, --sycl-retries and --sycl-timeout take no negatives")
    return Settings(
        seed=options.sycl_seed,
        timeout=options.sycl_timeout,
        retries=options.sycl_retries,
        pool=options.sycl_pool,
        devices=tuple(options.sycl_device),
        compiler=options.sycl_compiler,
        compiler_flags=options.sycl_compiler_flags,
    )


@contextlib.contextmanager
def usage_errors() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


class SessionRun:
    """A plugin that passes on each case's results, and keeps pytest's exit code honest."""

    def __init__(
        self,
        config: pytest.Config,
        catalog: Catalog,
        workers: int,
        report: Callable[[Finished], None],
        connect: Any = None,
    ) -> None:
        options, self._report = config.option, report
        request = Request(
            settings(options), workers, outputs(options), None, options.maxfail or None
        )
        self.coordinator = Coordinator(catalog, request, self._on_event, connect)
        self._finished: dict[str, list[CaseFinished]] = defaultdict(list)
        self._each = vars(options).get("dist") == "each"
        self._record: Record | None = None
        self._error = "the cases did not run"
        config.pluginmanager.register(self)

    def run(self, share: Share) -> None:
        try:
            if self._each:
                raise UsageError("--dist each would run a case more than once; use --dist load")
            self.coordinator.run(share)
            self._error = ""
        except UsageError as error:
            self._error = str(error)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._record, self._owed = event.record, event.targets
        elif isinstance(event, CaseFinished):
            self._finished[event.result.id].append(event)
            if len(self._finished[event.result.id]) == self._owed[event.result.id]:
                events = self._finished.pop(event.result.id)
                results = [event.result for event in events]
                self._report(Finished(results, events[results.index(worst(results))].native))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._error or not self._record:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        elif session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            # A surplus partition collects nothing, and is green.
            session.exitstatus = pytest.ExitCode(0 if self._record.green else 1)
        elif self._record.green:  # as when pytest itself ran an ordinary test, which failed
            code = int(session.exitstatus)
            self.coordinator.condemn(f"pytest exited with code {code}, for no case of this record")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._error:
            terminalreporter.line(f"sycl-e2e: error: {self._error}", red=True)
        if not self._record:
            return
        if (table := tables.shard_table(self._record)).values:
            terminalreporter.section("sycl-e2e shards (seconds)")
            terminalreporter.line(console.table(table.header, table.rows(), _SHARDS_SHOWN))
        for name, case in self._record.named_cases():
            if case.verdict is Verdict.FLAKYPASS:
                terminalreporter.line(f"FLAKYPASS {name}", yellow=True)
        for problem in self._record.problems:
            terminalreporter.line(f"sycl-e2e: {problem}", red=True)
        if unrun := self._record.counts()[Verdict.SKIPPED]:
            terminalreporter.line(f"sycl-e2e: {unrun} selected cases did not run", red=True)
