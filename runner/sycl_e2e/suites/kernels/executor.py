"""Compiles and runs the cases of one Python test."""

import os
import traceback
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING

from sycl_e2e.errors import BrokenTestError, BuildError, UnsupportedError
from sycl_e2e.model.cases import SUBCASE_DESCRIPTOR, Case, Device, Kind, Outcome, Settings, Verdict
from sycl_e2e.queues.sources import translation_unit
from sycl_e2e.store import evidence
from sycl_e2e.suites.kernels.context import Context, WrongResultError
from sycl_e2e.suites.kernels.definition import Definition, resolve
from sycl_e2e.text import printable

if TYPE_CHECKING:
    from sycl_e2e.queues.runtime import Kernel, Queue

_OPENCL_OPTIONS = ["-cl-std=CL3.0", "-cl-kernel-arg-info"]
# The kernels of this process's last successful build.
_kernels: dict[str, "Kernel"] = {}


class KernelExecutor:
    def __init__(self, definition: Definition, points: dict[str, SimpleNamespace]) -> None:
        self.definition, self.points = definition, points

    def start(self, device: str, settings: Settings) -> list[Device]:
        from sycl_e2e.queues import runtime

        runtime.configure(settings)
        return [_queue(device).device]

    def build(self, cases: list[Case], settings: Settings) -> None:
        queue = _queue(cases[0].device)
        points = (self.points[case.variant] for case in cases if not self._missing(case))
        wanted = [name for point in points for name in resolve(self.definition.kernel, point)]
        try:
            built = wanted and compile_kernels(queue, self.definition, list(dict.fromkeys(wanted)))
        except BuildError:
            if len(cases) > 2 and self.definition.kind is Kind.SYCL:
                try:  # spare a search for the culprit if the file itself is broken
                    compile_kernels(queue, self.definition, [])
                except BuildError as error:
                    if "error:" in str(error):
                        raise BuildError(str(error), shared=True) from None
            raise
        _kernels.clear()
        _kernels.update(built or {})

    def run(self, case: Case, settings: Settings) -> Outcome:
        if missing := self._missing(case):
            return Outcome(Verdict.UNSUPPORTED, f"the device lacks {', '.join(missing)}")
        point = self.points[case.variant]
        kernels = [(name, _kernels[name]) for name in resolve(self.definition.kernel, point)]
        # Not the folders in the id, which depend on where a suite without a config is entered.
        file, _, selector = case.id.partition("::")
        seed = f"{settings.seed} {os.path.basename(file)} {selector}"
        context = Context(_queue(case.device), kernels, seed, settings.subcase, _announce)
        try:
            self.definition.function(context, **vars(point))
            context._finish()
        except UnsupportedError as error:
            return Outcome(Verdict.UNSUPPORTED, str(error))
        except AssertionError as error:
            return _failure(case, settings, context, error)
        except BrokenTestError as error:
            return Outcome(Verdict.UNRESOLVED, f"broken test: {error}", context._subcase)
        except BaseException as error:  # pytest's own outcomes and sys.exit are not Exceptions
            return Outcome(Verdict.UNRESOLVED, _traceback(error), context._subcase)
        return Outcome(Verdict.PASS)

    def _missing(self, case: Case) -> list[str]:
        features = _queue(case.device).device.features
        needs = self.definition.needs(self.points[case.variant])
        return [feature for feature in dict.fromkeys(needs) if feature not in features]


def compile_kernels(
    queue: "Queue", definition: Definition, wanted: list[str]
) -> dict[str, "Kernel"]:
    kind, path = definition.kind, definition.source
    source, names = translation_unit(kind, path, wanted)
    options = [*(_OPENCL_OPTIONS if kind is Kind.OPENCL else ()), *definition.options]
    built = queue.build(kind, source, names, options)
    for kernel, name in zip(wanted, names, strict=True):
        if name not in built:
            raise BuildError(f"{path.name} has no kernel '{kernel}' that this device can run")
    return {kernel: built[name] for kernel, name in zip(wanted, names, strict=True)}


def _announce(subcase: str) -> None:
    os.pwrite(SUBCASE_DESCRIPTOR, subcase.encode() + b"\0", 0)


def _queue(device: str) -> "Queue":
    from sycl_e2e.queues import runtime  # not at the top: listing must not load dpctl

    return runtime.open_queue(device)


def _failure(case: Case, settings: Settings, context: Context, error: AssertionError) -> Outcome:
    inputs = context._inputs()
    arrays = {}
    if isinstance(error, WrongResultError):
        arrays = {"got": error.got, "expected": error.expected.value}
        if error.expected.allowed is not None:
            arrays["allowed"] = error.expected.allowed
    message = str(error) or _traceback(error)
    outcome = Outcome(Verdict.FAIL, message, context._subcase, evidence.digest(inputs))
    if settings.evidence:
        about = evidence.Evidence(
            path=printable(os.path.relpath(case.test.path)),
            selector=case.id.partition("::")[2],
            subcase=outcome.subcase,
            seed=settings.seed,
            device=case.device,
            inputs=outcome.inputs,
            message=printable(message),
        )
        arrays |= {f"input{number}": array for number, array in enumerate(inputs, 1)}
        try:
            path = evidence.save(Path(settings.evidence), about, arrays)
            outcome.output += f"\nevidence:      sycl-e2e replay {os.path.relpath(path)}"
        except OSError as problem:
            outcome.output += f"\nevidence:      not saved: {problem}"
    return outcome


def _traceback(error: BaseException) -> str:
    below_the_executor = error.__traceback__ and error.__traceback__.tb_next
    return "".join(traceback.format_exception(type(error), error, below_the_executor)).rstrip()
