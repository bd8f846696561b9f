"""Collects and selects cases as pytest items."""

import itertools
import os
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import pytest
from _pytest.skipping import evaluate_skip_marks

from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import locate
from sycl_e2e.listing.selection import in_tiers
from sycl_e2e.model.cases import Case
from sycl_e2e.model.ids import CaseId
from sycl_e2e.process.stopping import StopReason
from sycl_e2e.pytest_plugin.host import NodeServer, announce
from sycl_e2e.pytest_plugin.items import CaseItem, Reporter
from sycl_e2e.pytest_plugin.session import CoordinatedRun, spec_of, usage_errors
from sycl_e2e.queues.environment import cache_variables
from sycl_e2e.scheduling.partitions import Share, parse_partition
from sycl_e2e.suites import suite_root
from sycl_e2e.suites.pytest.collector import Collector
from sycl_e2e.suites.pytest.kind import PytestKind
from sycl_e2e.suites.pytest.messages import Collected, Invocation
from sycl_e2e.suites.pytest.suite import HOST


class SuiteFile(pytest.File):
    """A file that is a test of a named suite, where pytest would otherwise see none."""

    collection: "Collection"

    def collect(self) -> list[CaseItem]:
        return self.collection.items(self)


class Collection:
    """A plugin for the process that collects: pytest itself, or an xdist worker."""

    def __init__(self, config: pytest.Config, channel: Any) -> None:
        self._config, self._option = config, config.option
        self._channel = channel  # to xdist's controller, if there is one
        self._catalog: Catalog | None = None
        self._by_file: dict[str, list[Case]] = defaultdict(list)
        self._collected: set[str] = set()
        self._given: set[pytest.Collector] = set()
        self._markers: set[str] = set()
        self._share: Share | None = None
        self._reporter: Reporter | None = None
        self._collector: Collector | None = None  # if ordinary tests are cases too
        self._ids: dict[pytest.Item, CaseId] = {}

    def take_ordinary_tests(self) -> None:
        with usage_errors():  # even if nothing is collected
            parse_partition(self._option.sycl_partition or "1/1")
            spec_of(self._option)
        self._collector, self._import_path = Collector(), list(sys.path)
        self._config.pluginmanager.register(self._collector)

    def file(self, path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if not self._cases_in(path, of_suite=True):
            return None
        file = SuiteFile.from_parent(parent, path=path)
        file.collection = self
        return file

    def items(self, parent: pytest.Collector) -> list[CaseItem]:
        module = parent.getparent(pytest.Module) or parent
        if module in self._given:  # asked again for each test of the file
            return []
        self._given.add(module)
        cases = self._cases_in(parent.path, of_suite=isinstance(parent, SuiteFile))
        self._collected.add(os.path.realpath(parent.path))
        for tag in {tag for case in cases for tag in case.tags} - self._markers:
            self._markers.add(tag)
            self._config.addinivalue_line("markers", f"{tag}: a tag of a sycl-e2e suite")
        return [CaseItem.from_parent(parent, name=_name(case.id), case=case) for case in cases]

    def _cases_in(self, path: Path, *, of_suite: bool) -> list[Case]:
        with usage_errors():
            catalog = self._catalog = self._catalog or self._empty_catalog(path)
            # Only listing the whole of a suite applies its own rules, such as lit's `excludes`.
            target = (suite_root(path) if of_suite else None) or path
            if (target, None) not in catalog.added:
                own, known = locate([target]), len(catalog.cases)
                if own.config_path.exists() and own.folder != catalog.project.folder:
                    raise UsageError(f"{path} has another shard_config.yaml; run each suite alone")
                catalog.add(target)
                for case in itertools.islice(catalog.cases.values(), known, None):
                    self._by_file[os.path.realpath(case.test.path)].append(case)
        return [c for c in self._by_file[os.path.realpath(path)] if bool(c.id.suite) == of_suite]

    def _empty_catalog(self, path: Path) -> Catalog:
        project = locate([path])
        if not project.config_path.exists():
            # The folder that was asked for then decides the ids, as it does for `sycl-e2e run`.
            asked = (Path(CaseId(arg).file).resolve() for arg in self._config.args)
            installed = vars(self._option).get("pyargs")
            otherwise = self._config.invocation_params.dir if installed else path
            project = locate([next(filter(path.is_relative_to, asked), otherwise)])
        return Catalog(project, spec_of(self._option), {HOST: None})

    def _ordinary_cases(self, items: list[pytest.Item]) -> list[Case]:
        """Return a case for each of the selected pytest `items` that are not kernel tests.

        To run those cases, each worker starts a pytest of its own, with the arguments of this one.
        """
        if not self._collector:
            return []
        config, invocation = self._config, self._config.invocation_params
        self._collector.deselected[:] = _ordinary(self._collector.deselected)
        listing = self._collector.listing(config, items)
        if len(listing.items) == len(listing.deselected):
            return []
        if self._option.usepdb or self._option.trace:
            raise UsageError("with a --sycl-* option tests run in workers, where no debugger can")
        # Without the plugin, that pytest would refuse the ids and files of our own kinds.
        files = {item.path for item in listing.items}
        named = {CaseId(arg).file: invocation.dir / CaseId(arg).file for arg in config.args}
        targets = [a for a, p in named.items() if not p.is_file() or os.path.abspath(p) in files]
        arguments = list(map(str, invocation.args))
        caches = cache_variables(spec_of(self._option).toolchain)
        folder = str(invocation.dir)
        started = Invocation(folder, arguments, self._import_path, caches, targets=targets)
        catalog = self._catalog = self._catalog or self._empty_catalog(Path(min(files)))
        catalog.listings[HOST] = Collected(started, listing)
        self._ids |= {
            item: name
            for name, item in self._collector.by_id(items).items()
            if name not in listing.deselected
        }
        cases = catalog.add(config.rootpath, only_kind=PytestKind.name)
        return [case for case in cases if case.id not in listing.deselected]

    def select(self, items: list[pytest.Item]) -> None:
        """Remove from pytest's collected `items` those that this run is not to execute.

        Those are the items of other partitions, and those with an opt-in tag that was not asked
        for.
        """
        self._ids = {item: item.case.id for item in items if isinstance(item, CaseItem)}
        with usage_errors():
            cases = [item.case for item in items if isinstance(item, CaseItem)]
            cases += self._ordinary_cases(_ordinary(items))
        if not (cases and self._catalog):
            return
        project, option = self._catalog.project, self._option
        marks = set(re.split(r"[\s()]+", option.markexpr)) & set(project.config.opt_in)
        asked = {CaseId(arg).selector for arg in self._config.args}
        failed = self._config.cache.get("cache/lastfailed", {}) if vars(option).get("lf") else {}
        ids = self._ids
        named = (ids[i] for i in ids if CaseId(i.nodeid).selector in asked or i.nodeid in failed)
        with usage_errors():
            self._refuse_losses()
            tags = [*option.sycl_tag, *marks]
            cases = in_tiers(cases, project.config.opt_in, tags, named)
            self._share = project.share(cases, parse_partition(option.sycl_partition or "1/1"))
        mine = {case.id for case in self._share.cases}
        dropped = dict.fromkeys(item for item in ids if ids[item] not in mine)
        items[:] = [item for item in items if item not in dropped]
        self._config.hook.pytest_deselected(items=list(dropped))

    def _refuse_losses(self) -> None:
        """Raise UsageError if pytest has not collected a lit test in a folder that it was given.

        pytest passes over some folders, such as `build`, that lit looks into.
        """
        option = self._option
        if option.ignore or option.ignore_glob or getattr(option, "lf", False):
            return
        folders = [Path(arg).resolve() for arg in self._config.args if os.path.isdir(arg)]
        for file, cases in self._by_file.items():
            lost = cases and cases[0].id.suite and file not in self._collected
            if lost and any(map(Path(file).is_relative_to, folders)):
                raise UsageError(f"pytest did not collect {cases[0].id}; see its norecursedirs")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        option, catalog, share = self._option, self._catalog, self._share
        if not (share and catalog) or option.collectonly or option.setuponly:
            return
        ours = (item for item in session.items if item in self._ids)
        items = {str(self._ids[item]): item for item in ours if not _skipped_case(item)}
        dropped = set(self._ids.values()) - items.keys()  # by other plugins too
        share.cases = [case for case in share.cases if case.id not in dropped]
        self._reporter = Reporter(session, items)
        self._config.pluginmanager.register(self._reporter)
        if self._channel:
            announce(self._channel, catalog, share)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        """Run the selected cases on our workers, or on an xdist node serve the controller.

        pytest's own loop then runs any ordinary tests that are left.
        """
        catalog, share, reporter = self._catalog, self._share, self._reporter
        if not (catalog and share and reporter):
            return
        if self._channel:
            NodeServer(catalog, reporter).serve(self._channel)
        elif not session.testsfailed or self._option.continue_on_collection_errors:
            run = CoordinatedRun(self._config, catalog, 1, reporter.report)
            run.run(share)
            # Or pytest's loop would take the failures so far for errors of collection.
            self._option.continue_on_collection_errors = True
            if run.coordinator.stop.reason is StopReason.INTERRUPTED:
                raise KeyboardInterrupt
            if session.shouldfail:
                raise session.Failed(session.shouldfail)


def _ordinary(items: list[pytest.Item]) -> list[pytest.Item]:
    return [item for item in items if not isinstance(item, CaseItem)]


def _skipped_case(item: pytest.Item) -> bool:
    return isinstance(item, CaseItem) and bool(evaluate_skip_marks(item))


def _name(case_id: CaseId) -> str:
    # pytest splits a node id at each ::, which a C++ statement may hold.
    return (case_id.selector.replace("::", ":") if case_id.suite else case_id.selector) or "RUN"
