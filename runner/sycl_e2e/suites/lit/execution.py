"""Runs one lit test through its suite's own format."""

import contextlib
import copy
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import lit.Test
import lit.TestRunner
import lit.worker
import msgspec

from sycl_e2e.errors import BuildError
from sycl_e2e.model.cases import Case, Target
from sycl_e2e.model.outcomes import Attempt, Outcome, Reason, Verdict
from sycl_e2e.model.spec import Conditions
from sycl_e2e.programs.binary import Binary
from sycl_e2e.store.files import locked
from sycl_e2e.suites.lit import own_devices, switched_off
from sycl_e2e.suites.lit.commands import standing_in
from sycl_e2e.suites.lit.environment import as_under_lit
from sycl_e2e.suites.lit.pieces import Split
from sycl_e2e.suites.lit.script import Piece, Script, last_built, mode, uses_earlier_build
from sycl_e2e.text import printable

_REASONS = {
    Verdict.FAIL: Reason.WRONG_RESULT,
    Verdict.TIMEOUT: Reason.TIMEOUT,
    Verdict.UNRESOLVED: Reason.BROKEN_TEST,
}
_PASSED_TOO_LATE = "Exit Code: 0\nTimeout: "
_PIPE = re.compile(r"(?<!\|)\|(?!\|)")


