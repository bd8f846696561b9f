"""Lists a lit suite's tests with lit's own discovery."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import lit.cl_arguments
import lit.discovery
import lit.LitConfig
import lit.main

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Test, Traits
from sycl_e2e.model.cuts import UnsafeSplitError
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.suite import SuiteSetup
from sycl_e2e.store.files import warn
from sycl_e2e.suites.lit import splitting
from sycl_e2e.suites.lit.commands import standing_in
from sycl_e2e.suites.lit.execution import LitTest
from sycl_e2e.suites.lit.kind import LitArguments, LitKind, lit_params
from sycl_e2e.suites.lit.marks import Marks
from sycl_e2e.suites.lit.unit_tests import is_unit_test, list_program
from sycl_e2e.text import one_line

PROGRAM = "sycl-e2e"  # how a lit config can tell that it is this runner that loads it
WHOLE = Traits(name="script", kind=LitKind.name, timeout=1200, case_guess=1)
SPLIT = Traits(
    name="split",
    kind=LitKind.name,
    timeout=1200,
    case_guess=20,
    compile_guess=5,
    compile_share=0.8,
    ordered=True,
)
# lit's options that its `LitConfig` takes under the same name.
_PASSED_ON = (
    *("path", "diagnostic_level", "useValgrind", "valgrindLeakCheck", "valgrindArgs", "debug"),
    *("order", "per_test_coverage", "update_tests"),
)


class _Params(dict[str, Any]):
    """The parameters of lit's configs. It notes the names that no config has read."""

    def __init__(self, params: Mapping[str, Any]) -> None:
        super().__init__(params)
        self.unread = set(params) - {"sycl_devices", "jit_cache"}  # our flags'

    def __contains__(self, name: Any) -> bool:
        self.unread.discard(name)
        return super().__contains__(name)

    def __getitem__(self, name: str) -> Any:
        self.unread.discard(name)
        return super().__getitem__(name)

    def get(self, name: str, default: Any = None) -> Any:
        self.unread.discard(name)
        return super().get(name, default)


class _LitConfig(lit.LitConfig.LitConfig):  # type: ignore[misc]
    """Lets a config that was written for an older lit set `maxIndividualTestTime`."""

    maxIndividualTestTime = None


class LitDiscovery:
    """Loads each lit config once, with the options that lit itself would have."""

    def __init__(self, setup: SuiteSetup) -> None:
        self._config = setup.config
        params = lit_params(setup.spec)
        arguments = setup.spec.option(LitArguments) or LitArguments((".",))
        self._suites: dict[str, Any] = {}
        self._local_configs: dict[Any, Any] = {}
        # The front end has read LIT_OPTS, which may hold flags that lit lacks.
        with (
            standing_in(sys, "argv", [PROGRAM, *arguments.words]),
            standing_in(os, "environ", {**os.environ, "LIT_OPTS": ""}),
        ):
            self._options = lit.cl_arguments.parse_args()  # which reads LIT_XFAIL and its kin
        self.marks = Marks(self._options)
        self._lit = _LitConfig(
            **{name: getattr(self._options, name) for name in _PASSED_ON},
            progname=PROGRAM,
            noExecute=False,
            gtest_sharding=False,
            isWindows=False,
            params=params,
            config_prefix=self._options.configPrefix,
            parallelism_groups={},
        )
        self._lit.params = _Params(params)

    def list_path(self, path: Path) -> tuple[list[LitTest], Path | None]:
        """Return the lit tests under a path, and its source path if it may hold Python tests."""
        try:
            suite, inside = lit.discovery.getTestSuite(str(path), self._lit, self._suites)
            found = lit.discovery.getTestsInSuite(
                suite, inside, self._lit, self._suites, self._local_configs
            )
            tests = sorted(found, key=lambda test: test.getFullName())
        except SystemExit:
            tests = None
        if tests is None or self._lit.numErrors:
            raise UsageError(f"lit could not load the suite of {path}; its message is above")
        for name in self._lit.params.unread:
            warn(
                f"-D {name} was read by no config of the suite {suite.name}, so may have no effect"
            )
        lit.main.mark_xfail(tests, self._options)
        lit.main.mark_unsupported(tests, self._options)
        has_others = getattr(suite.config, "sycl_e2e_python_tests", False)
        sources = Path(suite.getSourcePath(inside)) if has_others else None
        return list(filter(None, map(self._prepare, tests))), sources

    def site_folder(self, test: LitTest) -> Path | None:
        """Return the test's build folder if `llvm-lit` has mapped its source path there."""
        return Path(test.cases[0].test.runtime) if "config_map" in self._lit.params else None

    def _prepare(self, found: Any) -> LitTest | None:
        name, source, split = CaseId(one_line(found.getFullName())), found.getSourcePath(), None
        pattern, cut = self._config.rule(name).split, self._config.cuts.get(name)
        try:
            # Of a test with --xfail, only some statements would have the expected failure.
            if (pattern or cut or source.endswith(splitting.SUFFIXES)) and not found.xfails:
                split = splitting.find(Path(source), pattern, cut)
        except UnsafeSplitError as reason:
            warn(f"{name} runs whole, not split: {reason}")
        group = found.config.parallelism_group
        group = group(found) if callable(group) else group
        size = self._lit.parallelism_groups.get(group)
        limits = ((f"group {group}", size),) if size else ()
        if is_unit_test(found):
            program, cases = list_program(name, found, self._lit, limits)
            return LitTest(cases, found, self._lit, None, program) if cases else None
        test = Test(name, source, SPLIT if split else WHOLE, found.suite.exec_root, limits)
        parts = split.statements if split else ()
        cases = [Case(CaseId.of(name.suite, name.in_suite, part), test) for part in parts]
        return LitTest(cases or [Case(name, test)], found, self._lit, split)
