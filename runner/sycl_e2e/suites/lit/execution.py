"""Runs one lit test through its suite's own format."""

import copy
from pathlib import Path
from typing import Any

import lit.TestRunner
import lit.worker

from sycl_e2e.errors import BuildError
from sycl_e2e.model.cases import Case, Target
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.settings import Settings
from sycl_e2e.suites.lit.commands import standing_in
from sycl_e2e.suites.lit.script import Piece, Script
from sycl_e2e.suites.lit.splitting import Split
from sycl_e2e.suites.lit.unit_tests import UnitTest

_REASONS = {
    Verdict.FAIL: Reason.WRONG_RESULT,
    Verdict.TIMEOUT: Reason.TIMEOUT,
    Verdict.UNRESOLVED: Reason.BROKEN_TEST,
}


class LitTest:
    """One of lit's tests, and the cases that it is divided into."""

    def __init__(
        self,
        cases: list[Case],
        test: Any,
        lit_config: Any,
        split: Split | None,
        unit: UnitTest | None = None,
    ) -> None:
        self.unit = unit  # if so, it runs the cases
        self.cases, self.name = cases, cases[0].test.name
        self._test, self._lit_config, self._split = test, lit_config, split
        self._built: list[str] = []  # the statements in the last piece that was built

    @property
    def folders(self) -> list[Path]:
        """From the suite's source folder down to the test's."""
        suite, path = self._test.suite, self._test.path_in_suite
        return [Path(suite.getSourcePath(path[:depth])) for depth in range(len(path))]

    @property
    def marks(self) -> str:
        """What lit's options, such as --xfail, have said of the test."""
        test = self._test
        return repr((test.xfails, test.xfail_not, test.unsupported, test.unsupported_not))

    def targets(self, settings: Settings) -> list[Target]:
        """A test repeats its own `%{run}` lines for each device, unless they are a pool."""
        describe = getattr(self._test.config.test_format, "sycl_devices", None)
        devices = describe(self._test.config, settings.pool) if describe else []
        if settings.pool and devices:
            return [Target(device.id, (device,)) for device in devices]
        return [Target("", tuple(devices))]

    def obstacle(self, target: Target) -> str | None:
        """Only in a pool, whose devices may differ. Otherwise the test finds out as it runs."""
        if not target.id:
            return None
        with standing_in(self._lit_config, "noExecute", True):
            outcome = self._execute(None, target, Settings())
        return outcome.output if outcome.verdict is Verdict.UNSUPPORTED else None

    def build(self, cases: list[Case], target: Target, settings: Settings) -> None:
        assert self._split, "a whole test builds as it runs"
        statements = [case.variant for case in cases]
        outcome = self._execute(Piece(self._split, statements), target, settings)
        if outcome.verdict in (Verdict.FAIL, Verdict.TIMEOUT):
            raise BuildError(outcome.output)
        self._built = statements or self._built

    def run(self, case: Case, target: Target, settings: Settings) -> Outcome:
        piece = Piece(self._split, self._built, case.variant) if self._split else None
        return self._execute(piece, target, settings)

    def _execute(self, piece: Piece | None, target: Target, settings: Settings) -> Outcome:
        test = copy.copy(self._test)  # lit adds to these lists each time it reads the test
        test.xfails, test.requires = list(test.xfails), list(test.requires)
        test.unsupported, test.config = list(test.unsupported), copy.copy(test.config)
        test.allowed_retries = getattr(test.config, "test_retry_attempts", settings.retries)
        test.sycl_e2e_device = target.devices[0] if target.id else None
        script = Script(piece, settings)
        if settings.timeout is not None:
            # The flag overrides the suite. lit's own timer can say which command hung.
            test.config.maxIndividualTestTime = 0 if script.only_builds else settings.timeout
        with standing_in(lit.TestRunner, "_runShTest", script.run):
            test.setResult(lit.worker._execute(test, self._lit_config))
        code = test.result.code
        unknown = Verdict.FAIL if code.isFailure else Verdict.PASS  # a format may add codes
        verdict = Verdict.__members__.get(code.name, unknown)
        return Outcome(
            verdict,
            getattr(test.result, "sycl_e2e_reason", None) or _REASONS.get(verdict),
            str(test.result.output or ""),
            compile_seconds=script.compile_seconds,
            retries=script.retries,
            spoils_worker=verdict is Verdict.TIMEOUT or script.leaked,  # so that no process is left
        )
