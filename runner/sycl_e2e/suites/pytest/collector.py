"""Turns what pytest collects into a `Listing`. This runs inside pytest."""

import functools
import os
import sys
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import pytest

from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.suites.pytest import coverage_data
from sycl_e2e.suites.pytest.files import is_kernel_test
from sycl_e2e.suites.pytest.guest import Guest
from sycl_e2e.suites.pytest.messages import ListedItem, Listing, ManyItems
from sycl_e2e.suites.pytest.outcomes import skip_reason
from sycl_e2e.suites.pytest.ties import Ties
from sycl_e2e.text import one_line

_FILES_STAY_WHOLE = ("loadfile", "loadscope")  # values of xdist's --dist
_ENOUGH_FOR_WORKERS = 500  # items


class Collector:
    """A plugin that notes what a list of items does not tell."""

    def __init__(self) -> None:
        self._itemless: dict[CaseId, ListedItem] = {}
        self._with_kernels: dict[str, bool] = {}
        self.deselected: list[pytest.Item] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        report = yield
        if report.passed:
            if isinstance(collector, pytest.Module):
                self._with_kernels.setdefault(str(collector.path), False)
            return report
        if report.skipped:
            outcome = Outcome(Verdict.UNSUPPORTED, output=skip_reason(report))
        else:
            outcome = Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, report.longreprtext)
        name = _node_id(collector)
        self._itemless[name] = ListedItem(name, str(collector.path), outcome=outcome)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_pycollect_makeitem(
        self, collector: pytest.Collector, name: str, obj: object
    ) -> Generator[None, Any, Any]:
        if is_kernel_test(name, obj):
            self._with_kernels[str(collector.path)] = True
        return (yield)

    def pytest_deselected(self, items: list[pytest.Item]) -> None:
        self.deselected += items

    def by_id(self, selected: list[pytest.Item]) -> dict[CaseId, pytest.Item]:
        """Return the selected items in their order, and then the deselected ones, by case id."""
        chosen = set(selected)
        items = [*selected, *dict.fromkeys(item for item in self.deselected if item not in chosen)]
        return dict(zip(_unique_ids(items), items, strict=True))

    def listing(self, config: pytest.Config, selected: list[pytest.Item]) -> Listing:
        items = self.by_id(selected)
        ties = Ties(config, items.values())
        listed = [_listed(name, item, ties) for name, item in items.items()]
        count = len(selected)
        options = vars(config.option)
        return Listing(
            root=str(config.rootpath),
            ini=str(config.inipath or ""),
            items=[*listed[:count], *self._itemless.values(), *listed[count:]],
            deselected={item.id for item in listed[count:]},
            with_kernels=self._with_kernels,
            named=list(options["file_or_dir"]),
            plugins=sorted(_own_files(config, config.pluginmanager.get_plugins())),
            import_folders=_import_folders(config),
            seed=options.get("randomly_seed"),
            coverage_file=coverage_data.data_file(config),
            whole_files=vars(config.known_args_namespace).get("dist") in _FILES_STAY_WHOLE,
            partial=options.get("lf") or any("::" in argument for argument in config.args),
            lenient=options["continue_on_collection_errors"],
        )


class Lister(Collector):
    """A plugin that sends what was collected, and then ends the session."""

    def __init__(self, connection: Connection, guest: Guest) -> None:
        super().__init__()
        self._connection = connection
        self._guest = guest
        self._item_count = 0

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._item_count += 1
        if self._item_count != _ENOUGH_FOR_WORKERS:
            return
        # -k and --lf may leave only a few items. Under --cov, a worker needs the listing first.
        if not any(map(self._guest.given.get, ("keyword", "lf", "cov_source"))):
            self._connection.send(ManyItems(vars(item.config.option).get("randomly_seed") or 0))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, Any, Any]:
        yield
        given = self._guest.given
        listing = self.listing(session.config, session.items)
        listing = listing._replace(whole_files=given.get("dist") in _FILES_STAY_WHOLE)
        if given.get("cov_source") and not given.get("no_cov"):
            listing = listing._replace(coverage_file="")
        self._connection.send((listing, self._guest.warnings))
        pytest.exit("the tests are listed", 0)  # a conftest's own loop might run them


def _unique_ids(items: list[pytest.Item]) -> list[CaseId]:
    """Return an id for each item. Of items with one node id, the second gets " #2", and so on."""
    ids = list(map(_node_id, items))
    if len(set(ids)) == len(ids):
        return ids
    namesakes = defaultdict(list)
    for position, name in enumerate(ids):
        namesakes[name].append(position)
    for name, positions in namesakes.items():
        positions.sort(key=lambda position: _parameter_indices(items[position]))
        for number, position in enumerate(positions[1:], start=2):
            ids[position] = CaseId(f"{name} #{number}")
    return ids


def _parameter_indices(item: pytest.Item) -> list[tuple[str, int]]:
    """Return the name and the position of each parameter value of a parametrised item.

    These tell apart items with the same node id, in whichever order a plugin has put them.
    """
    callspec = getattr(item, "callspec", None)
    return sorted(getattr(callspec, "indices", {}).items())


def _node_id(node: pytest.Item | pytest.Collector) -> CaseId:
    """Return the node id, without the group that xdist may have added to it."""
    selector = node.nodeid.partition("::")[2]
    may_have_group = "@" in selector and vars(node.config.option).get("loadgroup")
    if may_have_group and node.get_closest_marker("xdist_group"):
        selector = selector.rpartition("@")[0]
    return CaseId(one_line(CaseId.of("", _file_in_id(node.path, node.config.rootpath), selector)))


@functools.cache
def _file_in_id(path: Path, root: Path) -> str:
    """Return a file's name in ids. Outside its rootdir, pytest's own names would clash."""
    if "site-packages" in path.parts and not path.is_relative_to(root):
        return str(path).rpartition("/site-packages/")[2]
    return os.path.relpath(path, root)


def _listed(name: CaseId, item: pytest.Item, ties: Ties) -> ListedItem:
    marks = tuple({mark.name: None for mark in item.iter_markers()})
    return ListedItem(name, str(item.path), marks, _own_class(item), ties.of(item, marks))


def _own_class(item: pytest.Item) -> str:
    """Return the node id of the item's class, if the item uses a fixture of class scope.

    Return "" if it uses none, or if it also uses a fixture of module or package scope.
    """
    fixtures = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    scopes = {definitions[-1].scope for definitions in fixtures.values()}
    if "class" not in scopes or "module" in scopes or "package" in scopes:
        return ""
    if parent := item.getparent(pytest.Class):
        return _node_id(parent)
    return ""


def _own_files(config: pytest.Config, modules: Iterable[object]) -> Iterator[str]:
    """Yield the files of those modules that are conftests or belong to the project."""
    for module in modules:
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and (file.endswith("/conftest.py") or _is_own(config, file)):
            yield file


def _import_folders(config: pytest.Config) -> list[str]:
    """Return the project's folders on the import path, and those of its editable packages."""
    folders = {str(config.rootpath), *map(os.path.abspath, sys.path)}
    top_level = [module for name, module in list(sys.modules.items()) if "." not in name]
    for file in _own_files(config, top_level):
        if file.endswith("/__init__.py"):
            folders.add(str(Path(file).parents[1]))
    return sorted(folder for folder in folders if _is_own(config, folder))


def _is_own(config: pytest.Config, path: str) -> bool:
    """Return whether a path is in the rootdir, and not in a Python environment inside that."""
    inside = f"{config.rootpath}/"
    if not f"{path}/".startswith(inside):
        return False
    return "lib/python" not in path.removeprefix(inside)
