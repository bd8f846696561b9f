"""A case as a pytest item. A coordinator runs the case, and the item then reports it."""

from collections.abc import Generator
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from sycl_e2e.log_text import inert
from sycl_e2e.model.cases import Case
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.formats import details
from sycl_e2e.results.record import CaseResult, worst
from sycl_e2e.suites.pytest.case_reports import CaseReports


class Finished(NamedTuple):
    """A case's result on each device."""

    results: list[CaseResult]
    native: bytes  # pytest's reports of the worst, if it is an ordinary test that came to an end


class CaseItem(pytest.Item):
    """Passes, fails, skips or xfails as its case did on the worst of its devices."""

    def __init__(self, *, case: Case, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.case, self.results = case, list[CaseResult]()
        for tag in case.tags:
            self.add_marker(tag)

    def runtest(self) -> None:
        result = worst(self.results)
        reason = _reason(result)
        if result.verdict is Verdict.UNSUPPORTED:
            raise pytest.skip.Exception(reason, _use_item_location=True)
        if result.verdict in (Verdict.XFAIL, Verdict.QUARANTINED):
            pytest.xfail(reason)
        if failures := _failures(self.results):
            pytest.fail(failures, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class Reporter:
    """A plugin that takes each item through pytest's protocol once, when its results come."""

    def __init__(self, session: pytest.Session, items: dict[str, pytest.Item]) -> None:
        self._items, self._waiting = items, set(items.values())
        self._positions = {item: position for position, item in enumerate(session.items)}
        plugins = session.config.pluginmanager.get_plugins()
        self._xdist = [plugin for plugin in plugins if type(plugin).__name__ == "WorkerInteractor"]

    def report(self, finished: Finished) -> None:
        if not (item := self._items.get(finished.results[0].id)):
            return  # a module that was skipped or broken, as pytest has said already
        for interactor in self._xdist:  # it checks each report against the item that it is at
            interactor.item_index = self._positions[item]
        if isinstance(item, CaseItem):
            item.results = finished.results
            self._waiting.remove(item)
            item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
            self._waiting.add(item)
            item.results = []
        else:
            _reports(item, finished).replay(item.config, item.ihook)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        """Keep pytest from running an item that our workers run, by returning True for that item.

        Return None for any other item, so that pytest runs it as usual.
        """
        return item in self._waiting or None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, CaseItem) and report.when == "call":
            report.duration = sum(result.seconds for result in item.results)
            report.sections += _failed_attempts(item.results) if report.passed else []
        return report


def _reports(item: pytest.Item, finished: Finished) -> CaseReports:
    """Return pytest's reports for an ordinary test that a worker has `finished`.

    They are the reports of the worker's own pytest, changed where our verdict differs.
    """
    result = worst(finished.results)
    keywords: dict[str, Any] = dict.fromkeys(item.keywords, 1)

    def made(when: Any) -> pytest.TestReport:
        seconds = result.seconds * (when == "call")
        return pytest.TestReport("", item.location, keywords, "passed", None, when, (), seconds)

    said = CaseReports([], [])
    if finished.native:
        said = CaseReports.unpack(item.config, finished.native)
    reports = said.reports or list(map(made, ("setup", "call", "teardown")))
    failed = [report for report in reports if report.failed]
    decisive = reports[-2]  # the one before the teardown
    if result.verdict.failed and not failed:
        decisive.outcome, decisive.longrepr = "failed", _failures(finished.results)
        vars(decisive).pop("wasxfail", None)
    elif result.verdict in (Verdict.XFAIL, Verdict.QUARANTINED):
        for report in failed or [decisive]:
            report.outcome, report.wasxfail = "skipped", _reason(result)
    elif result.verdict is Verdict.FLAKYPASS:
        decisive.sections += _failed_attempts(finished.results)
    for report in reports:
        report.nodeid = item.nodeid
    return CaseReports(reports, said.warnings)


def _reason(result: CaseResult) -> str:
    return inert(result.excuse or result.message)


def _failures(results: list[CaseResult]) -> str:
    return inert("\n\n".join(f"{r.verdict}: {details(r)}" for r in results if r.verdict.failed))


def _failed_attempts(results: list[CaseResult]) -> list[tuple[str, str]]:
    return [("failed attempts", inert(details(result))) for result in results if result.earlier]
