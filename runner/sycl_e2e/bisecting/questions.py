"""Asks the cheap questions about a failure, and names the layer that is at fault."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sycl_e2e.bisecting import passes
from sycl_e2e.bisecting.bisector import Bisector, Failure
from sycl_e2e.bisecting.odds import MOST_DOUBT, runs_needed
from sycl_e2e.bisecting.search import Finding
from sycl_e2e.bisecting.steps import Step
from sycl_e2e.model.cases import CaseProcess, Device

_WORDS = {Finding.GOOD: "passes", Finding.BAD: "fails", Finding.SKIPPED: "cannot be tried"}


class Diagnosis(NamedTuple):
    """The answer to each question, and what follows from them."""

    answers: list[str]
    conclusion: str


def ask(bisector: Bisector, base: Step, failure: Failure, visible: Sequence[Device]) -> Diagnosis:
    """Try the case without optimisation, and on each other one of the `visible` devices."""
    runs = runs_needed(failure.odds, MOST_DOUBT)
    used = failure.observation.devices
    unoptimised, by_driver_alone = None, None
    if any("opencl" in device.features for device in used):
        by_driver_alone = bisector.judge(_without_drivers_optimiser(base), failure, runs)
    if bisector.case.test.traits.compiles:
        unoptimised = bisector.judge(_without_optimisation(bisector, base), failure, runs)
    elsewhere = {}
    if used:  # or the test chooses its own device
        for device in visible:
            if all(device.id != one.id for one in used):
                step = Step(f"on {device.id}", replace(base.spec, devices=(device.id,), pool=None))
                elsewhere[device] = bisector.judge(step, failure, runs)

    answers = ["Alone, it fails."]
    if unoptimised:
        answers.append(f"Without optimisation, it {_WORDS[unoptimised]}.")
    if by_driver_alone:
        answers.append(f"Without only the driver's optimisation, it {_WORDS[by_driver_alone]}.")
    for device, finding in elsewhere.items():
        answers.append(f"On {device.model}, driver {device.driver}, it {_WORDS[finding]}.")
    return Diagnosis(answers, _conclude(unoptimised, by_driver_alone, list(elsewhere.values())))


def _without_drivers_optimiser(base: Step) -> Step:
    name, flag = "without the driver's optimisation", "-cl-opt-disable"
    step = base.with_variables(name, {"SYCL_PROGRAM_APPEND_COMPILE_OPTIONS": flag})
    return step.with_toolchain(name, compiler_flags=f"{base.spec.toolchain.compiler_flags} {flag}")


def _without_optimisation(bisector: Bisector, base: Step) -> Step:
    name = "without optimisation"
    step = _without_drivers_optimiser(base).with_variables(name, {passes.COMPILER.variable: "# O0"})
    toolchain = step.spec.toolchain
    if toolchain.compiler or bisector.case.test.traits.process is not CaseProcess.WORKER:
        return step
    return step.with_toolchain(name, compiler_flags=f"{toolchain.compiler_flags} -O0")


def _conclude(
    unoptimised: Finding | None, by_driver_alone: Finding | None, elsewhere: list[Finding]
) -> str:
    """Return the most likely layer. Undefined behaviour in the test can look like any of them."""
    if by_driver_alone is Finding.GOOD:
        return "The fault is probably in the driver's optimiser; try --passes"
    if Finding.GOOD in elsewhere and Finding.BAD not in elsewhere:
        return "The fault is probably in the driver, or in the code that only its device runs"
    if unoptimised is Finding.GOOD and Finding.BAD in elsewhere:
        return "The fault is probably in the SYCL compiler's optimiser; try --passes"
    if unoptimised is Finding.GOOD and by_driver_alone is Finding.BAD:
        return (
            "The fault is probably in the SYCL compiler's optimiser, or in how the driver builds"
            " optimised code; a second driver would tell which"
        )
    if unoptimised is Finding.GOOD:
        return "The fault is probably in an optimiser, the SYCL compiler's or the driver's"
    if Finding.BAD in elsewhere:
        return "The fault is probably in the test, or in the SYCL compiler's front end or headers"
    return "The fault is in the test, the compiler or the driver; no other driver could be tried"
