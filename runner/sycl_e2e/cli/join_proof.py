"""Runs some tests alone and in units, and compares each test's two runs."""

import dataclasses
import os
import tempfile
from collections.abc import Iterable

from msgspec.structs import replace

from sycl_e2e.engine.coordinator import Coordinator
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cuts import Observation
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.joins import (
    LEAST_SECONDS,
    Join,
    Joiner,
    NotJoinableError,
    OutputDiffersError,
    header_seconds,
    is_small,
)
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results.record import CaseResult


@dataclasses.dataclass
class Finding:
    """The group that a test can join, or why the test stays alone."""

    digest: str = ""  # of the text that was proved, if anything was built
    group: str = ""
    seconds: float = 0.0  # that its own build took
    why: NotJoinableError | None = None


class Prover:
    """Proves one step's tests. `known_builds` are the seconds of the tests that were proved."""

    def __init__(self, catalog: Catalog, names: list[CaseId], known_builds: list[float]) -> None:
        self._catalog = catalog
        self._known_builds = known_builds
        suite = catalog.suite_of(names[0])
        assert isinstance(suite, Joiner)
        self._suite = suite
        self._findings = {name: Finding(suite.digest(catalog.test(name))) for name in names}

    def prove(self) -> dict[CaseId, Finding]:
        """Return a finding for each test."""
        with tempfile.TemporaryDirectory(prefix="sycl-e2e-") as folder:
            alone, joined, alone_again = (os.path.join(folder, name) for name in "123")
            self._run_alone(alone)
            self._run_joined(joined)
            doubtful = self._compare(self._remaining(), [alone], joined)
            # Their output may differ from run to run, whether they are joined or not.
            self._run({}, doubtful, alone_again)
            for name in doubtful:
                self._findings[name].why = None
            self._compare(doubtful, [alone, alone_again], joined)
        return self._findings

    def _remaining(self) -> list[CaseId]:
        return [name for name, finding in self._findings.items() if not finding.why]

    def _run_alone(self, folder: str) -> None:
        """Refuse the tests that fail as they are written, and those that are too large to gain."""
        for result in self._run({}, self._remaining(), folder):
            finding = self._findings[result.id]
            finding.seconds = max(result.compile_seconds, LEAST_SECONDS)
            if result.verdict is not Verdict.PASS:
                finding.why = _failure("it does not pass alone", result)
        passed = [self._findings[name] for name in self._remaining()]
        headers = header_seconds([*self._known_builds, *(finding.seconds for finding in passed)])
        for finding in passed:
            if not is_small(finding.seconds, headers):
                detail = f"{finding.seconds:.0f} s, of which the headers take {headers:.0f}"
                finding.why = NotJoinableError("its own code takes most of its build", detail)

    def _run_joined(self, folder: str) -> None:
        """Refuse the tests that cannot be built in a unit, or that fail there."""
        names = self._remaining()
        groups = self._suite.groups([self._catalog.test(name) for name in names])
        joins = {}
        for name, group in zip(names, groups, strict=True):
            finding = self._findings[name]
            finding.group = group
            joins[str(name)] = Join(finding.digest, group, finding.seconds)
        for result in self._run(joins, names, folder):
            finding = self._findings[result.id]
            if result.verdict is Verdict.UNSUPPORTED and result.message:
                finding.why = NotJoinableError(result.message, result.output)
            elif result.verdict is not Verdict.PASS or not result.spared_build_seconds:
                finding.why = _failure("it does not pass in a unit", result)

    def _compare(self, names: Iterable[CaseId], alone: list[str], joined: str) -> list[CaseId]:
        """Refuse each test whose runs differ. Return those that differ only in their output."""
        doubtful = []
        for name in names:
            try:
                self._suite.compare_joined(self._catalog.test(name), alone, joined)
            except NotJoinableError as why:
                self._findings[name].why = why
                if isinstance(why, OutputDiffersError):
                    doubtful.append(name)
        return doubtful

    def _run(self, joins: dict[str, Join], names: list[CaseId], folder: str) -> list[CaseResult]:
        """Run the named tests as if the config had these joins, and observe them in the folder."""
        if not names:
            return []
        os.mkdir(folder)
        project = self._catalog.project
        project = dataclasses.replace(project, config=replace(project.config, joins=joins))
        observation = Observation(folder, by_test=True)
        spec = replace(self._catalog.spec, is_trial=True).with_option(observation)
        catalog = Catalog.of(project, spec)
        cases = [catalog.cases[name] for name in names]
        coordinator = Coordinator(catalog)
        record = coordinator.run(catalog.project.share(cases, (1, 1)))
        if coordinator.stop.reason:
            raise KeyboardInterrupt
        if record.problems:
            raise UsageError(f"the proof has a problem: {record.problems[0]}")
        return record.cases


def _failure(reason: str, result: CaseResult) -> NotJoinableError:
    return NotJoinableError(reason, f"{result.verdict} {result.message}".strip())
