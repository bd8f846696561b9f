"""Ordinary pytest tests as a `Suite`. Neither the runner nor a worker imports pytest."""

import os
import pickle
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.changes import Dependencies
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Verdict
from sycl_e2e.model.session import Session, SessionEnded
from sycl_e2e.model.spec import Conditions, Toolchain
from sycl_e2e.model.suite import Conclusion, Found, Suite, SuiteSetup
from sycl_e2e.process.own import users_environment
from sycl_e2e.programs import targets
from sycl_e2e.store.imports import Imports
from sycl_e2e.suites.pytest.files import Scan, mentions_us
from sycl_e2e.suites.pytest.kind import file_of, pytest_arguments
from sycl_e2e.suites.pytest.messages import Collected, Invocation

# The key in `SuiteSetup.listings` if pytest is the front end. Its value is what that pytest has
# collected, or None if that pytest runs its ordinary tests itself.
HOST = "pytest's own session"


class PytestSuite(Suite):
    """Whatever pytest collects. A batch sets up the fixtures of one module or class."""

    def __init__(self, setup: SuiteSetup) -> None:
        super().__init__(setup)
        self._import_path = list(sys.path)
        self._arguments = pytest_arguments(setup.spec)
        self._scans: dict[Path, Scan] = {}
        # A worker that starts afresh finds these, and need not list everything again.
        self._collected: dict[Path, Collected] = setup.listings.setdefault(__name__, {})
        self._by_runtime: dict[str, Collected] = {}
        self._tests: dict[str, list[list[Case]]] = {}  # by runtime
        self._imports: dict[str, Imports] = {}  # by runtime
        self._files: dict[CaseId, list[str]] = {}  # by test
        self._with_kernels: dict[str, bool] = {}  # by file
        self._settled: dict[CaseId, Outcome] = {}  # the outcomes that collecting has decided

    @property
    def _under_pytest(self) -> bool:
        return HOST in self._setup.listings

    def discover(self, path: Path, *, named: bool) -> Found | None:
        if self._under_pytest:
            collected = self._setup.listings[HOST]
            if collected and path.is_dir():
                return Found(self._tests_of(collected), path)
            return None
        if not (named or path.suffix == ".py" or path.is_dir()):
            return None
        found = Found([])
        is_listed = not named and any(scan.covers(path) for scan in self._scans.values())
        if not is_listed and self._scan(path).needs_pytest:
            found = self._list(path)
        if path.suffix == ".py" and path.is_file() and not self._may_have_kernels(path):
            return found  # so that no other kind imports the file
        if found.tests:
            return found._replace(rest=path, watches=True)
        return None

    def advice(self, case: Case) -> str | None:
        return "Give it parameters with pytest.mark.parametrize, so that each is a case."

    def fingerprint(self, test: Test) -> Iterator[Path]:
        listing = self._by_runtime[test.runtime].listing
        files = [Path(file) for file in self._files[test.name]]
        folders = {folder for file in files for folder in file.parents}
        for plugin in map(Path, listing.plugins):
            if plugin.name != "conftest.py" or plugin.parent in folders:
                files.append(plugin)
        yield Path(listing.ini)
        yield from self._imports[test.runtime].closure(files)

    def dependencies(self, test: Test) -> Dependencies:
        return Dependencies({file.resolve() for file in self.fingerprint(test)})

    def targets(self, test: Test, conditions: Conditions) -> list[Target]:
        environment = users_environment() | self._by_runtime[test.runtime].invocation.variables
        return targets.targets(self._setup.config, conditions, environment)

    def obstacle(self, case: Case, target: Target) -> str | None:
        outcome = self._settled.get(case.id)
        if outcome and outcome.verdict is Verdict.UNSUPPORTED:
            return outcome.output
        return None

    def open_session(self, test: Test, target: Target, conditions: Conditions) -> Session:
        from sycl_e2e.suites.pytest.session import PytestSession
        from sycl_e2e.suites.pytest.starting import task_of_worker

        task = task_of_worker(conditions, under_pytest=self._under_pytest)
        collected = self._by_runtime[test.runtime]
        return PytestSession(collected, task, dict(target.variables), self._settled)

    def conclude(
        self, test: Test, endings: Sequence[SessionEnded], conditions: Conditions
    ) -> Conclusion:
        from sycl_e2e.suites.pytest.conclusion import conclude

        farewells = [pickle.loads(ending.native) for ending in endings if ending.native]
        return conclude(self._by_runtime[test.runtime], farewells, under_pytest=self._under_pytest)

    def reproducer(
        self, case: Case, target: Target, conditions: Conditions, subcase: str | None
    ) -> list[str]:
        collected = self._by_runtime[case.test.runtime]
        listing = collected.listing
        arguments = list(self._arguments)
        if self._under_pytest:
            arguments = _only_pytests_options(collected)
        if self._arguments_choose(collected):
            words = [".", f"--filter=^{re.escape(case.id)}$"]
        else:
            words = self._names_for(case)
            if not (listing.ini or os.path.samefile(listing.root, ".")):  # or the id would change
                arguments.append(f"--rootdir={os.path.relpath(listing.root)}")
        if (
            listing.seed is not None
            and (seed := f"--randomly-seed={listing.seed}") not in arguments
        ):
            arguments.append(seed)
        words += targets.flags(target)
        if arguments:
            words += ["--", *arguments]
        return words

    def _names_for(self, case: Case) -> list[str]:
        """Return the paths that select a case, and all the cases that it may depend on."""
        if case.test.traits.whole:
            return [os.path.relpath(file) for file in self._files[case.test.name]]
        return [CaseId.of("", os.path.relpath(case.test.path), case.id.selector)]

    def _arguments_choose(self, collected: Collected) -> bool:
        """Return whether the paths or packages to collect were named after the `--`."""
        return bool(collected.listing.named) and collected.invocation.arguments == self._arguments

    def _may_have_kernels(self, file: Path) -> bool:
        if str(file) in self._with_kernels:
            return self._with_kernels[str(file)]
        return mentions_us(file)

    def _scan(self, path: Path) -> Scan:
        if path not in self._scans:
            self._scans[path] = Scan(path, self._setup, has_arguments=bool(self._arguments))
        return self._scans[path]

    def _list(self, path: Path) -> Found:
        collected = self._collected.get(path) or self._collect(path)
        tests = self._tests_of(collected)
        if collected.invocation.arguments != self._arguments:  # pytest was given other paths too
            tests = [cases for cases in tests if self._reaches(cases[0].test, path)]
        return Found(tests, deselected=collected.listing.deselected)

    def _reaches(self, test: Test, path: Path) -> bool:
        return any(_overlap(file, path) for file in self._files[test.name])

    def _collect(self, path: Path) -> Collected:
        """Have pytest collect the path with the command's other paths, which decide the rootdir."""
        from sycl_e2e.suites.pytest.discovery import collect

        given = self._setup.paths if path in self._setup.paths else [path]
        paths = dict.fromkeys(other for other in given if self._scan(other).needs_pytest)
        outermost = [other for other in paths if paths.keys().isdisjoint(other.parents)]
        ignored = frozenset(str(file) for other in paths for file in self._scans[other].ignored)
        words = [os.path.join(".", os.path.relpath(other)) for other in outermost]
        if list(paths) == [Path.cwd()]:  # `testpaths`, or the arguments, say what to collect
            words = []
        arguments = [*words, *self._arguments]
        spec = self._setup.spec
        variables = _variables_of_drivers(spec.toolchain)
        invocation = Invocation(
            os.getcwd(), arguments, self._import_path, variables, ignored, seed=spec.seed
        )
        start_workers = self._setup.start_workers
        if spec.devices or spec.pool or self._setup.config.max_shards:
            start_workers = None  # a conftest may open a device, which only the plan can choose
        collected = Collected(invocation, collect(invocation, start_workers))
        for file in {item.path for item in collected.listing.items}:
            if words and not any(_overlap(file, other) for other in outermost):
                raise UsageError(f"pytest's arguments add {file}; give paths before the --")
        self._collected |= dict.fromkeys(paths, collected)
        return collected

    def _tests_of(self, collected: Collected) -> list[list[Case]]:
        """Return the cases that one pytest invocation has collected, in a list for each test.

        The first call gives those tests a `runtime` name of their own, so that they share no
        process with the tests of another invocation.
        """
        from sycl_e2e.suites.pytest.grouping import as_tests

        for runtime, known in self._by_runtime.items():
            if known is collected:
                return self._tests[runtime]
        listing = collected.listing
        runtime = f"pytest {len(self._by_runtime)}"
        self._by_runtime[runtime] = collected
        self._tests[runtime] = as_tests(listing, self._setup.config, runtime)
        self._imports[runtime] = Imports(listing.import_folders)
        for cases in self._tests[runtime]:
            test = cases[0].test
            self._files[test.name] = [test.path]
            if test.traits.whole:
                self._files[test.name] = list(dict.fromkeys(map(file_of, cases)))
        for item in listing.items:
            if item.outcome:
                self._settled[item.id] = item.outcome
                self._with_kernels[item.path] = False
        self._with_kernels |= listing.with_kernels
        return self._tests[runtime]


