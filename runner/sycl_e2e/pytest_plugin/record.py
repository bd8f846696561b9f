"""Turns pytest's reports into a record, in the process that has the terminal."""

import time
from pathlib import Path
from typing import Any

import msgspec
import pytest

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Device, Verdict
from sycl_e2e.reports import console, timing
from sycl_e2e.results.record import CaseResult, Record, ShardResult
from sycl_e2e.store.records import Recorder
from sycl_e2e.text import printable

_NAME = "sycl_e2e_timings"
_SHARDS_SHOWN = 30


class Announcement(msgspec.Struct):
    """What was collected."""

    record: Record
    cases: dict[str, Case]  # by node id


class Progress(msgspec.Struct):
    """What a report carries: its case, and any shard that ended just before or with it."""

    case: CaseResult
    devices: list[Device]
    ended_before: ShardResult | None = None
    ended: ShardResult | None = None


class Timings:
    def __init__(self, config: pytest.Config, announcement: Announcement) -> None:
        self._cases, self.record = announcement.cases, announcement.record
        self.record.started = time.time()  # by this machine's clock
        path = config.option.sycl_record
        try:
            self._recorder = Recorder(self.record, Path(path) if path else None)
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None
        self._lanes: dict[object, int] = {}
        self._open: dict[int, list[CaseResult]] = {}  # by lane: the cases of its running shard

    @classmethod
    def install(cls, config: pytest.Config, announcement: Announcement) -> "Timings | None":
        """Only the first time: every xdist worker announces the same."""
        if config.pluginmanager.has_plugin(_NAME):
            return None
        timings = cls(config, announcement)
        config.pluginmanager.register(timings, _NAME)
        return timings

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        case = self._cases.get(report.nodeid)
        if case and hasattr(report, "sycl_e2e"):
            lane = self._lanes.setdefault(getattr(report, "worker_id", None), len(self._lanes))
            progress = msgspec.json.decode(report.sycl_e2e, type=Progress)
            self._end(lane, progress.ended_before)
            progress.case.shard = None
            self._recorder.add(progress.case)
            self._open.setdefault(lane, []).append(progress.case)
            self._end(lane, progress.ended)
            self.record.devices += [d for d in progress.devices if d not in self.record.devices]
        elif case and report.failed:  # such as a lost xdist worker
            output = printable(report.longreprtext)
            self._recorder.add(
                CaseResult(case.id, case.test.name, Verdict.FAIL, 0.0, output=output, crashed=True)
            )

    def _end(self, lane: int, shard: ShardResult | None) -> None:
        if shard:
            shard.index, shard.worker = len(self.record.shards), lane
            shard.start = max(time.time() - self.record.started - shard.wall_seconds, 0)
            self.record.shards.append(shard)
            for case in self._open.pop(lane, ()):
                case.shard = shard.index

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        record, done = self.record, {case.id for case in self.record.cases}
        unrun = [case for case in self._cases.values() if case.id not in done]
        record.cases += [CaseResult(c.id, c.test.name, Verdict.SKIPPED, 0.0) for c in unrun]
        record.wall_seconds = time.time() - record.started
        record.workers = max(record.workers, len(self._lanes))
        self._recorder.finish()
        if not self._cases and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK  # a surplus partition
        elif not record.green and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        table = timing.shard_table(self.record)
        if table.rows:
            terminalreporter.section("sycl-e2e shards (seconds)")
            terminalreporter.line(console.table(table.header, table.rows, _SHARDS_SHOWN))
        if (extra := len(self.record.cases) - self.record.assigned) > 0:
            terminalreporter.line(
                f"sycl-e2e: {extra} runs too many; each case must run once", red=True
            )
        for case in self.record.cases:
            if case.verdict is Verdict.FLAKYPASS:
                terminalreporter.line(f"FLAKYPASS {case.id}", yellow=True)
