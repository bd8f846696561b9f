"""Turns what pytest collects into a `Listing`. This runs inside pytest."""

import functools
import os
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Any

import pytest

from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.suites.pytest.messages import Entry, Listing
from sycl_e2e.suites.pytest.outcomes import skip_reason
from sycl_e2e.text import one_line


def case_id(node: pytest.Item | pytest.Collector) -> CaseId:
    """The node id, without the group that xdist may have added to it."""
    selector = node.nodeid.partition("::")[2]
    if "@" in selector and vars(node.config.option).get("loadgroup") and _group(node):
        selector = selector.rpartition("@")[0]
    return CaseId(one_line(CaseId.of("", _file(node.path, node.config.rootpath), selector)))


@functools.cache
def _file(path: Path, root: Path) -> str:
    """Outside its rootdir pytest leaves out folders or the whole file, so its ids would clash."""
    if "site-packages" in path.parts and not path.is_relative_to(root):
        return str(path).rpartition("/site-packages/")[2]
    return os.path.relpath(path, root)


class Collector:
    """A plugin that notes what a list of items does not tell."""

    def __init__(self) -> None:
        self._itemless: list[Entry] = []
        self._with_kernels: dict[str, bool] = {}
        self.deselected: list[pytest.Item] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        if report.passed and isinstance(collector, pytest.Module):
            self._with_kernels.setdefault(str(collector.path), False)
        elif not report.passed:
            outcome = Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, report.longreprtext)
            if report.skipped:
                outcome = Outcome(Verdict.UNSUPPORTED, output=skip_reason(report))
            self._itemless.append(Entry(case_id(collector), str(collector.path), outcome=outcome))
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(
        self, collector: pytest.Collector, name: str, obj: object
    ) -> Generator[None, Any, Any]:
        if name == "__sycl_e2e_tests__" or type(obj).__module__.endswith("kernels.definition"):
            self._with_kernels[str(collector.path)] = True
        return (yield)

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.deselected += items

    def listing(self, config: pytest.Config, items: Iterable[pytest.Item]) -> Listing:
        entries = [*map(_entry, items), *{entry.id: entry for entry in self._itemless}.values()]
        deselected = {entry.id: entry for entry in map(_entry, self.deselected)}
        for entry in entries:
            deselected.pop(entry.id, None)
        options = vars(config.option)
        return Listing(
            root=str(config.rootpath),
            ini=str(config.inipath or ""),
            entries=[*entries, *deselected.values()],
            deselected=set(deselected),
            with_kernels=self._with_kernels,
            whole_files=vars(config.known_args_namespace).get("dist") in ("loadfile", "loadscope"),
            partial=options.get("lf") or any("::" in argument for argument in config.args),
            lenient=options["continue_on_collection_errors"],
        )


def _entry(item: pytest.Item) -> Entry:
    marks = tuple({mark.name: None for mark in item.iter_markers()})
    fixtures = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    scopes = {definitions[-1].scope for definitions in fixtures.values()}
    own = "class" in scopes and scopes.isdisjoint(("module", "package"))
    parent = item.getparent(pytest.Class) if own else None
    group = _group(item) if "xdist_group" in marks else ""
    return Entry(case_id(item), str(item.path), marks, case_id(parent) if parent else "", group)


def _group(node: pytest.Item | pytest.Collector) -> str:
    mark = node.get_closest_marker("xdist_group")
    return str(mark.args[0] if mark.args else mark.kwargs.get("name", "default")) if mark else ""
