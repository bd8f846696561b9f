"""Runs the collected cases through a coordinator, in the process that has the terminal."""

import contextlib
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from typing import Any

import pytest
from msgspec.structs import replace

from sycl_e2e.engine.coordinator import Coordinator
from sycl_e2e.engine.events import CaseFinished, Event, RunStarted
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.selection import parse_params
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.model.spec import Isolation, Outputs, RunSpec, Toolchain
from sycl_e2e.pytest_plugin.items import Finished
from sycl_e2e.reports import console, tables
from sycl_e2e.results.record import Record, worst
from sycl_e2e.scheduling.partitions import Share

_SHARDS_SHOWN = 30


def spec_of(options: Namespace) -> RunSpec:
    """Return the spec that pytest's `--sycl-*` options describe, for one worker."""
    if min(options.sycl_seed, options.sycl_retries, options.sycl_timeout or 0) < 0:
        raise UsageError("--sycl-seed, --sycl-retries and --sycl-timeout take no negatives")
    return RunSpec(
        toolchain=Toolchain(
            compiler=options.sycl_compiler, compiler_flags=options.sycl_compiler_flags
        ),
        devices=tuple(options.sycl_device),
        pool=options.sycl_pool,
        params=parse_params(options.sycl_param),
        seed=options.sycl_seed,
        timeout=options.sycl_timeout,
        retries=options.sycl_retries,
        isolation=Isolation(options.sycl_isolate or "none"),
        whole=options.sycl_whole,
        baseline=options.sycl_baseline,
        max_failures=options.maxfail or None,
        outputs=Outputs(options.sycl_record),
    )


@contextlib.contextmanager
def usage_errors() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


class CoordinatedRun:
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
        catalog = catalog.with_spec(replace(catalog.spec, workers=workers))
        self.coordinator = Coordinator(catalog, self._on_event, connect=connect)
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

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_sessionfinish")
    def pytest_sessionfinish_last(self, session: pytest.Session) -> Generator[None, Any, Any]:
        """Make the record red if pytest fails for a reason of its own, even in its summary."""
        try:
            result = yield
        except BaseException as error:
            self._condemn(f"one of pytest's last hooks raised {error!r}")
            raise
        if code := int(session.exitstatus):
            self._condemn(f"pytest exited with code {code}, for no case of this record")
        return result

    def _condemn(self, problem: str) -> None:
        if self._record and self._record.green:
            self.coordinator.condemn(problem)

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
