"""Compiles and runs the cases of one Python test."""

import os
import traceback

from sycl_e2e.errors import BrokenTestError, BuildError, DeviceLostError, UnsupportedError
from sycl_e2e.model.cases import Case
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.settings import Settings
from sycl_e2e.model.suite import SUBCASE_DESCRIPTOR
from sycl_e2e.oracle.verdicts import WrongResultError
from sycl_e2e.queues.base import Kernel, Queue
from sycl_e2e.queues.sources import translation_unit
from sycl_e2e.store import evidence
from sycl_e2e.suites.kernels.context import Context
from sycl_e2e.suites.kernels.definition import Definition, Point
from sycl_e2e.text import printable


def run_case(
    case: Case, point: Point, queue: Queue, built: dict[str, Kernel], settings: Settings
) -> Outcome:
    # Not the folders in the id, which depend on where a suite without a config is entered.
    seed = f"{settings.seed} {os.path.basename(case.id.file)} {case.id.selector}"
    kernels = [(name, built[name]) for name in point.kernels]
    context = Context(queue, kernels, seed, settings.subcase, _announce, settings.resume_after)
    context._test = point.definition
    try:
        try:
            point.definition.function(context, **vars(point.values))
            context._finish()
        finally:
            queue.wait()  # or a kernel that is still running would harm the next case
    except UnsupportedError as error:
        return Outcome(Verdict.UNSUPPORTED, output=str(error))
    except AssertionError as error:
        return _wrong_result(case, queue.device.id, settings, context, error)
    except BuildError as error:  # of a generated kernel
        text = f"compilation failed:\n{error}"
        return Outcome(Verdict.FAIL, Reason.BUILD_ERROR, text, context._subcase, retries=0)
    except DeviceLostError as error:
        text = f"the device was lost: {error}"
        return Outcome(Verdict.FAIL, Reason.CRASH, text, context._subcase, spoils_worker=True)
    except BaseException as error:  # pytest's own outcomes and sys.exit are not Exceptions
        text = f"broken test: {error}" if isinstance(error, BrokenTestError) else _traceback(error)
        return Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, text, context._subcase)
    return Outcome(Verdict.PASS)


def compile_kernels(queue: Queue, definition: Definition, wanted: list[str]) -> dict[str, Kernel]:
    language, path = definition.language, definition.source
    source, names = translation_unit(language, path, wanted)
    built = queue.build(language, source, names, definition.build_options)
    for kernel, name in zip(wanted, names, strict=True):
        if name not in built:
            raise BuildError(f"{path.name} has no kernel '{kernel}' that this device can run")
    return {kernel: built[name] for kernel, name in zip(wanted, names, strict=True)}


def _announce(subcase: str) -> None:
    os.pwrite(SUBCASE_DESCRIPTOR, subcase.encode() + b"\0", 0)


def _wrong_result(
    case: Case, device: str, settings: Settings, context: Context, error: AssertionError
) -> Outcome:
    inputs = context._inputs()
    arrays = {}
    if isinstance(error, WrongResultError):
        arrays = {"got": error.got, "expected": error.expected.value}
        if error.expected.allowed is not None:
            arrays["allowed"] = error.expected.allowed
    message = str(error) or _traceback(error)
    outcome = Outcome(Verdict.FAIL, Reason.WRONG_RESULT, message, context._subcase)
    outcome.inputs = evidence.digest(inputs)
    if settings.evidence:
        about = evidence.Evidence(
            path=printable(os.path.relpath(case.test.path)),
            selector=case.id.selector,
            subcase=outcome.subcase,
            seed=settings.seed,
            device=device,
            inputs=outcome.inputs,
            message=printable(message),
            compiler=settings.compiler and printable(settings.compiler),
            compiler_flags=printable(settings.compiler_flags),
        )
        arrays |= {f"input{number}": array for number, array in enumerate(inputs, 1)}
        try:
            outcome.evidence = os.path.relpath(evidence.save(about, arrays))
            outcome.output += f"\nevidence:      sycl-e2e replay {outcome.evidence}"
        except OSError as problem:
            outcome.output += f"\nevidence:      not saved: {problem}"
    return outcome


def _traceback(error: BaseException) -> str:
    below_the_executor = error.__traceback__ and error.__traceback__.tb_next
    return "".join(traceback.format_exception(type(error), error, below_the_executor)).rstrip()
