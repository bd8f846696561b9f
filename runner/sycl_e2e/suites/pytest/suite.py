"""Ordinary pytest tests as a `Suite`. Neither the runner nor a worker imports pytest."""

import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.config import PYTEST_ARGUMENTS
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Teardown, Verdict
from sycl_e2e.model.settings import Settings
from sycl_e2e.model.suite import Found, SuiteOptions
from sycl_e2e.programs import targets
from sycl_e2e.suites.pytest.files import Scan, mentions_us
from sycl_e2e.suites.pytest.messages import Launch, Run, Session, TearDown

if TYPE_CHECKING:
    from sycl_e2e.suites.pytest.process import Process

# In `SuiteOptions.kept` if pytest is the front end: its `Session`, or None if it keeps its tests.
HOST = "pytest's own session"
_NO_TESTS_COLLECTED = 5  # pytest's exit code


class PytestSuite:
    """Whatever pytest collects. A batch sets up the fixtures of one module or class."""

    def __init__(self, options: SuiteOptions) -> None:
        self._options, self._import_path = options, list(sys.path)
        self._arguments = shlex.split(options.params.get(PYTEST_ARGUMENTS, ""))
        self._scans: dict[Path, Scan] = {}
        # A worker that starts afresh finds these, and need not list everything again.
        self._collected: dict[Path, Session] = options.kept.setdefault(__name__, {})
        self._sessions: dict[str, Session] = {}  # by runtime
        self._tests: dict[str, list[list[Case]]] = {}  # by runtime
        self._with_kernels: dict[str, bool] = {}  # by file
        self._settled: dict[CaseId, Outcome] = {}  # by collection
        self._processes: dict[tuple[str, str], Process] = {}  # by runtime and target

    @staticmethod
    def root(path: Path) -> None:
        return None  # they run only where a path asks for them

    def discover(self, path: Path, *, named: bool) -> Found | None:
        if HOST in self._options.kept:
            session = self._options.kept[HOST]
            return Found(self._tests_of(session), path) if session and path.is_dir() else None
        if not (named or path.suffix == ".py" or path.is_dir()):
            return None
        listed = not named and any(scan.covers(path) for scan in self._scans.values())
        tests, deselected = [], set()
        if not listed and self._needs_pytest(path):
            session = self._collected.get(path) or self._collect(path)
            tests = [
                cases for cases in self._tests_of(session) if _overlap(cases[0].test.path, path)
            ]
            deselected = session.listing.deselected
        if path.suffix == ".py" and path.is_file() and not self._has_kernels(path):
            return Found(tests, deselected=deselected)  # so that no other kind imports it
        return Found(tests, path, deselected, watches=True) if tests else None

    def _has_kernels(self, file: Path) -> bool:
        known = self._with_kernels.get(str(file))
        return mentions_us(file) if known is None else known

    def _needs_pytest(self, path: Path) -> bool:
        if path not in self._scans:
            self._scans[path] = Scan(path, self._options.enclosing)
        return self._scans[path].needs_pytest(asked=bool(self._arguments))

    def _collect(self, path: Path) -> Session:
        """All the paths of a command are collected together, as they decide the rootdir."""
        from sycl_e2e.suites.pytest.discovery import collect

        given = dict.fromkeys(self._options.paths if path in self._options.paths else [path])
        paths = dict.fromkeys(filter(self._needs_pytest, given))
        outermost = [p for p in paths if paths.keys().isdisjoint(p.parents)]
        ignored = frozenset(str(file) for p in paths for file in self._scans[p].ignored)
        words = [os.path.join(".", os.path.relpath(p)) for p in outermost]
        launch = Launch(os.getcwd(), [*words, *self._arguments], self._import_path, ignored)
        session = Session(launch, collect(launch))
        for file in {entry.path for entry in session.listing.entries}:
            if not any(_overlap(file, path) for path in outermost):
                raise UsageError(f"pytest's arguments add {file}; give paths before the --")
        self._collected |= dict.fromkeys(paths, session)
        return session

    def _tests_of(self, session: Session) -> list[list[Case]]:
        from sycl_e2e.suites.pytest.discovery import as_tests

        new, listing = f"pytest {len(self._sessions)}", session.listing
        runtime = next((name for name, s in self._sessions.items() if s is session), new)
        if runtime == new:
            self._sessions[new] = session
            self._tests[new] = as_tests(listing, self._options.config, new)
            self._settled |= {entry.id: entry.outcome for entry in listing.entries if entry.outcome}
            self._with_kernels |= {entry.path: False for entry in listing.entries if entry.outcome}
            self._with_kernels |= listing.with_kernels
        return self._tests[runtime]

    def advice(self, case: Case) -> str | None:
        return "Give it parameters with pytest.mark.parametrize, so that each is a case."

    def fingerprint(self, test: Test) -> Iterator[Path]:
        listing, file = self._sessions[test.runtime].listing, Path(test.path)
        folders = (folder for folder in file.parents if folder.is_relative_to(listing.root))
        yield from (file, Path(listing.ini), *(folder / "conftest.py" for folder in folders))

    def start(self, test: Test, settings: Settings) -> list[Target]:
        return targets.targets(self._options.config, settings)

    def obstacle(self, case: Case, target: Target) -> str | None:
        outcome = self._settled.get(case.id)
        return outcome.output if outcome and outcome.verdict is Verdict.UNSUPPORTED else None

    def build(self, test: Test, cases: list[Case], target: Target, settings: Settings) -> None:
        """Only pytest knows which fixtures a case will use, so the cases set a batch up."""

    def open_session(self, test: Test, target: Target) -> None:
        from sycl_e2e.suites.pytest.process import EndedError, Process

        launch, listing = self._sessions[test.runtime]
        process = Process(launch, targets.variables(target))
        try:
            unlisted = process.receive() - {entry.id for entry in listing.entries}
        except EndedError as error:
            raise UsageError(f"{error} as it started") from None
        if unlisted and not listing.partial:
            raise UsageError(
                f"a worker's pytest collected {min(unlisted)}, which was not listed. Ids must be "
                "the same in every process; if they depend on the device, choose it with "
                "ONEAPI_DEVICE_SELECTOR"
            )
        process.receive_captures()
        self._processes[test.runtime, target.id] = process

    def run(self, cases: list[Case], target: Target, settings: Settings) -> Iterator[Outcome]:
        from sycl_e2e.suites.pytest.process import EndedError, HungError

        test = cases[0].test
        process = self._processes[test.runtime, target.id]
        timeout = settings.timeout_or(test.traits.timeout)
        last = None if settings.copy is None else cases[-1].id  # a stress run keeps its fixtures
        for case, following in zip(cases, [*(c.id for c in cases[1:]), last], strict=True):
            request = Run(case.id, following, reported=HOST in self._options.kept)
            try:
                settled = self._settled.get(case.id)
                yield replace(settled) if settled else process.ask(request, timeout)
            except HungError as error:
                yield Outcome(Verdict.TIMEOUT, Reason.TIMEOUT, str(error), spoils_worker=True)
            except EndedError as error:
                yield Outcome(Verdict.FAIL, Reason.CRASH, str(error), spoils_worker=True)

    def tear_down(self, test: Test, target: Target, settings: Settings, wholly: bool) -> Teardown:
        from sycl_e2e.suites.pytest.process import SHARED_FACTOR, EndedError

        process = self._processes[test.runtime, target.id]
        timeout = settings.timeout_or(test.traits.timeout)
        try:
            done: Teardown = process.ask(TearDown(wholly), timeout)
        except EndedError as error:
            return Teardown([f"a fixture's teardown did not end: {error}"], ended=True)
        code = process.wait(timeout * SHARED_FACTOR or None) if wholly else 0
        if code not in (0, _NO_TESTS_COLLECTED):
            done.problems.append(f"pytest ended with code {code} after its last case")
        return done

    def reproducer(
        self, case: Case, target: Target, settings: Settings, subcase: str | None
    ) -> list[str]:
        listing, arguments = self._sessions[case.test.runtime].listing, self._arguments
        if not (listing.ini or os.path.samefile(listing.root, ".")):  # or the id would change
            arguments = [*arguments, f"--rootdir={os.path.relpath(listing.root)}"]
        words = [CaseId.of("", os.path.relpath(case.test.path), case.id.selector)]
        return [*words, *targets.flags(target), *(["--", *arguments] if arguments else [])]


def _overlap(found: str, path: Path) -> bool:
    """A folder above the path counts too: pytest may have failed to collect that."""
    inner, outer = sorted((f"{found}/", f"{path}/"), key=len, reverse=True)
    return inner.startswith(outer)
