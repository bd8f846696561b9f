"""Shows lit the plan's shards as its tests, and runs each through the engine."""

import atexit
import contextlib
import functools
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lit.cl_arguments
import lit.formats
import lit.Test

from sycl_e2e.engine.preparation import Prepared, begin_shard, complete, prepare
from sycl_e2e.engine.worker import Worker
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import lit_root, locate
from sycl_e2e.listing.selection import Selection, select
from sycl_e2e.model.cases import DPCTL, Case, Kind, Settings, Verdict
from sycl_e2e.reports.formats import details
from sycl_e2e.results.record import CaseResult
from sycl_e2e.scheduling.partitions import parse_partition
from sycl_e2e.scheduling.planner import Shard
from sycl_e2e.store.files import jit_cache, locked
from sycl_e2e.store.records import Recorder

_OURS = ("filter", "filter_out", "tag", "device", "seed", "workers", "partition", "record")
# A shard gets the first of these that any of its cases has.
_WORST_FIRST = (
    *(Verdict.FAIL, Verdict.TIMEOUT, Verdict.UNRESOLVED, Verdict.XPASS, Verdict.FLAKYPASS),
    *(Verdict.PASS, Verdict.QUARANTINED, Verdict.XFAIL, Verdict.UNSUPPORTED),
)


@dataclass(frozen=True)
class _Run:
    """What lit's worker processes need to know; it is pickled with every test."""

    paths: tuple[Path, ...]
    params: tuple[tuple[str, str], ...]
    settings: Settings
    started: float


def install(config: Any, lit_config: Any) -> None:
    options, params = lit.cl_arguments.parse_args(), lit_config.params
    if options.shard:
        raise UsageError(
            "lit's --num-shards deals tests by each machine's own timings, which can drop some. "
            f"Use -D partition={options.shard[0]}/{options.shard[1]} instead."
        )
    catalog, cases = _select(config.name, options, params)
    prepared, settings = _prepare(catalog, cases, options.workers, lit_config)
    run = _Run(
        tuple(catalog.paths), tuple(catalog.params.items()), settings, prepared.record.started
    )
    config.test_format, config.parallelism_group = ShardFormat(run), _group_of
    lit_config.parallelism_groups.update(limit for s in prepared.plan.shards for limit in s.limits)
    listing = _listings[run] = _Listing(catalog, prepared, options.filter, params.get("record"))
    if not prepared.plan.shards:
        lit_config.note("this partition has no cases")
        listing.finish()
        sys.exit(0)
    if not (lit_config.noExecute or options.show_tests or options.show_suites):
        atexit.register(listing.finish)  # lit has no hook for the end of a run


def _select(suite: str, options: Any, params: dict[str, str]) -> tuple[Catalog, list[Case]]:
    theirs = {name: value for name, value in params.items() if name not in _OURS}
    theirs |= {"sycl_devices": params["device"]} if params.get("device") else {}
    tags = params["tag"].split(",") if params.get("tag") else []
    filters = params.get("filter"), params.get("filter_out")
    several = UsageError(f"{suite} runs in shards, so give it a lit run with no other suite in it")
    if _listings or len({lit_root(Path(path).resolve()) for path in options.test_paths}) > 1:
        raise several
    catalog, cases = select(Selection(options.test_paths, *filters, tags, theirs))
    if len({case.test.runtime for case in catalog.cases.values()} - {DPCTL}) > 1 or any(
        case.test.runtime != DPCTL and not case.id.startswith(f"{suite} :: ") for case in cases
    ):
        raise several
    # lit's own filters choose among cases, or if they match none, among the names of shards.
    names = (f"{suite} :: {_in_suite(case.id, case)}" for case in cases)
    chosen = [
        case
        for case, name in zip(cases, names, strict=True)
        if options.filter.search(name) and not options.filter_out.search(name)
    ]
    return catalog, chosen or cases


def _in_suite(name: str, case: Case) -> str:
    """A case's or a shard's name as lit would spell it, without the suite's."""
    if case.test.runtime != DPCTL:
        return name.partition(" :: ")[2]
    return f"{_file_in_suite(case.test.path)}::{name.partition('::')[2]}"


@functools.cache
def _file_in_suite(path: str) -> str:
    return os.path.relpath(path, lit_root(Path(path)))


def _prepare(
    catalog: Catalog, cases: list[Case], jobs: int, lit_config: Any
) -> tuple[Prepared, Settings]:
    params = lit_config.params
    workers = _number(params, "workers", jobs) or 1
    asked = Settings(
        seed=_number(params, "seed", 0),
        timeout=lit_config.maxIndividualTestTime,
        retries=lit_config.maxRetriesPerTest or 0,
        jit_cache=params["jit_cache"] or jit_cache() if "jit_cache" in params else None,
    )
    devices = params["device"].split(";") if params.get("device") else []
    share = parse_partition(params.get("partition", "1/1"))
    with contextlib.closing(Worker(catalog, complete(asked, cases, workers))) as probe:
        # No packing, so that each lit test is named after one of ours.
        prepared = prepare(
            catalog, cases, probe, workers=workers, devices=devices, share=share, pack=False
        )
    return prepared, probe.settings


def _number(params: dict[str, str], name: str, default: int) -> int:
    if not params.get(name, "0").isdecimal():
        raise UsageError(f"-D {name}={params[name]} must be a whole number")
    return int(params.get(name, default))