def _variables_of_drivers(toolchain: Toolchain) -> dict[str, str]:
    """Return the settings of the JIT caches, and those that let dpctl find the bundled CPU driver.

    That driver is not offered if the user names drivers or a compiler.
    """
    from sycl_e2e.queues import bundled, environment

    variables = environment.cache_variables(toolchain)
    users = users_environment()
    names_drivers = users.get("OCL_ICD_FILENAMES") or users.get("OCL_ICD_VENDORS")
    if bundled.is_installed() and not (names_drivers or toolchain.compiler):
        variables |= bundled.driver_variables(users) | bundled.LOAD_EVERY_ADAPTER
    return variables


def _only_pytests_options(collected: Collected) -> list[str]:
    """Return the arguments that the user gave to pytest, without paths and `--sycl-*` options."""
    kept = []
    words = iter(collected.invocation.arguments)
    for word in words:
        if not word.startswith("--sycl-"):
            kept.append(word)
        elif "=" not in word:
            next(words, None)  # the option's value
    for path in collected.listing.named:
        if path in kept:  # an option's value may be the same word, and most often comes first
            del kept[len(kept) - 1 - kept[::-1].index(path)]
    return kept


def _overlap(found: str, path: Path) -> bool:
    """Return whether one path holds the other. pytest may have failed to collect a whole folder."""
    return f"{found}/".startswith(f"{path}/") or f"{path}/".startswith(f"{found}/")
