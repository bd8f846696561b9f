"""Builds a batch of lit's tests as units, and runs each member in its own process."""

import contextlib
import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.model.cases import Target
from sycl_e2e.model.cuts import Observation
from sycl_e2e.model.joins import NotJoinableError
from sycl_e2e.model.outcomes import Outcome, Verdict
from sycl_e2e.model.spec import Conditions
from sycl_e2e.suites.lit import includes, phases
from sycl_e2e.suites.lit.execution import LitTest
from sycl_e2e.suites.lit.joining import command, member, unit
from sycl_e2e.suites.lit.joining.builder import Applicant, BuiltUnit, Compiler, UnitBuilder
from sycl_e2e.suites.lit.joining.default_flags import without_default_flags
from sycl_e2e.suites.lit.joining.handover import Handover, Stage, State

_NOT_CONFIRMED = (
    "note: this test was built in a unit, and run-only cannot build it alone. If it passes when "
    "it is built with --whole, that may be a compiler bug\n"
)


class Prepared(NamedTuple):
    """A test whose text and RUN lines show nothing against joining, on one target."""

    compiler: Compiler
    applicant: Applicant
    script: command.DividedScript

    @property
    def prefix(self) -> tuple[str, ...]:
        return tuple(self.applicant.member.source.prefix)


def prepare(test: LitTest, target: Target) -> Prepared:
    """Read a test and its RUN lines. Raise `NotJoinableError` if the test must stay alone."""
    verdict, lines = test.rehearse(target)
    if verdict is Verdict.XFAIL or (lines and test.may_fail_where_it_runs()):
        raise NotJoinableError("it expects a failure here", only_here=True)
    if verdict is not Verdict.FAIL or not lines:
        raise NotJoinableError("it does not run here", only_here=True)
    source = test.cases[0].test.path
    script = command.divide(lines, source, test.base, test.working_folder)
    # The lines as written also have those for other devices, and those that build-only leaves out.
    written = includes.directives(Path(source).read_text(errors="replace"))
    command.check_lines([*written, *script.rest])
    command.check_runs(script, getattr(test.config, "run_launcher", ""))
    environment = tuple(sorted(test.config.environment.items()))
    compiler = without_default_flags(Compiler(script.command, environment))
    program = "/" + os.path.relpath(script.program, test.cases[0].test.runtime)
    # Only the folders that the test itself names are in its digest.
    search = includes.header_search(Path(source), written, Path(source).parent)
    as_member = member.read(Path(source), script.command.own_folders(search.own_folders))
    return Prepared(compiler, Applicant(test.name, as_member, program), script)


def build(tests: list[LitTest], target: Target, conditions: Conditions) -> None:
    """Build as many of the tests in units as can be. The others will build themselves."""
    proving = _is_proof(conditions)
    if conditions.copy is not None or (len(tests) < 2 and not proving):
        return
    if not all(map(_can_write, tests)):  # lit will report that, for each test
        return
    handovers = {str(test.name): Handover(test.base, conditions.run_id) for test in tests}
    alike: dict[tuple[Compiler, tuple[str, ...]], list[Applicant]] = defaultdict(list)
    programs: dict[str, str] = {}
    for test in tests:
        if handovers[test.name].state.stage is not Stage.NEW:
            continue
        try:
            prepared = prepare(test, target)
        except NotJoinableError as why:
            handovers[test.name].refuse(why.reason, why.detail)
            continue
        alike[prepared.compiler, prepared.prefix].append(prepared.applicant)
        programs[test.name] = prepared.script.program

    def deliver(applicant: Applicant, built: BuiltUnit) -> None:
        handovers[applicant.name].offer(built, programs[applicant.name])

    folder = Path(tests[0].base).parent
    for (compiler, _), applicants in alike.items():
        builder = UnitBuilder(compiler, folder, deliver, proving=proving)
        builder.build(applicants)
        for name, refusal in builder.refused.items():
            handovers[name].refuse(refusal.reason, refusal.detail, is_surprise=True)
    for handover in handovers.values():  # so that no worker tries these again
        handover.refuse("no other test of its batch is like it")


def run(test: LitTest, target: Target, conditions: Conditions) -> Outcome:
    """Run a test from its unit if this is the first attempt, and otherwise as it is written."""
    joined = test.cases[0].test.joined
    assert joined
    if not _can_write(test):
        return test.run(test.cases[0], target, conditions)
    handover = Handover(test.base, conditions.run_id)
    state = handover.begin_attempt()
    if state.stage is Stage.READY:
        outcome = test.run_built(target, conditions)
        outcome.output = f"note: built in a unit of {state.size} tests\n{outcome.output}"
        outcome.spared_build_seconds = joined.build_seconds
        outcome.ran_alone = _is_proof(conditions)  # a proof needs no second opinion
        return outcome
    if _is_proof(conditions):
        return Outcome(Verdict.UNSUPPORTED, output=state.detail, message=state.reason)
    outcome = test.run(test.cases[0], target, conditions)
    outcome.ran_alone = True
    if outcome.verdict is Verdict.PASS:
        outcome.note = _surprise(test.name, state, handover.unit_source)
    return outcome


def explain_earlier_unit(test: LitTest, target: Target) -> str:
    """Return a note for a failure in run-only mode, if the test's program is an earlier unit."""
    for line in test.rehearse(target)[1]:
        for word in phases.words_of_line(line):
            is_own_file = word.startswith(test.base) and os.path.isfile(word)
            if is_own_file and unit.SIGNATURE in Path(word).read_bytes():
                return _NOT_CONFIRMED
    return ""


def _surprise(name: str, state: State, unit_source: Path) -> str:
    """Return what to tell the user of a test that has passed alone, if its unit had failed."""
    if state.stage is Stage.TRIED:
        return (
            f"{name} failed in a unit of {state.size} tests, and passed alone. That may be a "
            f"compiler bug, or a flaky test. The unit is {os.path.relpath(unit_source)}"
        )
    if state.is_surprise:
        why = NotJoinableError(state.reason, state.detail)
        return (
            f"{name} passed alone, but could not be joined as {why}. If that is no compiler bug, "
            "prove the test with `sycl-e2e join --again`"
        )
    return ""


def _can_write(test: LitTest) -> bool:
    """Return whether the test's `Output` folder can be written, after making it if need be."""
    folder = os.path.dirname(test.base)
    with contextlib.suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    return os.access(folder, os.W_OK)


def _is_proof(conditions: Conditions) -> bool:
    observation = conditions.spec.option(Observation)
    return bool(observation and observation.by_test)
