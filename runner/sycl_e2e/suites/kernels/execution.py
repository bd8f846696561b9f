"""Runs one case of a Python test."""

import os
import traceback

from sycl_e2e.errors import BrokenTestError, BuildError, DeviceLostError, UnsupportedError
from sycl_e2e.model.cases import Case
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.settings import Settings
from sycl_e2e.model.suite import SUBCASE_DESCRIPTOR
from sycl_e2e.oracle.verdicts import WrongResultError
from sycl_e2e.queues.base import Queue
from sycl_e2e.shrinking import sources
from sycl_e2e.store import evidence
from sycl_e2e.suites.kernels import arguments
from sycl_e2e.suites.kernels.compilation import Builds
from sycl_e2e.suites.kernels.context import Context
from sycl_e2e.suites.kernels.definition import Point
from sycl_e2e.suites.kernels.recording import Recording
from sycl_e2e.text import printable

_OURS = tuple(f"sycl_e2e.{package}." for package in ("suites", "queues", "oracle"))
_LAUNCHES_KEPT = 16


def run_case(case: Case, point: Point, queue: Queue, built: Builds, settings: Settings) -> Outcome:
    # Not the folders in the id, which depend on where a suite without a config is entered.
    seed = f"{settings.seed} {os.path.basename(case.id.file)} {case.id.selector}"
    names = [] if settings.trial and settings.trial.unbuilt else point.kernels or point.functions
    code = [(name, built[point.options][name]) for name in names]
    kind = Recording if settings.trial else Context
    context = kind(queue, code, seed, settings.subcase, _announce, settings.resume_after)
    if isinstance(context, Recording):
        context.trial = settings.trial
    context._point = point
    try:
        try:
            context._run()
        finally:
            queue.wait()  # or a kernel that is still running would harm the next case
    except UnsupportedError as error:
        return Outcome(Verdict.UNSUPPORTED, output=str(error))
    except AssertionError as error:
        return _wrong_result(case, settings, context, error)
    except BuildError as error:  # of a generated kernel, or of one that a host function starts
        text = f"compilation failed:\n{error}"
        return Outcome(Verdict.FAIL, Reason.BUILD_ERROR, text, context._subcase, retries=0)
    except DeviceLostError as error:
        text = f"the device was lost: {error}"
        return Outcome(Verdict.FAIL, Reason.CRASH, text, context._subcase, spoils_worker=True)
    except BaseException as error:  # pytest's own outcomes and sys.exit are not Exceptions
        known = isinstance(error, BrokenTestError)
        text = f"broken test: {error}{_line(error)}" if known else _traceback(error)
        return Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, text, context._subcase)
    return Outcome(Verdict.PASS)


def _announce(subcase: str) -> None:
    os.pwrite(SUBCASE_DESCRIPTOR, subcase.encode() + b"\0", 0)


def _wrong_result(
    case: Case, settings: Settings, context: Context, error: AssertionError
) -> Outcome:
    inputs = context._inputs()
    arrays = {}
    if isinstance(error, WrongResultError):
        arrays = {"got": error.got, "expected": error.expected.value}
        if error.expected.allowed is not None:
            arrays["allowed"] = error.expected.allowed
    message = f"{error}{_line(error)}" if str(error) else _traceback(error)
    message += "".join(f"\n{line}" for line in context._recent)
    outcome = Outcome(Verdict.FAIL, Reason.WRONG_RESULT, message, context._subcase)
    outcome.inputs = evidence.digest(inputs)
    if settings.evidence:
        about = evidence.of(case, context._queue.device, settings, outcome)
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
        evidence.Launch(one.kernel, arguments.described(one.args), one.items, one.group)
        for one in context._started[-_LAUNCHES_KEPT:]
    ]


def _line(error: BaseException) -> str:
    """Where in the test's own code it was raised: the innermost place, and the outermost."""
    places = [
        f"{os.path.relpath(frame.f_code.co_filename)}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith(_OURS)
    ]
    return f"\nline:          {', from '.join(dict.fromkeys(places[-1:] + places[:1]))}" * bool(
        places
    )


def _traceback(error: BaseException) -> str:
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_code.co_name in ("run_case", "_run"):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()