class LitTest:
    """One of lit's tests, and the cases that it is divided into."""

    def __init__(
        self,
        cases: list[Case],
        test: Any,
        lit_config: Any,
        variables: Mapping[str, str],
        *,
        split: Split | None = None,
        binary: Binary | None = None,
    ) -> None:
        self.cases = cases
        self.name = cases[0].test.name
        self.binary = binary  # if the test is a GoogleTest program
        self._test = test
        self._lit_config = lit_config
        self._variables = variables  # which lit adds to its own environment while tests run
        self._split = split
        self._built: list[str] = []  # the statements in the last piece that was built

    @property
    def folders(self) -> list[Path]:
        """Return the source folders from the suite's own down to the one that holds the test."""
        path = self._test.path_in_suite
        return [Path(self._test.suite.getSourcePath(path[:depth])) for depth in range(len(path))]

    @property
    def base(self) -> str:
        """Return the path to which lit adds ".tmp" to make the test's temporary path, `%t`."""
        return str(lit.TestRunner.getTempPaths(self._test)[1])

    @property
    def working_folder(self) -> str:
        """Return the folder in which the test's commands run."""
        return str(Path(self._test.getExecPath()).parent)

    @property
    def config(self) -> Any:
        return self._test.config

    @property
    def marks(self) -> str:
        """Return, as a text, what lit's options such as --xfail have said of the test."""
        test = self._test
        return repr((test.xfails, test.xfail_not, test.unsupported, test.unsupported_not))

    @property
    def finds_devices(self) -> bool:
        """Return whether the suite's format or config chooses the devices, as intel/llvm's do."""
        return self._has_our_dialect or own_devices.are_named(self._test.suite.config)

    @property
    def _has_our_dialect(self) -> bool:
        return hasattr(self.config.test_format, "sycl_devices")

    def targets(self, conditions: Conditions) -> list[Target]:
        """Return a target for each device of a pool, or else one target with all the devices."""
        if self._has_our_dialect:
            devices = self.config.test_format.sycl_devices(self.config, conditions.spec.pool)
        else:
            devices = own_devices.chosen(self._test.suite.config, conditions.spec)
        if conditions.spec.pool and devices:
            return [Target(device.id, (device,)) for device in devices]
        return [Target("", tuple(devices))]

    def obstacle(self, target: Target) -> str | None:
        """Return why a pool's device cannot run the test. Outside a pool, only a run can tell."""
        if not target.id:
            return None
        with standing_in(self._lit_config, "noExecute", True):
            outcome = self._execute(None, target, Conditions(), run_script=_pass_without_running)
        if outcome.verdict is Verdict.UNSUPPORTED:
            return outcome.output
        return None

    def build(self, cases: list[Case], target: Target, conditions: Conditions) -> None:
        """Compile the piece of a split test that holds the cases. Raise a BuildError on failure."""
        assert self._split, "a whole test builds as it runs"
        piece = Piece(self._split, [case.variant for case in cases])
        if self._why_whole(piece, target):
            return
        outcome = self._execute(piece, target, conditions)
        if outcome.verdict in (Verdict.FAIL, Verdict.TIMEOUT):
            raise BuildError(outcome.output)
        if piece.statements:
            self._built = piece.statements

    def run(self, case: Case, target: Target, conditions: Conditions) -> Outcome:
        """Run one case: the whole test, or one statement of the piece that was last built."""
        if not self._split:
            return self._run_whole(target, conditions)
        piece = Piece(self._split, self._built, case.variant)
        if why := self._why_whole(piece, target):
            outcome = self._shared_outcome(case, target, conditions)
            outcome.output = f"note: this is the verdict of the whole test, {why}\n{outcome.output}"
            return outcome
        return self._execute(piece, target, conditions)

    def run_built(self, target: Target, conditions: Conditions) -> Outcome:
        """Run a joined test whose program has been built already, and return its outcome.

        Skip the test's first compile command, and run all its other commands.
        """
        return self._execute(None, target, conditions, is_built=True)

    def rehearse(self, target: Target) -> tuple[Verdict, list[str]]:
        """Return the verdict that the test would get if it failed, and its expanded RUN lines.

        Only the test's format knows those lines. Nothing is run.
        """
        lines: list[str] = []

        def fail(test: Any, lit_config: Any, external: bool, script: list[str], base: str) -> Any:
            lines.extend(script)
            return lit.Test.Result(lit.Test.FAIL)

        return self._execute(None, target, Conditions(), run_script=fail).verdict, lines

    def may_fail_where_it_runs(self) -> bool:
        """Return whether the test is only built here, and has an XFAIL for some device."""
        if mode(self.config) != "build-only":
            return False
        has_xfail = b"XFAIL:" in Path(self._test.getSourcePath()).read_bytes()
        return has_xfail or bool(getattr(self.config, "xfail_features", None))

    def _run_whole(self, target: Target, conditions: Conditions) -> Outcome:
        """Run the whole test. As lit does, retry an expected failure, which the engine does not."""
        outcome = self._execute(None, target, conditions)
        retries = outcome.retries or 0
        if conditions.copy is not None:  # `stress` counts single runs
            retries = 0
        failures: list[Attempt] = []
        while outcome.verdict is Verdict.XFAIL and len(failures) < retries:
            output = printable(outcome.output)
            failures.append(Attempt(Verdict.FAIL, 0.0, output, printable(outcome.message)))
            outcome = self._execute(None, target, conditions)
        if failures and outcome.verdict is Verdict.XPASS:  # lit calls this a FLAKYPASS
            outcome.verdict = Verdict.PASS
            outcome.earlier = tuple(failures)
        return outcome

    def _why_whole(self, piece: Piece, target: Target) -> str | None:
        """Return why a split test must run whole on this target, or None if `piece` can run."""
        config = self._test.config
        verdict, lines = self.rehearse(target)
        if verdict is Verdict.XFAIL:
            return "which is expected to fail here"
        if self.may_fail_where_it_runs():
            return "which may be expected to fail where it will run"
        commands = " ".join(lines)
        if _PIPE.search(commands):
            return "whose output is piped"
        if uses_earlier_build(piece.split, config, commands) and not last_built(piece, self.base):
            return "as no piece has been built since the whole was"
        return None

    def _shared_outcome(self, case: Case, target: Target, conditions: Conditions) -> Outcome:
        """Return the outcome of the whole test, which runs once for all its cases and workers.

        A case that asks a second time is being retried, so the test then runs again.
        """
        folder = Path(f"{self.base}.whole")
        folder.mkdir(parents=True, exist_ok=True)
        outcome_file = folder / "outcome"
        told_file = folder / "told"  # names the run, and then each case that has had the outcome
        this_run = f"{conditions.run_id} {target.id}"
        with locked(folder):
            told = []
            if told_file.exists():
                told = told_file.read_text().split("\n")
            if told[:1] != [this_run] or case.variant in told:
                told = [this_run]
                outcome_file.write_bytes(msgspec.json.encode(self._run_whole(target, conditions)))
            told_file.write_text("\n".join([*told, case.variant]))
            return msgspec.json.decode(outcome_file.read_bytes(), type=Outcome)

    def _execute(
        self,
        piece: Piece | None,
        target: Target,
        conditions: Conditions,
        run_script: Callable[..., Any] | None = None,
        *,
        is_built: bool = False,
    ) -> Outcome:
        """Run the test once through lit, and return the outcome.

        `piece` is the part of a split test to build or run, or None for the whole test. `is_built`
        skips the first compile command. `run_script` replaces the running of the RUN lines.
        """
        script = Script(piece, conditions, is_built=is_built)
        test = self._fresh_test(target, conditions, only_builds=script.only_builds)
        runs_disabled = switched_off.PARAM in self._lit_config.params
        with (
            as_under_lit(self._variables),
            switched_off.overlooked() if runs_disabled else contextlib.nullcontext(),
            standing_in(lit.TestRunner, "_runShTest", run_script or script.run),
        ):
            test.setResult(lit.worker._execute(test, self._lit_config))
        verdict = _verdict_of(test.result.code)
        # lit kills a shell's children first, so the shell may just have time to exit with 0.
        if verdict is Verdict.PASS and str(test.result.output).startswith(_PASSED_TOO_LATE):
            verdict = Verdict.TIMEOUT
        return Outcome(
            verdict,
            getattr(test.result, "sycl_e2e_reason", None) or _REASONS.get(verdict),
            str(test.result.output or ""),
            message=getattr(test.result, "sycl_e2e_message", ""),
            devices=tuple(one.id for one in target.devices if one.selector == script.failed_on),
            compile_seconds=script.compile_seconds,
            retries=_allowed_retries(verdict, script, conditions),
            spoils_worker=verdict is Verdict.TIMEOUT or script.leaked,  # so that no process is left
        )

    def _fresh_test(self, target: Target, conditions: Conditions, *, only_builds: bool) -> Any:
        """Return a copy of lit's test, set up for one execution."""
        test = copy.copy(self._test)
        test.config = copy.copy(test.config)
        # lit adds to these lists each time it reads the test.
        test.xfails = list(test.xfails)
        test.requires = list(test.requires)
        test.unsupported = list(test.unsupported)
        test.allowed_retries = getattr(test.config, "test_retry_attempts", None)
        if test.allowed_retries is None:
            test.allowed_retries = conditions.spec.retries
        test.config.environment = test.config.environment | dict(conditions.spec.variables)
        self._hold_to_target(test, target, conditions)
        if conditions.asked_timeout is not None:
            # lit's own timer can say which command hung. The engine times a build.
            test.config.maxIndividualTestTime = conditions.asked_timeout
            if only_builds:
                test.config.maxIndividualTestTime = 0
        return test

    def _hold_to_target(self, test: Any, target: Target, conditions: Conditions) -> None:
        """Make a copy of lit's test run only on those of the target's devices that it is to use."""
        devices = [one for one in target.devices if one.id not in conditions.without_devices]
        if target.variables:
            test.config.environment = test.config.environment | dict(target.variables)
        elif self._has_our_dialect:
            test.sycl_e2e_without = conditions.without_devices
            if target.id:
                test.sycl_e2e_device = devices[0]
        elif self.finds_devices and (target.id or conditions.without_devices):
            own_devices.narrow(test, devices, is_pool=bool(target.id))


def _pass_without_running(*arguments: object) -> Any:
    return lit.Test.Result(lit.Test.PASS)


def _verdict_of(code: Any) -> Verdict:
    """Return the verdict for one of lit's result codes, to which a format may add its own."""
    if code in (lit.Test.EXCLUDED, lit.Test.SKIPPED):
        return Verdict.UNSUPPORTED
    if code.name in Verdict.__members__ and Verdict(code.name).failed == code.isFailure:
        return Verdict(code.name)
    if code.isFailure:
        return Verdict.FAIL
    return Verdict.PASS


def _allowed_retries(verdict: Verdict, script: Script, conditions: Conditions) -> int | None:
    """Return how often a lit test with this verdict may be retried.

    A rule in the config decides, if there is one. Otherwise a timeout is never retried, and any
    other failure as often as lit allows for the `script`.
    """
    if conditions.rule.retries is not None:
        return conditions.rule.retries
    if verdict is Verdict.TIMEOUT:  # lit never retries a timeout
        return 0
    return script.retries
