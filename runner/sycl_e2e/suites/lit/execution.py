"""Runs one lit test through its suite's own format."""

import copy
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lit.Test
import lit.TestRunner
import lit.worker
import msgspec

from sycl_e2e.errors import BuildError
from sycl_e2e.model.cases import Case, Target
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.spec import Conditions
from sycl_e2e.programs.binary import Binary
from sycl_e2e.store.files import locked
from sycl_e2e.suites.lit.commands import standing_in
from sycl_e2e.suites.lit.pieces import Split
from sycl_e2e.suites.lit.script import Piece, Script, last_built, mode, uses_earlier_build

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
        binary: Binary | None = None,
    ) -> None:
        self.binary = binary  # if the test is a GoogleTest program
        self.cases, self.name = cases, cases[0].test.name
        self._test, self._lit_config, self._split = test, lit_config, split
        self._built: list[str] = []  # the statements in the last piece that was built

    @property
    def folders(self) -> list[Path]:
        """Return the source folders from the suite's own down to the one that holds the test."""
        suite, path = self._test.suite, self._test.path_in_suite
        return [Path(suite.getSourcePath(path[:depth])) for depth in range(len(path))]

    @property
    def marks(self) -> str:
        """Return, as a text, what lit's options such as --xfail have said of the test."""
        test = self._test
        return repr((test.xfails, test.xfail_not, test.unsupported, test.unsupported_not))

    def targets(self, conditions: Conditions) -> list[Target]:
        """Return a target for each device of a pool, or else one target with all the devices."""
        describe = getattr(self._test.config.test_format, "sycl_devices", None)
        devices = describe(self._test.config, conditions.spec.pool) if describe else []
        if conditions.spec.pool and devices:
            return [Target(device.id, (device,)) for device in devices]
        return [Target("", tuple(devices))]

    def obstacle(self, target: Target) -> str | None:
        """Return why a pool's device cannot run the test. Outside a pool, running it finds out."""
        if not target.id:
            return None
        with standing_in(self._lit_config, "noExecute", True):
            outcome = self._execute(None, target, Conditions())
        return outcome.output if outcome.verdict is Verdict.UNSUPPORTED else None

    def build(self, cases: list[Case], target: Target, conditions: Conditions) -> None:
        assert self._split, "a whole test builds as it runs"
        piece = Piece(self._split, [case.variant for case in cases])
        if self._stays_whole(piece, target):
            return
        outcome = self._execute(piece, target, conditions)
        if outcome.verdict in (Verdict.FAIL, Verdict.TIMEOUT):
            raise BuildError(outcome.output)
        self._built = piece.statements or self._built

    def run(self, case: Case, target: Target, conditions: Conditions) -> Outcome:
        piece = Piece(self._split, self._built, case.variant) if self._split else None
        if piece and (why := self._stays_whole(piece, target)):
            outcome = self._whole_once(case, target, conditions)
            outcome.output = f"note: this is the verdict of the whole test, {why}\n{outcome.output}"
            return outcome
        return self._execute(piece, target, conditions)

    def _stays_whole(self, piece: Piece, target: Target) -> str | None:
        """Return why the test must run whole on this target, or None if its pieces can run.

        Only the test's format knows the RUN lines, so this rehearses a failure to get them.
        """
        lines, config = list[str](), self._test.config

        def fail(test: Any, lit_config: Any, external: bool, script: list[str], base: str) -> Any:
            lines.extend(script)
            return lit.Test.Result(lit.Test.FAIL)

        if self._execute(None, target, Conditions(), fail).verdict is Verdict.XFAIL:
            return "which is expected to fail here"
        marked = b"XFAIL:" in piece.split.files[piece.split.path]
        if mode(config) == "build-only" and (marked or getattr(config, "xfail_features", None)):
            return "which may be expected to fail where it will run"
        if re.search(r"(?<!\|)\|(?!\|)", commands := " ".join(lines)):
            return "whose output is piped"
        if uses_earlier_build(piece.split, config, commands) and not last_built(piece, self._base):
            return "as no piece has been built since the whole was"
        return None

    def _whole_once(self, case: Case, target: Target, conditions: Conditions) -> Outcome:
        """Return the outcome of the whole test, which runs once for all its cases and workers.

        A case that asks a second time is being retried, so the test then runs again.
        """
        folder = Path(f"{self._base}.whole")
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            file, told = folder / "outcome", (folder / "told")
            run, cases = f"{conditions.run_id} {target.id}", list[str]()
            if told.exists():
                cases = told.read_text().split("\n")
            if cases[:1] != [run] or case.variant in cases:
                cases = [run]
                file.write_bytes(msgspec.json.encode(self._execute(None, target, conditions)))
            told.write_text("\n".join([*cases, case.variant]))
            return msgspec.json.decode(file.read_bytes(), type=Outcome)

    @property
    def _base(self) -> str:
        return str(lit.TestRunner.getTempPaths(self._test)[1])

    def _execute(
        self,
        piece: Piece | None,
        target: Target,
        conditions: Conditions,
        instead: Callable[..., Any] | None = None,
    ) -> Outcome:
        test = copy.copy(self._test)  # lit adds to these lists each time it reads the test
        test.xfails, test.requires = list(test.xfails), list(test.requires)
        test.unsupported, test.config = list(test.unsupported), copy.copy(test.config)
        test.allowed_retries = getattr(test.config, "test_retry_attempts", conditions.retries)
        test.sycl_e2e_device = target.devices[0] if target.id else None
        script = Script(piece, conditions)
        timeout = conditions.asked_timeout
        if timeout is not None:
            # The flag overrides the suite. lit's own timer can say which command hung.
            test.config.maxIndividualTestTime = 0 if script.only_builds else timeout
        with standing_in(lit.TestRunner, "_runShTest", instead or script.run):
            test.setResult(lit.worker._execute(test, self._lit_config))
        code = test.result.code
        unknown = Verdict.FAIL if code.isFailure else Verdict.PASS  # a format may add codes
        verdict = Verdict.__members__.get(code.name.replace("EXCLUDED", "UNSUPPORTED"), unknown)
        return Outcome(
            verdict,
            getattr(test.result, "sycl_e2e_reason", None) or _REASONS.get(verdict),
            str(test.result.output or ""),
            message=getattr(test.result, "sycl_e2e_message", ""),
            compile_seconds=script.compile_seconds,
            retries=0 if verdict is Verdict.TIMEOUT else script.retries,  # lit retries no timeout
            spoils_worker=verdict is Verdict.TIMEOUT or script.leaked,  # so that no process is left
        )