def _group_of(test: Any) -> str | None:
    return min(test.shard.limits, key=lambda limit: limit[1], default=[None])[0]


class _Listing:
    """The plan and its lit tests, in lit's main process, where their results come back to."""

    def __init__(
        self, catalog: Catalog, prepared: Prepared, wanted: re.Pattern[str], record: str | None
    ) -> None:
        self.catalog, self.prepared, self._wanted = catalog, prepared, wanted
        self._record_path = Path(record) if record else None
        self.tests: list[Any] = []

    def make_tests(self, suite: Any) -> list[Any]:
        shards = self.prepared.plan.shards
        with contextlib.suppress(OSError):
            os.makedirs(suite.exec_root, exist_ok=True)  # or lit warns that it cannot save times
        several = len({shard.cases[0].device for shard in shards} - {""}) > 1
        for index, shard in enumerate(shards):
            case = shard.cases[0]
            names = [_in_suite(name, case) for name in (shard.name, case.id)]
            # lit applies --filter again: a shard whose name would not pass takes its first case's.
            name = next((n for n in names if self._wanted.search(f"{suite.name} :: {n}")), names[0])
            name += f" on {case.device}" if several and case.device else ""
            self.tests.append(_ShardTest(suite, name, shard, index))
        return self.tests

    def finish(self) -> None:
        plan, record = self.prepared.plan, self.prepared.record
        if self.tests and not any(test.result for test in self.tests):
            return  # lit has refused to start, and said why
        recorder = Recorder(record, self._record_path)
        lanes: dict[int, int] = {}
        for test in self.tests:
            if test.result and test.result.code is lit.Test.EXCLUDED:  # by lit's own --filter
                record.assigned -= len(test.shard.cases)
                plan.shards.remove(test.shard)
            elif results := getattr(test.result, "sycl_e2e", None):
                shard, cases = results
                shard.worker = lanes.setdefault(test.result.pid, len(lanes))
                record.shards.append(shard)
                record.cases += cases
        record.workers = max(len(lanes), 1)
        self.prepared.close()
        recorder.finish()
        if unrun := record.counts()[Verdict.SKIPPED]:  # lit itself exits 0 after --max-time
            print(f"sycl-e2e: {unrun} selected cases did not run", file=sys.stderr)
            sys.stdout.flush()
            os._exit(1)


_listings: dict[_Run, _Listing] = {}


class _ShardTest(lit.Test.Test):  # type: ignore[misc]
    def __init__(self, suite: Any, name: str, shard: Shard, index: int) -> None:
        super().__init__(suite, tuple(name.split("/")), suite.config, shard.cases[0].test.path)
        self.shard, self.index = shard, index
        # lit sorts by these. They replace what it read from .lit_test_times.txt.
        self.previous_elapsed, self.previous_failure = shard.seconds, shard.alone


class ShardFormat(lit.formats.TestFormat):  # type: ignore[misc]
    def __init__(self, run: _Run) -> None:
        self._run = run

    def getTestsInDirectory(
        self, suite: Any, path: Any, lit_config: Any, config: Any
    ) -> Iterator[Any]:
        """All the shards at the first call: the plan covers each path that lit was given."""
        listing, source = _listings[self._run], suite.getSourcePath(path)
        if os.path.isdir(source):  # or a lit.local.cfg with its own format would run tests again
            config.excludes = set(os.listdir(source))
        if not listing.tests:
            yield from listing.make_tests(suite)

    getTestsForPath = getTestsInDirectory

    def execute(self, test: Any, lit_config: Any) -> Any:
        if lit_config.noExecute:
            return lit.Test.Result(lit.Test.PASS)
        try:
            # lit knows no test that runs alone; a lock on the suite's folder does the same.
            with locked(Path(test.suite.source_root), shared=not test.shard.alone):
                run = begin_shard(_worker(self._run), test.shard, test.index, 0, self._run.started)
                cases = [run.run(case) for case in test.shard.cases]
        except UsageError as error:
            return lit.Test.Result(lit.Test.UNRESOLVED, str(error))
        result = _result(test.shard, cases)
        result.sycl_e2e = run.finish(), cases
        return result


@functools.cache
def _worker(run: _Run) -> Worker:
    """One for each of lit's processes, which inherit the catalog if they were forked."""
    listing = _listings.get(run)
    catalog = listing.catalog if listing else Catalog.of(locate(run.paths), dict(run.params))
    return Worker(catalog, run.settings)


def _result(shard: Shard, cases: list[CaseResult]) -> Any:
    verdicts = {case.verdict for case in cases}
    code = _code(next(verdict for verdict in _WORST_FIRST if verdict in verdicts))
    if shard.cases[0].test.kind is Kind.SCRIPT:
        return lit.Test.Result(code, details(cases[0]))
    notable = [case for case in cases if case.verdict.failed or case.earlier]
    result = lit.Test.Result(
        code, "\n\n".join(f"{c.verdict}: {c.id}\n{details(c)}" for c in notable)
    )
    for case in cases:
        result.addMicroResult(
            case.id, lit.Test.Result(_code(case.verdict), details(case), case.seconds)
        )
    return result


def _code(verdict: Verdict) -> Any:
    return lit.Test.XFAIL if verdict is Verdict.QUARANTINED else getattr(lit.Test, verdict)
