"""Runs the cases of kernel tests."""

import os
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path

from sycl_e2e.errors import BrokenTestError, BuildError, DeviceLostError, UnsupportedError
from sycl_e2e.model.cases import Case, Test
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.session import CaseEnded, Session, SessionEvent
from sycl_e2e.model.spec import Conditions
from sycl_e2e.oracle.verdicts import WrongResultError
from sycl_e2e.process.forked import leave_note
from sycl_e2e.queues.base import Queue
from sycl_e2e.shrinking import sources
from sycl_e2e.shrinking.trace import Trial
from sycl_e2e.store import evidence
from sycl_e2e.suites.kernels import arguments, compilation, sanitizing
from sycl_e2e.suites.kernels.compilation import Builds
from sycl_e2e.suites.kernels.context import Context
from sycl_e2e.suites.kernels.definition import Definition, Point
from sycl_e2e.suites.kernels.helpers import Helpers
from sycl_e2e.suites.kernels.recording import Recording
from sycl_e2e.text import headline, printable

_OURS = tuple(f"sycl_e2e.{package}." for package in ("suites", "queues", "oracle"))
_LAUNCHES_KEPT = 16


class KernelSession(Session):
    """Runs kernel cases on one device, inside the worker's own process."""

    def __init__(
        self,
        queue: Queue,
        points: Mapping[str, Point],
        definitions: Mapping[str, Definition],
        helpers: Helpers,
        sanitize: str,
    ) -> None:
        self._queue = queue
        self._points = points  # by case
        self._definitions = definitions  # by test
        self._helpers = helpers
        self._built: Builds = {}  # of the last batch that built
        self._sanitize = sanitize
        self._sanitizer: sanitizing.Reader | None = None

    def build(self, test: Test, cases: list[Case], conditions: Conditions) -> None:
        if self._sanitize and not self._sanitizer:
            self._sanitizer = sanitizing.Reader(self._queue, self._sanitize)
        if cases:
            self._built = compilation.build(self._queue, [self._points[c.id] for c in cases])
        else:
            compilation.check_source(self._queue, self._definitions[test.name])

    def run(self, cases: list[Case], conditions: Conditions) -> Iterator[SessionEvent]:
        self._helpers.enter(Path(cases[0].test.path).parent)
        for case in cases:
            point = self._points[case.id]
            if self._sanitizer:
                with self._sanitizer.watching(point.definition):
                    outcome = run_case(case, point, self._queue, self._built, conditions)
                self._sanitizer.judge(outcome)
            else:
                outcome = run_case(case, point, self._queue, self._built, conditions)
            yield CaseEnded(case.id, outcome)


def _new_context(
    case: Case, point: Point, queue: Queue, built: Builds, conditions: Conditions
) -> Context:
    """Return the `ctx` that the test's function gets. Under `shrink` it records what is done.

    `point` has the case's axis values, and `built` the compiled kernels of its batch.
    """
    spec = conditions.spec
    trial = spec.option(Trial)
    # Not the folders in the id, which depend on where a suite without a config is entered.
    seed = f"{spec.seed} {os.path.basename(case.id.file)} {case.id.selector}"
    code = []
    if not (trial and trial.unbuilt):
        code = [(name, built[point.options][name]) for name in point.kernels or point.functions]
    arguments = queue, code, seed, spec.subcase, leave_note, conditions.resume_after
    if trial:
        recording = Recording(*arguments)
        recording.trial = trial
        context: Context = recording
    else:
        context = Context(*arguments)
    context._point = point
    return context


def run_case(
    case: Case, point: Point, queue: Queue, built: Builds, conditions: Conditions
) -> Outcome:
    """Call the test's function for one case, and turn whatever it raises into an outcome.

    `point` has the case's axis values, and `built` the compiled kernels of its batch.
    """
    context = _new_context(case, point, queue, built, conditions)
    try:
        try:
            context._run()
        finally:
            queue.wait()  # or a kernel that is still running would harm the next case
    except UnsupportedError as error:
        return Outcome(Verdict.UNSUPPORTED, output=str(error))
    except AssertionError as error:
        return _wrong_result(case, conditions, context, error)
    except BuildError as error:  # of a generated kernel, or of one that a host function starts
        text = f"compilation failed:\n{error}"
        return Outcome(Verdict.FAIL, Reason.BUILD_ERROR, text, context._subcase, retries=0)
    except DeviceLostError as error:
        text = f"the device was lost: {error}"
        return Outcome(Verdict.FAIL, Reason.CRASH, text, context._subcase, spoils_worker=True)
    except BaseException as error:  # pytest's own outcomes and sys.exit are not Exceptions
        broken = Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, subcase=context._subcase)
        if isinstance(error, BrokenTestError):
            broken.message = headline(f"broken test: {error}")
            broken.output = f"broken test: {error}{_line(error)}"
        else:
            broken.output = _traceback(error)
        return broken
    return Outcome(Verdict.PASS)


def _wrong_result(
    case: Case, conditions: Conditions, context: Context, error: AssertionError
) -> Outcome:
    inputs = context._inputs()
    arrays = {}
    if isinstance(error, WrongResultError):
        arrays = {"got": error.got, "expected": error.expected.value}
        if error.expected.allowed is not None:
            arrays["allowed"] = error.expected.allowed
    outcome = Outcome(Verdict.FAIL, Reason.WRONG_RESULT, subcase=context._subcase)
    if str(error):
        outcome.output = f"{error}{_line(error)}"
        outcome.message = str(error).strip().partition("\n")[0]
    else:
        outcome.output = _traceback(error)
        outcome.message = headline(outcome.output)
    outcome.output += "".join(f"\n{line}" for line in context._recent)
    outcome.inputs = evidence.digest(inputs)
    if conditions.spec.evidence:
        about = evidence.of(case, context._queue.device, conditions, outcome)
        _add_kernels(about, context)
        arrays |= {f"input{number}": array for number, array in enumerate(inputs, 1)}
        evidence.attach(outcome, about, arrays)
    return outcome


def _add_kernels(about: evidence.Evidence, context: Context) -> None:
    point, program = context._point, context._programs.get(context._subcase or "")
    if path := point.definition.source:
        generated = program.source(context._kernels[0][0]) if program else ""
        folders = sources.sort_options(point.options).folders
        about.source = printable(sources.inlined(f'#include "{path}"\n{generated}', folders))
    about.options = list(map(printable, point.options))
    about.launches = [
        evidence.SavedLaunch(one.kernel, arguments.described(one.args), one.items, one.group)
        for one in context._started[-_LAUNCHES_KEPT:]
    ]


def _line(error: BaseException) -> str:
    """Return a line with the innermost and outermost places of an error in the test's code."""
    places = [
        f"{os.path.relpath(frame.f_code.co_filename)}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith(_OURS)
    ]
    if not places:
        return ""
    return "\nline:          " + ", from ".join(dict.fromkeys([places[-1], places[0]]))


def _traceback(error: BaseException) -> str:
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_code.co_name in ("run_case", "_run"):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()
