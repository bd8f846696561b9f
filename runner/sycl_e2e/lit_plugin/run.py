"""Shows lit each case as one of its tests, and has a coordinator run them in place of its pool."""

import os
import shlex
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import lit.cl_arguments
import lit.discovery
import lit.display
import lit.main
import lit.Test

from sycl_e2e.engine import outputs
from sycl_e2e.engine.coordinator import Coordinator
from sycl_e2e.engine.events import CaseFinished, Event, RunStarted
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.selection import Selection, select
from sycl_e2e.lit_plugin.tests import CaseTest, failing_lits_filters, passing_lits_filters
from sycl_e2e.model.cases import Case
from sycl_e2e.model.spec import Isolation, Outputs, RunSpec, Toolchain
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.scheduling.partitions import parse_partition
from sycl_e2e.store.files import jit_cache
from sycl_e2e.suites import suite_root
from sycl_e2e.suites.lit.kind import LitArguments

# The -D parameters that are for this plugin, and not for the suite's config.
_OURS = {"filter", "filter_out", "tag", "device", "pool", "seed", "workers", "partition", "record"}
_OURS |= {"compiler", "compiler_flags", "isolate", "jit_cache", "baseline", "whole"}


class LitRun:
    """Made while lit loads the suite's config, and in charge from when that has finished."""

    def __init__(self, lit_config: Any) -> None:
        options = lit.cl_arguments.parse_args()
        self._lit = lit_config
        self._options = options
        self._outputs = Outputs(self._path("record"))
        if not (options.noExecute or options.show_tests or options.show_suites):
            outputs.clear(self._outputs, [self._path("baseline")])
        if options.shard:
            raise UsageError(
                "lit's --num-shards deals tests by each machine's own timings, which can drop "
                f"some. Use -D partition={options.shard[0]}/{options.shard[1]} instead."
            )
        self._spec = self._read_spec()
        self._tests: list[CaseTest] = []
        self._lits_discovery = lit.discovery.getTestsInSuite

    def _read_spec(self) -> RunSpec:
        """Return the spec that lit's command line and our `-D` parameters in it describe."""
        params = self._lit.params
        cache = None
        if "jit_cache" in params:
            cache = params["jit_cache"] or jit_cache()
        if params.get("isolate", "none") not in list(Isolation):
            raise UsageError(f"-D isolate={params['isolate']} must be case, test or none")
        arguments = LitArguments((*sys.argv[1:], *shlex.split(os.getenv("LIT_OPTS", ""))))
        return RunSpec(
            toolchain=Toolchain(
                compiler=params.get("compiler"),
                compiler_flags=params.get("compiler_flags", ""),
                jit_cache=cache,
            ),
            devices=tuple(filter(None, params.get("device", "").split(";"))),
            pool=params.get("pool"),
            params={name: value for name, value in params.items() if name not in _OURS},
            options=(arguments,),
            seed=self._number("seed", 0),
            timeout=self._lit.maxIndividualTestTime,
            retries=self._lit.maxRetriesPerTest or 0,
            isolation=Isolation(params.get("isolate", "none")),
            whole=self._switch("whole"),
            baseline=self._path("baseline"),
            workers=self._number("workers", self._options.workers) or 1,
            max_time=self._options.timeout,
            max_failures=self._options.max_failures,
            outputs=self._outputs,
        )

    def take_over(self) -> None:
        """Replace lit's discovery and its pool of workers by ours."""
        lit.discovery.getTestsInSuite = self._discover
        lit.main.run_tests = self._run

    def _discover(self, suite: Any, path: Any, lit_config: Any, *caches: Any) -> Any:
        """Return our cases under one `path` of a lit suite, as lit tests.

        This replaces lit's `getTestsInSuite`, which lit calls for each path that it was given.
        """
        if lit_config is not self._lit:  # our own listing, which uses lit's
            return self._lits_discovery(suite, path, lit_config, *caches)
        try:
            self._tests = self._tests or self._select(suite)
        except UsageError as error:
            lit_config.fatal(str(error))
        under = os.path.join(os.path.realpath(suite.getSourcePath(path)), "")
        return [test for test in self._tests if test.claim(under)]

    def _select(self, suite: Any) -> list[CaseTest]:
        """Return this partition's cases under all the paths that lit was given, as lit tests."""
        tests: list[CaseTest] = []

        def apply_lits_filters(cases: list[Case]) -> list[Case]:
            tests.extend(passing_lits_filters(suite, cases, self._options))
            return [case for test in tests for case in test.cases] or cases

        self._catalog, cases = select(self._selection(apply_lits_filters), self._spec)
        roots = {suite_root(Path(path).resolve()) for path in self._options.test_paths}
        if len(roots) > 1 or any(case.id.suite not in ("", suite.name) for case in cases):
            raise UsageError(f"{suite.name} runs in shards, so give lit no other suite beside it")
        partition = parse_partition(self._lit.params.get("partition", "1/1"))
        self._share = self._catalog.project.share(cases, partition)
        if not self._share.cases:
            self._end_empty_partition()
        if not tests:  # lit will filter these again, and say that none matches
            tests = failing_lits_filters(suite, cases, self._options)
        own_ids = {case.id for case in self._share.cases}
        return [test for test in tests if test.keep(own_ids)]

    def _selection(self, narrow: Callable[[list[Case]], list[Case]]) -> Selection:
        params = self._lit.params
        tags = []
        if params.get("tag"):
            tags = params["tag"].split(",")
        if self._options.filterFailed:  # a failed case is wanted, whichever tier it is in
            tags.append("all")
        paths = self._options.test_paths
        return Selection(paths, params.get("filter"), params.get("filter_out"), tags, narrow)

    def _end_empty_partition(self) -> NoReturn:
        """Write the record that `merge` needs, and exit before lit complains of no tests."""
        self._lit.note("this partition has no cases")
        record = Coordinator(self._catalog).run(self._share)
        if record.green:
            sys.exit(0)
        sys.exit(1)

    def _run(self, tests: list[CaseTest], lit_config: Any, options: Any, discovered: int) -> None:
        """Run the tests that lit has selected, and give each its result. lit calls this once.

        `options` are lit's parsed flags, and `discovered` is the number of tests before filtering.
        """
        display = lit.display.create_display(options, tests, discovered, self._spec.workers)
        display.print_header()
        for test in tests:
            if test.unsupported:  # by lit's --unsupported
                test.setResult(lit.Test.Result(lit.Test.UNSUPPORTED, elapsed=0))
                display.update(test)
            elif options.noExecute:
                test.setResult(lit.Test.Result(lit.Test.PASS, elapsed=0))
                display.update(test)
        if options.noExecute:
            display.clear(False)
            return
        results = _Results([test for test in tests if not test.result], display)
        self._share.cases = [case for case in self._share.cases if case.id in results.test_of]
        try:
            record = Coordinator(self._catalog, results.on_event).run(self._share)
        except UsageError as error:
            lit_config.fatal(str(error))
        display.clear(False)
        results.conclude_unrun_tests()
        if not record.green and not any(test.isFailure() for test in tests):
            # lit's exit code comes from its tests alone, so one of them has to carry the failure.
            tests[-1].condemn(_why_red(record))

    def _path(self, name: str) -> Path | None:
        if text := self._lit.params.get(name):
            return Path(text)
        return None

    def _switch(self, name: str) -> bool:
        """Return whether a parameter is given as `-D NAME` or `-D NAME=1`."""
        value = self._lit.params.get(name, "0")
        if value not in ("", "0", "1"):
            raise UsageError(f"-D {name}={value} must be 0 or 1, or have no value")
        return bool(value != "0")

    def _number(self, name: str, default: int) -> int:
        if not self._lit.params.get(name, "0").isdecimal():
            raise UsageError(f"-D {name}={self._lit.params[name]} must be a whole number")
        return int(self._lit.params.get(name, default))


