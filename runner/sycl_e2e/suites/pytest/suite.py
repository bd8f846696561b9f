"""Ordinary pytest tests as a `Suite`. Neither the runner nor a worker imports pytest."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Verdict
from sycl_e2e.model.session import Session
from sycl_e2e.model.spec import Conditions
from sycl_e2e.model.suite import Found, Suite, SuiteSetup
from sycl_e2e.programs import targets
from sycl_e2e.suites.pytest.files import Scan, mentions_us
from sycl_e2e.suites.pytest.kind import pytest_arguments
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
        self._by_runtime: dict[str, Collected] = {}  # by runtime
        self._tests: dict[str, list[list[Case]]] = {}  # by runtime
        self._with_kernels: dict[str, bool] = {}  # by file
        self._settled: dict[CaseId, Outcome] = {}  # by collection

    def discover(self, path: Path, *, named: bool) -> Found | None:
        if HOST in self._setup.listings:
            session = self._setup.listings[HOST]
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
            self._scans[path] = Scan(path, self._setup.enclosing)
        return self._scans[path].needs_pytest(asked=bool(self._arguments))

    def _collect(self, path: Path) -> Collected:
        """All the paths of a command are collected together, as they decide the rootdir."""
        from sycl_e2e.suites.pytest.discovery import collect

        given = dict.fromkeys(self._setup.paths if path in self._setup.paths else [path])
        paths = dict.fromkeys(filter(self._needs_pytest, given))
        outermost = [p for p in paths if paths.keys().isdisjoint(p.parents)]
        ignored = frozenset(str(file) for p in paths for file in self._scans[p].ignored)
        words = [os.path.join(".", os.path.relpath(p)) for p in outermost]
        invocation = Invocation(os.getcwd(), [*words, *self._arguments], self._import_path, ignored)
        session = Collected(invocation, collect(invocation))
        for file in {entry.path for entry in session.listing.entries}:
            if not any(_overlap(file, path) for path in outermost):
                raise UsageError(f"pytest's arguments add {file}; give paths before the --")
        self._collected |= dict.fromkeys(paths, session)
        return session

    def _tests_of(self, session: Collected) -> list[list[Case]]:
        from sycl_e2e.suites.pytest.discovery import as_tests

        new, listing = f"pytest {len(self._by_runtime)}", session.listing
        runtime = next((name for name, s in self._by_runtime.items() if s is session), new)
        if runtime == new:
            self._by_runtime[new] = session
            self._tests[new] = as_tests(listing, self._setup.config, new)
            self._settled |= {entry.id: entry.outcome for entry in listing.entries if entry.outcome}
            self._with_kernels |= {entry.path: False for entry in listing.entries if entry.outcome}
            self._with_kernels |= listing.with_kernels
        return self._tests[runtime]

    def advice(self, case: Case) -> str | None:
        return "Give it parameters with pytest.mark.parametrize, so that each is a case."

    def fingerprint(self, test: Test) -> Iterator[Path]:
        listing, file = self._by_runtime[test.runtime].listing, Path(test.path)
        folders = (folder for folder in file.parents if folder.is_relative_to(listing.root))
        yield from (file, Path(listing.ini), *(folder / "conftest.py" for folder in folders))

    def targets(self, test: Test, conditions: Conditions) -> list[Target]:
        return targets.targets(self._setup.config, conditions)

    def obstacle(self, case: Case, target: Target) -> str | None:
        outcome = self._settled.get(case.id)
        return outcome.output if outcome and outcome.verdict is Verdict.UNSUPPORTED else None

    def open_session(self, test: Test, target: Target, conditions: Conditions) -> Session:
        from sycl_e2e.suites.pytest.session import PytestSession

        return PytestSession(
            self._by_runtime[test.runtime],
            targets.variables(target),
            self._settled,
            wants_reports=HOST in self._setup.listings,
        )

    def reproducer(
        self, case: Case, target: Target, conditions: Conditions, subcase: str | None
    ) -> list[str]:
        listing, arguments = self._by_runtime[case.test.runtime].listing, self._arguments
        if not (listing.ini or os.path.samefile(listing.root, ".")):  # or the id would change
            arguments = [*arguments, f"--rootdir={os.path.relpath(listing.root)}"]
        words = [CaseId.of("", os.path.relpath(case.test.path), case.id.selector)]
        return [*words, *targets.flags(target), *(["--", *arguments] if arguments else [])]


def _overlap(found: str, path: Path) -> bool:
    """A folder above the path counts too: pytest may have failed to collect that."""
    inner, outer = sorted((f"{found}/", f"{path}/"), key=len, reverse=True)
    return inner.startswith(outer)
