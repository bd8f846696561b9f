"""Shows lit each case as one of its tests, and has a coordinator run them in place of its pool."""

import os
import shlex
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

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
from sycl_e2e.lit_plugin.tests import CaseTest, as_lit_tests
from sycl_e2e.model.cases import Case
from sycl_e2e.model.spec import Isolation, Outputs, RunSpec, Toolchain
from sycl_e2e.results.record import CaseResult
from sycl_e2e.scheduling.partitions import parse_partition
from sycl_e2e.store.files import jit_cache
from sycl_e2e.suites import suite_root
from sycl_e2e.suites.lit.kind import LitArguments

_OURS = {"filter", "filter_out", "tag", "device", "pool", "seed", "workers", "partition", "record"}
_OURS |= {"compiler", "compiler_flags", "isolate", "jit_cache", "baseline"}


class LitRun:
    """Made while lit loads the suite's config, and in charge from when that has finished."""

    def __init__(self, lit_config: Any) -> None:
        self._lit, self._options = lit_config, lit.cl_arguments.parse_args()
        options = self._options
        self._outputs = Outputs(self._path("record"))
        if not (options.noExecute or options.show_tests or options.show_suites):
            outputs.clear(self._outputs)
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
            baseline=self._path("baseline"),
            workers=self._number("workers", self._options.workers) or 1,
            max_time=self._options.timeout,
            max_failures=self._options.max_failures,
            outputs=self._outputs,
        )

    def take_over(self) -> None:
        """Replace lit's discovery and its pool of workers by ours."""
        lit.discovery.getTestsInSuite, lit.main.run_tests = self._discover, self._run

    def _discover(self, suite: Any, path: Any, lit_config: Any, *caches: Any) -> Any:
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
        params, options = self._lit.params, self._options
        tests: list[CaseTest] = []

        def narrow(cases: list[Case]) -> list[Case]:
            tests.extend(as_lit_tests(suite, cases, options))
            return [case for test in tests for case in test.cases] or cases

        tags = params["tag"].split(",") if params.get("tag") else []
        tags += ["all"] if options.filterFailed else []  # whichever tier they failed in
        filters = params.get("filter"), params.get("filter_out")
        selection = Selection(options.test_paths, *filters, tags, narrow)
        self._catalog, cases = select(selection, self._spec)
        roots = {suite_root(Path(path).resolve()) for path in options.test_paths}
        if len(roots) > 1 or any(case.id.suite not in ("", suite.name) for case in cases):
            raise UsageError(f"{suite.name} runs in shards, so give lit no other suite beside it")
        which = parse_partition(params.get("partition", "1/1"))
        self._share = self._catalog.project.share(cases, which)
        if not self._share.cases:
            self._lit.note("this partition has no cases")
            Coordinator(self._catalog).run(self._share)
            sys.exit(0)
        mine = {case.id for case in self._share.cases}
        tests = tests or as_lit_tests(suite, cases, None)  # so that lit says that none matches
        return [test for test in tests if test.keep(mine)]

    def _run(self, tests: list[CaseTest], lit_config: Any, options: Any, discovered: int) -> None:
        display = lit.display.create_display(options, tests, discovered, self._spec.workers)
        display.print_header()
        for test in tests:
            if options.noExecute or test.unsupported:  # by lit's --unsupported
                code = lit.Test.UNSUPPORTED if test.unsupported else lit.Test.PASS
                test.setResult(lit.Test.Result(code, elapsed=0))
                display.update(test)
        waiting = {case.id: test for test in tests if not test.result for case in test.cases}
        self._share.cases = [case for case in self._share.cases if case.id in waiting]
        results: dict[CaseTest, list[CaseResult]] = defaultdict(list)
        owed: dict[str, int] = {}

        def show(event: Event) -> None:
            if isinstance(event, RunStarted):
                owed.update(event.targets)
            elif isinstance(event, CaseFinished):
                results[test := waiting[event.result.id]].append(event.result)
                if len(results[test]) == sum(owed[case.id] for case in test.cases):
                    test.conclude(results[test])
                    display.update(test)

        record = None
        try:
            if not options.noExecute:
                record = Coordinator(self._catalog, show).run(self._share)
        except UsageError as error:
            lit_config.fatal(str(error))
        display.clear(False)
        if unrun := [test for test in tests if not test.result]:
            print(f"sycl-e2e: {len(unrun)} selected cases did not run", file=sys.stderr)
        for test in unrun:
            test.conclude(results[test], whole=False)
        if record and record.problems and not any(test.isFailure() for test in tests):
            # lit's exit code comes from its tests alone, so one of them has to carry the problems.
            tests[-1].condemn(record.problems)

    def _path(self, name: str) -> Path | None:
        if text := self._lit.params.get(name):
            return Path(text)
        return None

    def _number(self, name: str, default: int) -> int:
        if not self._lit.params.get(name, "0").isdecimal():
            raise UsageError(f"-D {name}={self._lit.params[name]} must be a whole number")
        return int(self._lit.params.get(name, default))
