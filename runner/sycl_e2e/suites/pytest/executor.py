"""Runs the items that it is asked for, in place of pytest's own loop. This runs inside pytest."""

import os
import pickle
import sys
import time
import traceback
from collections import Counter
from collections.abc import Generator
from multiprocessing.connection import Connection
from typing import Any

import pytest

from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.process import peers
from sycl_e2e.suites.pytest.collector import Collector, case_id
from sycl_e2e.suites.pytest.messages import Run, Sharing, TearDown, TornDown
from sycl_e2e.suites.pytest.outcomes import outcome_of

_NOT_FOUND = "pytest did not collect this id again; ids must be the same in every process"


class _StandIn(pytest.Item):
    """Poses as the next item, so that pytest keeps the fixtures of its parents."""

    def runtest(self) -> None:
        raise NotImplementedError


class SharedFixtures:
    """A plugin that times the fixtures that outlive a case, in set-up and in teardown."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._busy: list[object] = []  # one fixture may ask for another
        self._since = 0.0
        self.seconds: Counter[bool] = Counter()  # by whether they are the session's
        self.teardowns = 0

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, Any]:
        if fixturedef.scope == "function":
            return (yield)
        self._begin(fixturedef)
        try:
            return (yield)
        finally:
            self._end(fixturedef)
            fixturedef.addfinalizer(lambda: self._begin(fixturedef))  # the last one runs first

    def pytest_fixture_post_finalizer(self, fixturedef: Any) -> None:
        if fixturedef in self._busy:
            self.teardowns += 1
            self._end(fixturedef)

    def _begin(self, fixturedef: Any) -> None:
        self._account()
        self._busy.append(fixturedef)
        self._tell()

    def _end(self, fixturedef: Any) -> None:
        self._account()
        self._busy.remove(fixturedef)
        self._tell()

    def _tell(self) -> None:
        if not self._connection.closed:
            self._connection.send(Sharing(busy=bool(self._busy)))

    def _account(self) -> None:
        since, self._since = self._since, _now()
        if self._busy:
            self.seconds[self._busy[-1].scope == "session"] += self._since - since  # type: ignore


_now, _pid = time.perf_counter, os.getpid  # a test may replace those of the modules


class Executor(Collector):
    """A plugin that sends the ids that it has, and then answers one request at a time."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection, self._process = connection, _pid()
        self._shared = SharedFixtures(connection)
        self._reports: list[pytest.TestReport] = []
        self._problems: list[str] = []
        self._unset: pytest.Item | None = None  # the latest item, if its set-up failed

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._session = session
        self._items = {case_id(item): item for item in (*self.deselected, *session.items)}
        self._next_batch = _StandIn.from_parent(session, name="next")
        session.config.pluginmanager.register(self._shared)
        peers.show_stack_on_timeout()
        self._connection.send(set(self._items))
        self._send_captures(session.config.pluginmanager.getplugin("capturemanager"))
        with self._connection as suite:  # if a test ends the session, the suite knows at once
            while (asked := suite.recv()) != TearDown(session=True):
                running = isinstance(asked, Run)
                suite.send(self._run(asked) if running else self._leave(self._next_batch))
            suite.send(self._leave(None))
        session.testsfailed = 0  # they are reported, so any other exit code is a plugin's verdict
        return True

    def _send_captures(self, capture: Any) -> None:
        """The files that hold what a test prints. The suite reads them if the process is lost."""
        if capture:
            capture.resume_global_capture()
        for descriptor in (1, 2):
            peers.send_descriptor(self._connection, descriptor)
        if capture:
            capture.suspend_global_capture()

    def _run(self, request: Run) -> Outcome:
        if not (item := self._items.get(request.id)):
            return Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, _NOT_FOUND)
        # The case that was to follow may have gone to another worker. And pytest remembers that a
        # fixture failed, which would decide a retry too.
        self._unwind(None if item is self._unset else item)
        following = self._items.get(request.following, self._next_batch)  # type: ignore[arg-type]
        if following is item:
            following = _StandIn.from_parent(item.parent, name="again")  # type: ignore[arg-type]
        shared, self._reports = self._shared, []
        began, spent, teardowns = _now(), shared.seconds.total(), shared.teardowns
        item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
        if _pid() != self._process:  # the test has forked, and its copy has come back here
            os._exit(0)
        outcome = outcome_of(self._reports)
        outcome.seconds = max(_now() - began - (shared.seconds.total() - spent), 1e-6)
        if shared.teardowns > teardowns and self._reports[-1].failed:
            outcome.reason = (
                Reason.BROKEN_TEST
            )  # it may be no fault of this case: nothing excuses it
            outcome.retries = 0
        if request.reported:
            outcome.native = pickle.dumps([self._plain(report) for report in self._reports])
        self._unset = item if outcome.reason is Reason.BUILD_ERROR else None
        self._reset(item)
        return outcome

    def _plain(self, report: pytest.TestReport) -> Any:
        config = self._session.config
        data = config.hook.pytest_report_to_serializable(config=config, report=report)
        data["user_properties"] = [(str(name), str(v)) for name, v in report.user_properties]
        return data

    def _reset(self, item: pytest.Item) -> None:
        """A retry or a stress run must find the item as it was collected."""
        item._report_sections.clear()
        if subtests := sys.modules.get("_pytest.subtests"):  # or one failure fails every later run
            item.config.stash.get(subtests.failed_subtests_key, {}).clear()
        vars(self._session).update(_shouldfail=False, _shouldstop=False)  # the runner decides that
        if isinstance(item, pytest.Function) and vars(item).pop("_instance", None) is not None:
            vars(item)["_obj"] = None  # it is bound to that instance of its class

    def _leave(self, following: pytest.Item | None) -> TornDown:
        self._unwind(following)
        seconds, problems = self._shared.seconds, self._problems
        self._shared.seconds, self._problems = Counter(), []
        return TornDown(problems, seconds[False], seconds[True])

    def _unwind(self, following: pytest.Item | None) -> None:
        try:
            self._session._setupstate.teardown_exact(following)
        except BaseException as error:  # pytest's outcomes are not Exceptions
            for one in getattr(error, "exceptions", [error]):
                last = traceback.extract_tb(one.__traceback__)[-1]
                where = f"{os.path.relpath(last.filename)}:{last.lineno}"
                self._problems.append(f"a fixture's teardown failed at {where}: {one!r}")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)
