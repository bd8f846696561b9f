"""Bisects a list of compilers, drivers or values of a variable."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.bisecting.bisector import Bisector, Failure, why_no_failure
from sycl_e2e.bisecting.search import Search
from sycl_e2e.bisecting.steps import Step
from sycl_e2e.errors import UsageError
from sycl_e2e.queues import bundled, releases

_DRIVER_NAMES = ("libintelocl.so", "libpocl.so", "libigdrcl.so", "libamdocl64.so")


class Answer(NamedTuple):
    """The last lines of `bisect`. The very last one is the answer."""

    lines: list[str]
    is_found: bool = True


def of_compilers(base: Step, compilers: Sequence[str]) -> list[Step]:
    return [base.with_toolchain(compiler, compiler=compiler) for compiler in compilers]


def of_variable(base: Step, name: str, values: Sequence[str]) -> list[Step]:
    return [base.with_variables(f"{name}={value}", {name: value}) for value in values]


def of_drivers(base: Step, drivers: Sequence[str]) -> list[Step]:
    return [base.with_variables(name, _variables_of(_library(name))) for name in drivers]


def _variables_of(driver: Path) -> dict[str, str]:
    """Return the variables under which a run loads only this driver, and can load it."""
    variables = bundled.only_driver(driver)
    for folder in (driver.parent, driver.parent.parent):
        if libstdcxx := releases.newer_libstdcxx(folder):
            variables["LD_PRELOAD"] = f"{libstdcxx} {os.getenv('LD_PRELOAD', '')}".strip()
    return variables


def _library(name: str) -> Path:
    """Return the OpenCL driver that a library, an .icd file or an installation's folder names."""
    path = Path(os.path.abspath(os.path.expanduser(name)))
    if path.is_file() and path.suffix == ".icd":
        return Path(os.fsdecode(path.read_bytes().strip()))
    if path.is_file():
        return path
    for pattern in _DRIVER_NAMES:
        if found := sorted(path.rglob(pattern)):
            return found[0]
    raise UsageError(
        f"--drivers: {name} is no OpenCL driver. Give its library, its .icd file or its folder. "
        "For any other kind of driver, use --env LD_LIBRARY_PATH FOLDER FOLDER ..."
    )


def first_bad(bisector: Bisector, steps: Sequence[Step]) -> Answer:
    """Name the first step that fails as the last one does."""
    last, failure = _last_that_runs(bisector, steps)
    search = Search(last, failure.odds, skipped=set(range(last + 1, len(steps))))
    try:
        bisector.search(steps.__getitem__, search, failure)
    except (KeyboardInterrupt, InterruptedError):
        good = "no step" if search.good is None else steps[search.good].name
        line = f"Interrupted. So far {good} is good, and {steps[search.bad].name} is bad."
        return Answer([line], is_found=False)
    bad = steps[search.bad].name
    if search.good is None:
        raise UsageError(f"no step is good: {bad} fails already. Begin the list with an older one")
    lines = []
    if search.skipped:
        lines.append(f"Skipped: {', '.join(steps[step].name for step in sorted(search.skipped))}")
    lines += [f"The last good step is {steps[search.good].name}.", how_sure(search)]
    if between := steps[search.good + 1 : search.bad]:
        names = ", ".join(step.name for step in between)
        return Answer([*lines, f"The first bad step is {bad}, or a skipped one before it: {names}"])
    return Answer([*lines, f"The first bad step is {bad}"])


def _last_that_runs(bisector: Bisector, steps: Sequence[Step]) -> tuple[int, Failure]:
    """Return the number of the last step that can run the case, and that step's failure."""
    for number in reversed(range(len(steps))):
        step = steps[number]
        if failure := bisector.measure(step):
            return number, failure
        why = why_no_failure(bisector, step)
        if bisector.seen[step.name].runs:
            raise UsageError(
                f"the last step, {step.name}, is not bad: {why}. List the steps from good to bad. "
                "For a rare failure, give a larger --count and --duration"
            )
        bisector.say(f"{step.name}: skipped: {why}")
    raise UsageError("no step can run the case")


def how_sure(search: Search) -> str:
    """Return a sentence on the chance that a finished search has gone wrong."""
    assert search.good is not None
    runs = search.passes[search.good]
    if not search.doubt:
        return "This is sure if a bad step fails every time, as --rate says."
    return (
        f"It passed {runs:,} runs, so the answer is {100 * (1 - search.doubt):.1f}% sure "
        "if all bad steps fail as often."
    )
