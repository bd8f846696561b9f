"""Collects and selects cases as pytest items."""

import contextlib
import itertools
import os
from collections import defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import msgspec
import pytest

from sycl_e2e.engine.preparation import complete, new_record
from sycl_e2e.engine.worker import Worker
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import lit_root, locate
from sycl_e2e.listing.selection import hold_back
from sycl_e2e.model.cases import DPCTL, Case, Settings, Verdict
from sycl_e2e.pytest_plugin.hooks import CHANNEL
from sycl_e2e.pytest_plugin.record import Announcement, Progress, Timings
from sycl_e2e.pytest_plugin.shards import OnDemand
from sycl_e2e.reports.formats import details
from sycl_e2e.results.record import CaseResult
from sycl_e2e.scheduling.partitions import parse_partition, partition, plan_hash


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, suites: "Suites", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.case, self._suites = case, suites
        self.progress: Progress | None = None
        for tag in case.tags:
            self.add_marker(tag)

    def runtest(self) -> None:
        try:
            self.progress = self._suites.run(self.case)
        except UsageError as error:
            self.session.shouldstop = str(error)
            pytest.fail(str(error), pytrace=False)
        _conclude(self.progress.case)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


def _conclude(result: CaseResult) -> None:
    reason = result.output.strip().partition("\n")[0]
    if result.verdict is Verdict.UNSUPPORTED:
        raise pytest.skip.Exception(reason, _use_item_location=True)
    if result.verdict in (Verdict.XFAIL, Verdict.QUARANTINED):
        pytest.xfail(reason)
    if result.verdict.failed:
        pytest.fail(f"{result.verdict}: {details(result)}", pytrace=False)


class ScriptFile(pytest.File):
    suites: "Suites"

    def collect(self) -> list[CaseItem]:
        return self.suites.items(self)


