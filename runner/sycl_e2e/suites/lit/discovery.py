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
from msgspec.structs import replace

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Joined, Limit, Test, Traits
from sycl_e2e.model.cuts import UnsafeSplitError
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.suite import SuiteSetup
from sycl_e2e.queues.environment import cache_variables
from sycl_e2e.store.files import warn
from sycl_e2e.suites.lit import splitting
from sycl_e2e.suites.lit.commands import standing_in
from sycl_e2e.suites.lit.environment import as_under_lit, temporary_variables
from sycl_e2e.suites.lit.execution import LitTest
from sycl_e2e.suites.lit.joining.stored import StoredJoins
from sycl_e2e.suites.lit.kind import LitArguments, LitKind, lit_params
from sycl_e2e.suites.lit.marks import Marks
from sycl_e2e.suites.lit.pieces import Split
from sycl_e2e.suites.lit.script import mode
from sycl_e2e.suites.lit.unit_tests import is_unit_test, list_program
from sycl_e2e.text import one_line

PROGRAM = "sycl-e2e"  # how a lit config can tell that it is this runner that loads it
WHOLE = Traits(name="script", kind=LitKind.name, timeout=1200, case_guess=1, compiles=True)
SPLIT = Traits(
    name="split",
    kind=LitKind.name,
    timeout=1200,
    case_guess=20,
    compile_guess=5,
    compile_share=0.8,
    ordered=True,
    compiles=True,
    has_statements=True,
)
JOINED = Traits(
    name="joined",
    kind=LitKind.name,
    timeout=1200,
    case_guess=1,
    compile_guess=5,
    build_timeout=1200,
    compile_share=0.6,
    ordered=True,
    compiles=True,
    confirms_alone=True,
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
        self.unread = set(params) - {
            "sycl_devices",
            "jit_cache",
            "run_disabled",
        }  # these come from our flags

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
        self._whole = setup.spec.whole
        self._joins = StoredJoins(setup.config.joins)
        params = lit_params(setup.spec)
        arguments = setup.spec.option(LitArguments) or LitArguments((".",))
        self._variables = temporary_variables(setup.listings)
        self._caches = cache_variables(setup.spec.toolchain)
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
        suite, path_in_suite, found = self._ask_lit(path)
        for name in self._lit.params.unread:
            warn(
                f"-D {name} was read by no config of the suite {suite.name}, so may have no effect"
            )
        lit.main.mark_xfail(found, self._options)
        lit.main.mark_unsupported(found, self._options)
        for config in {test.config for test in found}:
            # A config that sets a cache itself is testing that cache.
            config.environment = self._caches | config.environment | self._variables
        tests = list(filter(None, map(self._divide_into_cases, found)))
        self._joins.warn_of_edited_tests()
        if getattr(suite.config, "sycl_e2e_python_tests", False):
            return tests, Path(suite.getSourcePath(path_in_suite))
        return tests, None

    def site_folder(self, test: LitTest) -> Path | None:
        """Return the test's build folder if `llvm-lit` maps its source folder there."""
        if "config_map" in self._lit.params:
            return Path(test.cases[0].test.runtime)
        return None

    def _ask_lit(self, path: Path) -> tuple[Any, tuple[str, ...], list[Any]]:
        """Return a path's lit suite, the path inside that suite, and lit's tests under it."""
        failure = UsageError(f"lit could not load the suite of {path}; its message is above")
        if any((folder / "lit.site.cfg.py.in").exists() for folder in (path, *path.parents)):
            failure = UsageError(f"{failure}. If that is a source folder, give the build folder")
        try:
            with as_under_lit({}):
                suite, inside = lit.discovery.getTestSuite(str(path), self._lit, self._suites)
                found = lit.discovery.getTestsInSuite(
                    suite, inside, self._lit, self._suites, self._local_configs
                )
                tests = sorted(found, key=lambda test: test.getFullName())
        except SystemExit:
            raise failure from None
        if self._lit.numErrors:
            raise failure
        return suite, inside, tests

    def _divide_into_cases(self, found: Any) -> LitTest | None:
        """Return one of lit's tests with its cases, or None for a program that has no case."""
        name = CaseId(one_line(found.getFullName()))
        limits = self._limits(found)
        if is_unit_test(found):
            program, cases = list_program(name, found, self._lit, limits)
            if not cases:
                return None
            return LitTest(cases, found, self._lit, self._variables, binary=program)
        split = self._split(name, found)
        if not split:
            self._warn_of_named_statements(name)
        source = found.getSourcePath()
        joined = None
        if not (split or self._whole or found.xfails or mode(found.config) == "run-only"):
            joined = self._joins.of(name, source)
        traits = _traits(found, split, joined)
        test = Test(name, source, traits, found.suite.exec_root, limits, joined=joined)
        ids = [name]
        if split and split.statements:
            ids = [CaseId.of(name.suite, name.in_suite, part) for part in split.statements]
        cases = [Case(case_id, test) for case_id in ids]
        return LitTest(cases, found, self._lit, self._variables, split=split)

    def _limits(self, found: Any) -> tuple[Limit, ...]:
        """Return the limit of the test's parallelism group, if it is in one."""
        group = found.config.parallelism_group
        if callable(group):
            group = group(found)
        if size := self._lit.parallelism_groups.get(group):
            return ((f"group {group}", size),)
        return ()

    def _warn_of_named_statements(self, name: CaseId) -> None:
        """Warn if a flag or a config entry names single cases of a test that is not split.

        Such a flag or entry has no effect.
        """
        source = self.marks.flag_for_a_statement(name)
        for entry in (*self._config.known_failures, *self._config.quarantine):
            if entry.names_only_parts_of(name):
                source = f"the config's entry '{one_line(entry.reason)}'"
        if source:
            warn(f"{name} runs whole, so {source} has no effect on it: that names a statement")

    def _split(self, name: CaseId, found: Any) -> Split | None:
        """Return how the test is split into statements, or None if it runs whole."""
        if self._whole:
            return None
        if found.xfails:  # from --xfail; only some statements would have the expected failure
            return None
        source = found.getSourcePath()
        pattern = self._config.rule(name).split
        cut = self._config.cuts.get(name)
        if not (pattern or cut or source.endswith(splitting.SUFFIXES)):
            return None
        try:
            return splitting.find(Path(source), pattern, cut, Path(found.getExecPath()).parent)
        except UnsafeSplitError as reason:
            warn(f"{name} runs whole, not split: {reason}")
            return None


def _traits(found: Any, split: Split | None, joined: Joined | None) -> Traits:
    """Return the settings by which the engine runs the lit test `found`: whole, split or joined.

    The default timeout is at least the suite's own.
    """
    traits = WHOLE
    if split:
        traits = SPLIT
    elif joined:
        traits = JOINED
    own_timeout = found.config.maxIndividualTestTime or 0
    if own_timeout > traits.timeout:
        return replace(traits, timeout=own_timeout)
    return traits
