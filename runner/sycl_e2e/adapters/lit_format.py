"""Shows lit the plan's shards as its tests, and runs each through the engine."""

import atexit
import functools
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lit.cl_arguments
import lit.formats
import lit.Test

from sycl_e2e.core.model import DPCTL, Kind, Settings, Verdict
from sycl_e2e.core.partitions import parse_partition
from sycl_e2e.core.planner import Shard
from sycl_e2e.core.record import CaseResult
from sycl_e2e.engine.preparation import Prepared, begin_shard, complete, prepare
from sycl_e2e.engine.worker import Worker
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import locate
from sycl_e2e.listing.selection import Selection, select
from sycl_e2e.reports.formats import details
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


def install(config: Any, lit_config: Any, root: Path) -> None:
    options, params = lit.cl_arguments.parse_args(), lit_config.params
    if options.shard:
        raise UsageError(
            "lit's --num-shards deals tests by each machine's own timings, which can drop some. "
            f"Use -D partition={options.shard[0]}/{options.shard[1]} instead."
        )
    inside = [path for path in options.test_paths if Path(path).resolve().is_relative_to(root)]
    theirs = {name: value for name, value in params.items() if name not in _OURS}
    devices = params["device"].split(";") if params.get("device") else []
    theirs |= {"sycl_devices": params["device"]} if devices else {}
    tags = params["tag"].split(",") if params.get("tag") else []
    selection = Selection(
        inside or [str(root)], params.get("filter"), params.get("filter_out"), tags, theirs
    )
    catalog, cases = select(selection)
    _catalogs[tuple(catalog.paths)] = catalog
    workers = _number(params, "workers", options.workers) or 1
    settings = Settings(
        seed=_number(params, "seed", 0),
        timeout=lit_config.maxIndividualTestTime,
        retries=lit_config.maxRetriesPerTest or 0,
        jit_cache=params["jit_cache"] or jit_cache() if "jit_cache" in params else None,
    )
    probe = Worker(catalog, complete(settings, cases, workers))
    share = parse_partition(params.get("partition", "1/1"))
    try:
        # No packing: each lit test is then named after one of ours, which --filter relies on.
        prepared = prepare(
            catalog, cases, probe, workers=workers, devices=devices, share=share, pack=False
        )
    finally:
        probe.close()
    run = _Run(tuple(catalog.paths), tuple(theirs.items()), probe.settings, prepared.record.started)
    config.test_format = ShardFormat(run)
    _listed[root] = _Listing(prepared, Path(params["record"]) if params.get("record") else None)
    for group, size in {limit for shard in prepared.plan.shards for limit in shard.limits}:
        lit_config.parallelism_groups[group] = size
    config.parallelism_group = _group_of
    if not prepared.plan.shards:
        lit_config.note("this partition has no cases")
        _listed[root].finish()
        sys.exit(0)
    if not (lit_config.noExecute or options.show_tests or options.show_suites):
        atexit.register(_listed[root].finish)  # lit has no hook for the end of a run


def _number(params: dict[str, str], name: str, default: int) -> int:
    if not params.get(name, "0").isdecimal():
        raise UsageError(f"-D {name}={params[name]} must be a whole number")
    return int(params.get(name, default))


def _group_of(test: Any) -> str | None:
    return min(test.shard.limits, key=lambda limit: limit[1], default=[None])[0]


class _Listing:
    """The plan and its lit tests, in lit's main process, where their results come back to."""

    def __init__(self, prepared: Prepared, record_path: Path | None) -> None:
        self.prepared, self._record_path = prepared, record_path
        self.tests: list[Any] = []

    def finish(self) -> None:
        plan, record = self.prepared.plan, self.prepared.record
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


_listed: dict[Path, _Listing] = {}
_catalogs: dict[tuple[Path, ...], Catalog] = {}


class _ShardTest(lit.Test.Test):  # type: ignore[misc]
    def __init__(self, suite: Any, config: Any, shard: Shard, index: int, several: bool) -> None:
        case = shard.cases[0]
        if case.test.runtime == DPCTL:
            file = os.path.relpath(case.test.path, suite.source_root)
            name = f"{file}::{shard.name.partition('::')[2]}"
        else:
            name = shard.name.partition(" :: ")[2]
        name += f" on {case.device}" if several and case.device else ""
        super().__init__(suite, tuple(name.split("/")), config, case.test.path)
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
        listing = _listed[Path(suite.source_root).resolve()]
        shards = listing.prepared.plan.shards
        several = len({shard.cases[0].device for shard in shards} - {""}) > 1
        if not listing.tests:
            listing.tests = [
                _ShardTest(suite, suite.config, s, i, several) for i, s in enumerate(shards)
            ]
            yield from listing.tests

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
    catalog = _catalogs.get(run.paths) or Catalog.of(locate(run.paths), dict(run.params))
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