class Suites:
    """A plugin for the process that collects and runs: pytest itself, or an xdist worker."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._option = config, config.option
        self._channel = getattr(config, "workerinput", {}).get(CHANNEL)
        self._catalog: Catalog | None = None
        self._by_file: dict[str, list[Case]] = defaultdict(list)
        self._collected: set[str] = set()
        self._markers: set[str] = set()
        self._shards: OnDemand | None = None
        self._following: Case | None = None
        self._selected: list[Case] = []
        self._share, self._plan = (1, 1), ""

    def script_file(self, path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if not self._cases_in(path, scripts=True):
            return None
        file = ScriptFile.from_parent(parent, path=path)
        file.suites = self
        return file

    def items(self, parent: pytest.Collector) -> list[CaseItem]:
        cases = self._cases_in(parent.path, scripts=isinstance(parent, ScriptFile))
        self._collected.add(os.path.realpath(parent.path))
        for tag in {tag for case in cases for tag in case.tags} - self._markers:
            self._markers.add(tag)
            self._config.addinivalue_line("markers", f"{tag}: a tag of a sycl-e2e suite")
        return [CaseItem.from_parent(parent, name=_name(c), case=c, suites=self) for c in cases]

    def _cases_in(self, path: Path, *, scripts: bool) -> list[Case]:
        with _as_usage_error():
            catalog = self._catalog = self._catalog or self._empty_catalog(path)
            # Only listing the whole of a lit suite applies its `excludes`.
            target = (lit_root(path) if scripts else None) or path
            if target not in catalog.paths:
                own, known = locate([target]), len(catalog.cases)
                if own.config_path.exists() and own.folder != catalog.project.folder:
                    raise UsageError(f"{path} has another shard_config.yaml; run each suite alone")
                catalog.add(target)
                for case in itertools.islice(catalog.cases.values(), known, None):
                    self._by_file[os.path.realpath(case.test.path)].append(case)
        cases = self._by_file[os.path.realpath(path)]
        return [case for case in cases if (case.test.runtime != DPCTL) == scripts]

    def _empty_catalog(self, path: Path) -> Catalog:
        project = locate([path])
        if not project.config_path.exists():
            # The folder that was asked for then decides the ids, as it does for `sycl-e2e run`.
            asked = (Path(arg.partition("::")[0]).resolve() for arg in self._config.args)
            project = locate([next(filter(path.is_relative_to, asked), path)])
        params = dict(param.partition("=")[::2] for param in self._option.sycl_param)
        if self._option.sycl_device:
            params.setdefault("sycl_devices", self._option.sycl_device)
        return Catalog(project, params)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        ours = [item for item in items if isinstance(item, CaseItem)]
        if not (ours and self._catalog):
            return
        project, opt_in = self._catalog.project, self._catalog.project.config.opt_in
        tags = [*self._option.sycl_tag, *(tag for tag in opt_in if tag in self._option.markexpr)]
        asked = {arg.partition("::")[2] for arg in self._config.args}
        named = (item.case.id for item in ours if item.name in asked)
        with _as_usage_error():
            self._refuse_losses()
            self._selected = hold_back([item.case for item in ours], opt_in, tags, named)
            index, count = self._share = parse_partition(self._option.sycl_partition or "1/1")
            partitions = partition(self._selected, count, project.costs(), project.config)
        self._plan = plan_hash(partitions)
        mine = {case.id for case in partitions[index - 1]}
        dropped = dict.fromkeys(item for item in ours if item.case.id not in mine)
        items[:] = [item for item in items if item not in dropped]
        self._config.hook.pytest_deselected(items=list(dropped))

    def _refuse_losses(self) -> None:
        """pytest passes over some folders, such as `build`, that lit looks into."""
        option = self._option
        if option.ignore or option.ignore_glob or getattr(option, "lf", False):
            return
        folders = [Path(arg).resolve() for arg in self._config.args if os.path.isdir(arg)]
        for file, cases in self._by_file.items():
            scripts = cases and cases[0].test.runtime != DPCTL
            if (
                scripts
                and file not in self._collected
                and any(map(Path(file).is_relative_to, folders))
            ):
                raise UsageError(f"pytest did not collect {cases[0].id}; see its norecursedirs")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        option, catalog = self._option, self._catalog
        if not (self._selected and catalog) or option.collectonly or option.setuponly:
            return
        if min(option.sycl_seed, option.sycl_retries, option.sycl_timeout or 0) < 0:
            raise pytest.UsageError(
                "--sycl-seed, --sycl-retries and --sycl-timeout take no negatives"
            )
        cases = {item.nodeid: item.case for item in session.items if isinstance(item, CaseItem)}
        workers = getattr(self._config, "workerinput", {}).get("workercount", 1)
        asked = Settings(option.sycl_seed, timeout=option.sycl_timeout, retries=option.sycl_retries)
        settings = complete(asked, self._selected, workers)
        self._shards = OnDemand(Worker(catalog, settings), cases.values(), option.sycl_device or "")
        record = new_record(catalog, self._selected, settings, workers)
        record.plan, record.partition, record.assigned = self._plan, self._share, len(cases)
        if self._channel:
            self._channel.send(msgspec.json.encode(Announcement(record, cases)))
            self._channel.setcallback(self._shards.receive)
        else:
            Timings.install(self._config, Announcement(record, cases))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, nextitem: pytest.Item | None) -> None:
        self._following = nextitem.case if isinstance(nextitem, CaseItem) else None

    def run(self, case: Case) -> Progress:
        assert self._shards, "set when the collection finished"
        return self._shards.run(case, self._following)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, CaseItem) and item.progress and report.when == "call":
            report.sycl_e2e = msgspec.json.encode(item.progress).decode()  # xdist carries it home
            report.duration = item.progress.case.seconds  # not its shard's whole compilation
            if item.progress.case.earlier and report.passed:
                report.sections.append(("failed attempts", details(item.progress.case)))
        return report

    def pytest_sessionfinish(self) -> None:
        if self._shards:
            self._shards.worker.close()


def _name(case: Case) -> str:
    if case.test.runtime == DPCTL:
        return case.id.partition("::")[2]
    return case.variant.replace("::", ":") or "RUN"  # pytest splits a node id at each ::


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
