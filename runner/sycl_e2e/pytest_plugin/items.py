"""A case as a pytest item. A coordinator runs the case, and the item then reports it."""

from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from sycl_e2e.log_text import inert
from sycl_e2e.model.cases import Case
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.formats import details
from sycl_e2e.results.record import CaseResult, worst


class CaseItem(pytest.Item):
    """Passes, fails, skips or xfails as its case did on the worst of its devices."""

    def __init__(self, *, case: Case, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.case, self.results = case, list[CaseResult]()
        for tag in case.tags:
            self.add_marker(tag)

    def runtest(self) -> None:
        result = worst(self.results)
        reason = inert(result.output.strip().partition("\n")[0])
        if result.verdict is Verdict.UNSUPPORTED:
            raise pytest.skip.Exception(reason, _use_item_location=True)
        if result.verdict in (Verdict.XFAIL, Verdict.QUARANTINED):
            pytest.xfail(reason)
        if failed := [f"{r.verdict}: {details(r)}" for r in self.results if r.verdict.failed]:
            pytest.fail(inert("\n\n".join(failed)), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class Reporter:
    """A plugin that takes each item through pytest's protocol once, when its results come."""

    def __init__(self, session: pytest.Session, items: dict[str, CaseItem]) -> None:
        self._items = items
        self._positions = {item: position for position, item in enumerate(session.items)}
        plugins = session.config.pluginmanager.get_plugins()
        self._xdist = [plugin for plugin in plugins if type(plugin).__name__ == "WorkerInteractor"]

    def report(self, results: list[CaseResult]) -> None:
        item = self._items[results[0].id]
        for interactor in self._xdist:  # it checks each report against the item that it is at
            interactor.item_index = self._positions[item]
        item.results = results
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        item.results = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> bool | None:
        """When pytest's own loop comes to one of these items, there is nothing left to do."""
        ours = isinstance(item, CaseItem) and item.case.id in self._items and not item.results
        return ours or None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, CaseItem) and report.when == "call":
            report.duration = sum(result.seconds for result in item.results)
            retried = (result for result in item.results if result.earlier and report.passed)
            report.sections += [("failed attempts", inert(details(result))) for result in retried]
        return report
