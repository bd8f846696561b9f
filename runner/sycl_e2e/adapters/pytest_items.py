"""Collects cases as pytest items, and runs them through the engine."""

import contextlib
import itertools
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import msgspec
import pytest
from msgspec.structs import replace

from sycl_e2e.adapters.pytest_plugin import CHANNEL
from sycl_e2e.adapters.pytest_record import Announcement, Progress, Timings
from sycl_e2e.core.cutting import MAX_KERNEL_CASES
from sycl_e2e.core.model import DPCTL, Case, Settings, Verdict
from sycl_e2e.core.partitions import parse_partition, partition, plan_hash
from sycl_e2e.core.planner import Shard
from sycl_e2e.core.record import CaseResult
from sycl_e2e.engine.preparation import begin_shard, complete, new_record
from sycl_e2e.engine.supervisor import ShardRun
from sycl_e2e.engine.worker import Worker
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import locate
from sycl_e2e.listing.selection import hold_back
from sycl_e2e.reports.formats import details


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, suites: "Suites", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.case, self._suites = case, suites
        self.progress: Progress | None = None
        for tag in case.tags:
            self.add_marker(tag)

    def runtest(self) -> None:
        try:
            self.progress = self._suites.run(self)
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
        self._by_file: dict[str, list[Case]] = {}
        self._markers: set[str] = set()
        self._items: dict[str, CaseItem] = {}
        self._worker: Worker | None = None
        self._planned: dict[str, Shard] = {}  # by case, as the xdist controller sent them
        self._run: ShardRun | None = None
        self._left: dict[str, Case] = {}  # of the shard that is running
        self._selected: list[Case] = []
        self._plan = ""

    def script_file(self, path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        if not self._cases_in(path):
            return None
        file = ScriptFile.from_parent(parent, path=path)
        file.suites = self
        return file

    def items(self, parent: pytest.Collector) -> list[CaseItem]:
        cases = self._cases_in(parent.path)
        for tag in {tag for case in cases for tag in case.tags} - self._markers:
            self._markers.add(tag)
            self._config.addinivalue_line("markers", f"{tag}: a tag of a sycl-e2e suite")
        return [CaseItem.from_parent(parent, name=_name(c), case=c, suites=self) for c in cases]

    def _cases_in(self, path: Path) -> list[Case]:
        with _as_usage_error():
            if self._catalog is None:
                # The folder that was asked for decides the ids, as it does for `sycl-e2e run`.
                asked = [
                    self._config.invocation_params.dir / a.partition("::")[0]
                    for a in self._config.args
                ]
                within = [p for p in asked if path.is_relative_to(p.resolve())]
                project = locate([path])
                project = project if project.config_path.exists() else locate(within[:1] or [path])
                params = dict(param.partition("=")[::2] for param in self._option.sycl_param)
                params |= (
                    {"sycl_devices": self._option.sycl_device} if self._option.sycl_device else {}
                )
                self._catalog = Catalog(project, params)
            own = locate([path])
            if own.config_path.exists() and own.folder != self._catalog.project.folder:
                raise UsageError(f"{path} has another shard_config.yaml; run each suite by itself")
            known = len(self._catalog.cases)
            self._catalog.add(own.paths[0])
        added = itertools.islice(self._catalog.cases.values(), known, None)
        self._by_file.setdefault(str(path), []).extend(added)
        return self._by_file[str(path)]

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        cases = [item.case for item in items if isinstance(item, CaseItem)]
        if not (cases and self._catalog):
            return
        project, asked = self._catalog.project, self._config.args
        tags = [
            *self._option.sycl_tag,
            *(t for t in project.config.opt_in if t in self._option.markexpr),
        ]
        names = {arg.partition("::")[2] for arg in asked}
        with _as_usage_error():
            self._selected = hold_back(
                cases, project.config.opt_in, tags, (c.id for c in cases if _name(c) in names)
            )
            index, count = parse_partition(self._option.sycl_partition or "1/1")
            partitions = partition(self._selected, count, project.costs(), project.config)
        self._plan = plan_hash(partitions)
        mine = {case.id for case in partitions[index - 1]}
        dropped = [
            item for item in items if isinstance(item, CaseItem) and item.case.id not in mine
        ]
        items[:] = [
            item for item in items if not isinstance(item, CaseItem) or item.case.id in mine
        ]
        self._config.hook.pytest_deselected(items=dropped)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        ours = {item.nodeid: item for item in session.items if isinstance(item, CaseItem)}
        if not (self._selected and self._catalog) or self._option.collectonly:
            return
        self._items = {item.case.id: item for item in ours.values()}
        workers = getattr(self._config, "workerinput", {}).get("workercount", 1)
        option = self._option
        settings = Settings(
            option.sycl_seed, timeout=option.sycl_timeout, retries=option.sycl_retries
        )
        self._worker = Worker(self._catalog, complete(settings, self._selected, workers))
        record = new_record(self._catalog, self._selected, self._worker.settings, workers)
        record.plan, record.assigned = self._plan, len(ours)
        record.partition = parse_partition(option.sycl_partition or "1/1")
        announcement = Announcement(record, {nodeid: item.case for nodeid, item in ours.items()})
        if self._channel:
            self._channel.send(msgspec.json.encode(announcement))
            self._channel.setcallback(self._receive)
        else:
            Timings.install(self._config, announcement)

    def _receive(self, message: bytes) -> None:
        shard = msgspec.json.decode(message, type=Shard)
        self._planned.update({case.id: shard for case in shard.cases})

    def run(self, item: CaseItem) -> Progress:
        assert self._worker
        finished = []
        if item.case.id not in self._left:
            finished += self._finish()
            shard = self._planned.get(item.case.id) or self._improvised(item)
            device = self._device(item.case)
            self._left = {c.id: replace(self._items[c.id].case, device=device) for c in shard.cases}
            shard = replace(shard, cases=list(self._left.values()))
            self._run = begin_shard(self._worker, shard, 0, 0, time.time())
        assert self._run
        run = self._run
        result = run.run(self._left.pop(item.case.id))
        return Progress(
            result,
            run.devices,
            next(iter(finished), None),
            *(self._finish() if not self._left else ()),
        )

    def _finish(self) -> list[Any]:
        run, self._run = self._run, None
        return [run.finish()] if run else []

    def _device(self, case: Case) -> str:
        assert self._worker
        if case.test.runtime != DPCTL:
            return ""
        return self._worker.start(replace(case, device=self._option.sycl_device or ""))[0].id

    def _improvised(self, item: CaseItem) -> Shard:
        """With no plan, as without xdist: this case and those of its test that come next."""
        following = itertools.dropwhile(lambda other: other is not item, self._items.values())
        same = [other.case for other in following if other.case.test == item.case.test]
        return Shard(item.case.test.name, same[:MAX_KERNEL_CASES], 0.0)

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
        if self._worker:
            self._worker.close()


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
