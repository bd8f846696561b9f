"""Runs the items that it is asked for, in place of pytest's own loop. This runs inside pytest."""

import contextlib
import itertools
import os
import sys
import traceback
import warnings
from collections.abc import Generator
from multiprocessing.connection import Connection
from os import getpid  # a test may replace the one in the module
from time import perf_counter
from typing import Any

import pytest
from _pytest.warnings import catch_warnings_for_item

from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.session import TURN_SECONDS, ProblemFound
from sycl_e2e.process import peers
from sycl_e2e.suites.pytest.case_reports import CaseReports, RecordedWarning
from sycl_e2e.suites.pytest.collector import Collector
from sycl_e2e.suites.pytest.last_hooks import LastHooks, users_hooks
from sycl_e2e.suites.pytest.messages import Farewell, Ran, Run, Serve, TearDown
from sycl_e2e.suites.pytest.outcomes import outcome_of
from sycl_e2e.suites.pytest.shared_fixtures import SharedFixtures

_NOT_FOUND = "pytest did not collect this id again; ids must be the same in every process"


class _StandIn(pytest.Item):
    """Poses as the next item, so that pytest keeps the fixtures of its parents."""

    def runtest(self) -> None:
        raise NotImplementedError


class Executor(Collector):
    """A plugin that sends the ids that it has, and then answers one request at a time."""

    def __init__(self, connection: Connection, task: Serve, last_hooks: LastHooks) -> None:
        super().__init__()
        self._connection = connection
        self._task = task
        self._last_hooks = last_hooks
        self._process = getpid()
        self._has_begun = False
        self.has_finished = False
        self._attempts: list[list[pytest.TestReport]] = [[]]  # at the present case
        self._reports: dict[CaseId, CaseReports] = {}  # of each case's latest run
        self._warnings: list[RecordedWarning] = []  # since the latest case began
        self._collection_warnings: list[RecordedWarning] = []
        self._failures = 0  # the part of `session.testsfailed` that reports explain
        self._latest: pytest.Item | None = None
        self._latest_set_up_failed = False

    def farewell(self) -> Farewell:
        farewell = self._last_hooks.farewell()._replace(cases=frozenset(self._reports))
        if self._task.under_pytest or not self._last_hooks.need_reports:
            return farewell
        config = self._session.config
        return farewell._replace(
            reports={name: said.pack(config) for name, said in self._reports.items()},
            collection=CaseReports([], self._collection_warnings).pack(config),
        )

    @pytest.hookimpl(wrapper=True, specname="pytest_runtestloop")
    def pytest_runtestloop_guard(self, session: pytest.Session) -> Generator[None, Any, Any]:
        self._session = session
        try:
            result = yield
        finally:
            if not self.has_finished:  # if a test has ended the session, the suite knows at once
                self._connection.close()
        if not self._has_begun:
            raise self._refusal()
        return result

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        """Replace pytest's loop: run each test that the parent process asks for, until told to end.

        The conftests' and plugins' own `pytest_runtestloop` hooks come first, as they usually do.
        """
        self._begin(session)
        while (request := self._connection.recv()) != TearDown(session=True):
            if isinstance(request, Run):
                self._take_turn(request)
            else:
                if self._latest and self._task.workers > 1:
                    self._tear_down_before(self._after_file(self._latest))
                self._connection.send(self._shared.take_times())
        self._tear_down_before(None)
        self._report_session_flags()
        self._connection.send(self._shared.take_times())
        self.has_finished = True
        self._last_hooks.begin(session)
        return True

    def pytest_runtest_logstart(self) -> None:
        if not self._has_begun:
            raise self._refusal()
        self._attempts.append([])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._attempts[-1].append(report)
        self.pytest_collectreport(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectreport(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        if report.failed and not hasattr(report, "wasxfail"):  # as the session counts
            self._failures += 1

    def pytest_warning_recorded(
        self, warning_message: warnings.WarningMessage, when: str, nodeid: str
    ) -> None:
        if when == "collect":
            self._collection_warnings.append(RecordedWarning.of(warning_message, when, nodeid))
        elif when == "runtest":
            self._warnings.append(RecordedWarning.of(warning_message, when, nodeid))

    def _refusal(self) -> pytest.UsageError:
        hooks = " or ".join(users_hooks(self._session.config, "pytest_runtestloop"))
        return pytest.UsageError(
            f"{hooks} replaces pytest's loop over the tests, which sycl-e2e must run itself. "
            "Make the hook a wrapper, or switch its plugin off"
        )

    def _begin(self, session: pytest.Session) -> None:
        """Prepare to run tests, and send the ids of the collected items to the parent process.

        Also send the descriptors of the files that take pytest's output. If this process dies
        during a test, the parent reads that test's output from those files.
        """
        self._has_begun = True
        self._items = self.by_id(session.items)
        self._next_in_order = dict(zip(session.items, session.items[1:], strict=False))
        self._shared = SharedFixtures(self._connection, session)
        session.config.pluginmanager.register(self._shared)
        peers.show_stack_on_timeout()
        self._connection.send(set(self._items))
        peers.send_descriptor(self._connection, self._last_hooks.display.fileno())
        capture = session.config.pluginmanager.getplugin("capturemanager")
        if capture:
            capture.resume_global_capture()
        for descriptor in (1, 2):
            peers.send_descriptor(self._connection, descriptor)
        if capture:
            capture.suspend_global_capture()

    def _take_turn(self, request: Run) -> None:
        """Run cases, and send each result at once, so that a crash is blamed on the right case."""
        end = perf_counter() + TURN_SECONDS
        cases_left = len(request.ids)
        if self._session.config.getoption("capture", None) != "fd":
            cases_left = 1  # otherwise the outputs of several cases would be mixed
        for case_id, following in itertools.pairwise([*request.ids, request.following]):
            assert case_id
            outcome = self._run(case_id, following)
            self._report_session_flags()
            cases_left -= 1
            goes_on = cases_left > 0 and outcome.verdict is Verdict.PASS and perf_counter() < end
            self._connection.send(Ran(outcome, goes_on))
            if not goes_on:
                return

    def _run(self, case_id: CaseId, following: CaseId | None) -> Outcome:
        item = self._items.get(case_id)
        if not item:
            return Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, _NOT_FOUND)
        if item is self._latest and self._latest_set_up_failed:
            self._tear_down_before(None)  # or pytest would remember the failure, under `stress`
        else:
            self._tear_down_before(item)  # the case that was expected may have gone elsewhere
        self._latest = item
        self._attempts = [[]]
        self._warnings = []
        failed_teardowns = self._shared.failed_teardowns
        seconds = self._run_protocol(item, self._following(item, case_id, following))
        outcome = outcome_of(self._attempts)
        outcome.seconds = seconds
        self._latest_set_up_failed = outcome.reason is Reason.BUILD_ERROR
        if self._shared.failed_teardowns > failed_teardowns and outcome.verdict.failed:
            outcome.reason = Reason.BROKEN_TEST
            outcome.retries = 0
            self._report_problem(f"a shared fixture's teardown failed; see {case_id}")
        reports = [report for attempt in self._attempts for report in attempt]
        # The list of warnings still grows by those of a teardown before the next case.
        self._reports[case_id] = CaseReports(reports, self._warnings)
        if self._task.under_pytest:
            outcome.native = self._reports[case_id].pack(item.config)
        return outcome

    def _run_protocol(self, item: pytest.Item, following: pytest.Item) -> float:
        """Have pytest run an item. Return the seconds taken, less those in shared fixtures.

        pytest then tears down the fixtures that the `following` item does not need.
        """
        properties = len(item.user_properties)
        shared_before = self._shared.seconds
        began = perf_counter()
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        if getpid() != self._process:  # the test has forked, and its copy has come back here
            os._exit(0)
        if sys.__stdout__:  # under -s, what the case has printed may still be in a buffer
            with contextlib.suppress(OSError, ValueError):  # the case may have closed the stream
                sys.__stdout__.flush()
        seconds = perf_counter() - began - (self._shared.seconds - shared_before)
        del item.user_properties[properties:]
        _reset(item)
        return max(seconds, 1e-6)

    def _following(
        self, item: pytest.Item, case_id: CaseId, following: CaseId | None
    ) -> pytest.Item:
        """Return the item to give pytest as `nextitem`, when it runs `item` before `following`.

        pytest keeps the fixtures which that next item needs, and tears down the others.
        """
        if following == case_id:
            assert item.parent
            return _StandIn.from_parent(item.parent, name="again")
        if following in self._items:
            return self._items[following]
        if self._task.workers == 1 and item in self._next_in_order:
            return self._next_in_order[item]
        return self._after_file(item)

    def _after_file(self, item: pytest.Item) -> pytest.Item:
        """Return a dummy next item, which makes pytest tear down the fixtures of the item's file.

        The fixtures of the item's packages and of the session stay.
        """
        folders = [node for node in item.listchain() if isinstance(node, pytest.Directory)]
        return _StandIn.from_parent([self._session, *folders][-1], name="next")

    def _tear_down_before(self, following: pytest.Item | None) -> None:
        """Tear down the fixtures that the `following` item does not need, or all if that is None.

        Report an error in a teardown as a problem, which makes the run red.
        """
        state = self._session._setupstate
        active = list(state.stack)
        if not self._latest or (following and active == following.listchain()[: len(active)]):
            return
        latest = self._latest
        try:
            with catch_warnings_for_item(latest.config, latest.ihook, "runtest", latest):
                state.teardown_exact(following)
        except BaseException as group:  # pytest's outcomes are not Exceptions
            for error in getattr(group, "exceptions", [group]):
                last = traceback.extract_tb(error.__traceback__)[-1]
                where = f"{os.path.relpath(last.filename)}:{last.lineno}"
                self._report_problem(f"a fixture's teardown failed at {where}: {error!r}")

    def _report_session_flags(self) -> None:
        """Report a problem if a hook or a fixture has told pytest's session to fail or to stop.

        Then clear those flags, so that the other cases still run.
        """
        session = self._session
        if session.testsfailed > self._failures:
            self._report_problem("a hook or a fixture failed the run through session.testsfailed")
        self._failures = session.testsfailed
        if session.shouldfail:
            self._report_problem(f"session.shouldfail was set: {session.shouldfail}")
        if session.shouldstop:
            self._report_problem(f"session.shouldstop was set: {session.shouldstop}")
        vars(session).update(_shouldfail=False, _shouldstop=False)  # the other cases still run

    def _report_problem(self, text: str) -> None:
        self._connection.send(ProblemFound(text))


def _reset(item: pytest.Item) -> None:
    """Leave the item as it was collected, since `stress` may run it again."""
    item._report_sections.clear()
    if subtests := sys.modules.get("_pytest.subtests"):  # or one failure fails every later run
        item.config.stash.get(subtests.failed_subtests_key, {}).clear()
    if isinstance(item, pytest.Function) and vars(item).pop("_instance", None) is not None:
        vars(item)["_obj"] = None  # it is bound to that instance of its class