class _Results:
    """Gathers the coordinator's results, and shows each lit test once it has all of its own."""

    def __init__(self, tests: list[CaseTest], display: Any) -> None:
        self.test_of = {case.id: test for test in tests for case in test.cases}
        self._tests = tests
        self._display = display
        self._results: dict[CaseTest, list[CaseResult]] = defaultdict(list)
        self._owed: dict[str, int] = {}  # the number of results that each case will have

    def on_event(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._owed.update(event.targets)
        elif isinstance(event, CaseFinished):
            test = self.test_of[event.result.id]
            results = self._results[test]
            results.append(event.result)
            if len(results) == sum(self._owed[case.id] for case in test.cases):
                test.conclude(results)
                self._display.update(test)

    def conclude_unrun_tests(self) -> None:
        """Fail each test that the run has left without all its results."""
        unrun = [test for test in self._tests if not test.result]
        if unrun:
            print(f"sycl-e2e: {len(unrun)} selected cases did not run", file=sys.stderr)
        for test in unrun:
            test.conclude(self._results[test], whole=False)


def _why_red(record: Record) -> list[str]:
    """Return the lines that say why a run is red although lit shows no failed test.

    Those are the record's problems, and any failed case, which lit's --xfail may have hidden.
    """
    red = [(name, case) for name, case in record.named_cases() if not case.verdict.green]
    return [*record.problems, *(f"{case.verdict}: {name}: {case.message}" for name, case in red)]
