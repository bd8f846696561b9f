"""Writes the reproducer, and tries it on the runtime and the drivers that the failure had."""

import math
import os
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.model.cases import Device
from sycl_e2e.model.outcomes import Outcome, Reason
from sycl_e2e.process.commands import run_tool
from sycl_e2e.process.ending import signal_name
from sycl_e2e.queues.compiler import target_flags
from sycl_e2e.shrinking.program import Reproducer
from sycl_e2e.shrinking.trace import Trace
from sycl_e2e.text import gist, one_line, shortened

_BUILD_SECONDS = 900
_RUN_SECONDS = 300
# If a failure comes and goes, the reproducer loops for long enough to expect so many failures.
_EXPECTED_FAILURES = 100
_LEAST_RUNS = 10_000
_LINES_SHOWN = 12
_LONGEST_QUOTE = 200  # characters of the failure's output in the report
_ELEMENTS_CHECKED = 32


@dataclass(frozen=True)
class BugReport:
    """What the bug report says, besides the trace."""

    case: str
    outcome: Outcome
    device: Device
    compiler: str | None
    flags: list[str]
    runs_per_failure: float | None  # None if each run gives the same result
    hung_after: float  # seconds, or 0
    diagnosis: Sequence[str] = ()  # sentences on where else the test's own case fails


class _BuildAndRun(NamedTuple):
    """The result of building and running a reproducer."""

    built: bool
    code: int | None  # the build's exit code if the build failed; None if the process did not end
    output: str


def write_reproducer(
    failure: BugReport, small: Trace, whole: Trace, name: str
) -> tuple[str, bool, str]:
    """Write, build and run C++ reproducers until one shows the failure.

    Return that reproducer's source, whether it showed the failure, and a remark for the user.
    If none shows the failure, return the first that built, or else the first of all.

    `small` is the shrunk trace of the failure, `whole` is the fallback, and `name` is the source
    file's name in the build command.
    """
    misses = []
    for reproducer in _reproducers(failure, small, whole):
        flags = _build_flags(reproducer)
        command = shlex.join(["icpx", *flags, name])
        text = reproducer.text(_report(failure, reproducer, command))
        if not failure.compiler and not reproducer.at_run_time:
            return text, False, "It was not built: for this device that takes --compiler."
        attempt = _build_and_run(text, reproducer.trace, failure.compiler, flags)
        if _shows_failure(failure, attempt):
            return text, True, f"The failure showed there:\n{_quoted(attempt.output)}"
        misses.append((text, attempt))
    built = [(text, attempt) for text, attempt in misses if attempt.built]
    text, attempt = (built or misses)[0]
    return text, False, f"{_describe_miss(attempt)}:\n{_quoted(attempt.output)}"


def _describe_miss(attempt: _BuildAndRun) -> str:
    """Return a sentence that says why an attempt did not show the failure."""
    if not attempt.built:
        return "It did not build"
    sentence = "The failure did not show there"
    if attempt.code is not None and attempt.code < 0:
        sentence += f", as the program died of {signal_name(-attempt.code)}"
    return sentence


def _reproducers(failure: BugReport, small: Trace, whole: Trace) -> Iterator[Reproducer]:
    """Yield the standalone C++ programs that might show the failure, in the order to try them.

    First come those of the `small` trace, without unused source code. Last is that of `whole`.
    """
    runs = 1
    if failure.runs_per_failure is not None:
        power_of_ten = math.ceil(math.log10(_EXPECTED_FAILURES * failure.runs_per_failure))
        runs = max(_LEAST_RUNS, 10**power_of_ten)
    elif small.check:  # only for a steady failure, as one that comes and goes may also move
        small = replace(small, check=small.check.narrowed(_ELEMENTS_CHECKED))

    def reproducer(trace: Trace, at_run_time: bool, prune: bool) -> Reproducer:
        """Return a C++ program that repeats the trace with the failure's device and flags.

        `at_run_time` has it compile its kernels as it runs. `prune` leaves out unused source code.
        """
        alarm = math.ceil(failure.hung_after)
        return Reproducer(trace, failure.device, failure.flags, at_run_time, prune, runs, alarm)

    choices = _run_time_choices(failure, small.language)
    for at_run_time in choices:
        yield reproducer(small, at_run_time, prune=True)
    yield reproducer(whole, choices[-1], prune=False)


def _run_time_choices(failure: BugReport, language: str) -> list[bool]:
    """Return the ways to compile the kernels, best first: True at run time, False ahead of time.

    Where possible, kernels are compiled in the same way as they were in the failure.
    """
    if language == "opencl":
        return [True]
    if failure.compiler:
        # icpx cannot declare every free-function kernel to its host pass. One with an enum among
        # its template arguments is an example.
        return [False, True]
    if _target_flags(failure.device, []):
        return [False]  # the run-time compiler needs mending before it works for NVIDIA
    return [True]


def _target_flags(device: Device, flags: list[str]) -> list[str]:
    """Return the flags that must be added to `flags` to compile for the device's architecture."""
    backend, _, _ = device.id.partition(":")
    architecture = ""
    for feature in device.features:
        if feature.startswith("arch-"):
            architecture = feature.removeprefix("arch-")
            break
    return target_flags(backend, architecture, flags)


def _build_flags(reproducer: Reproducer) -> list[str]:
    """Return the flags with which icpx builds the reproducer."""
    if reproducer.at_run_time:
        return ["-fsycl"]
    return ["-fsycl", *_target_flags(reproducer.device, reproducer.options), *reproducer.options]


def _report(failure: BugReport, reproducer: Reproducer, command: str) -> list[str]:
    """Return the lines of the reproducer's top comment: the failure, the device and the command."""
    device = failure.device
    check = reproducer.trace.check
    what = f"{failure.outcome.reason}".capitalize()
    if check:
        first = check.wrong.argmax()
        what += f": {check.got[first]!s} in place of {check.expected.value[first]!s}"
    elif failure.outcome.reason is not Reason.TIMEOUT:
        last_line = _key_lines(failure.outcome.output)[-1]
        what += f": {last_line[:_LONGEST_QUOTE]}"
    lines = [
        f"{what}. This exits 1 on that failure, and otherwise 0.",
        f"Device:   {device.name}, {device.platform}, driver {device.driver}",
        f"Compiler: {device.compiler}",
        f"Command:  {command} && ./a.out",
        f"Found by: {failure.case}",
        *(f"That case: {sentence}" for sentence in failure.diagnosis),
    ]
    return [one_line(line) for line in lines]


def _key_lines(output: str) -> list[str]:
    """Return the first line of the output that contains "error:", or else its last few lines."""
    lines = [line.rstrip() for line in shortened(output).splitlines() if line.strip()]
    for line in lines:
        if "error:" in line:
            return [line]
    return lines[-_LINES_SHOWN:] or [""]


def _quoted(output: str) -> str:
    """Return the most important lines of the output, indented for display."""
    return "\n".join(f"  {line}" for line in _key_lines(output))


def _shows_failure(failure: BugReport, attempt: _BuildAndRun) -> bool:
    """Return whether a standalone program's build and run failed as the original case did."""
    outcome = failure.outcome
    _, _, last_line = attempt.output.rpartition("\n")
    if outcome.reason is Reason.WRONG_RESULT:
        return attempt.built and attempt.code == 1 and ": got " in last_line
    if attempt.built and attempt.code != 1:
        return False
    if outcome.spoils_worker:  # the case died or hung, perhaps in the run-time compiler
        case_hung = outcome.reason is Reason.TIMEOUT
        reproducer_hung = last_line == "hung"
        return attempt.built and reproducer_hung == case_hung
    return gist(outcome.output) in map(gist, attempt.output.splitlines())


def _build_and_run(text: str, trace: Trace, compiler: str | None, flags: list[str]) -> _BuildAndRun:
    """Build C++ source in a temporary folder, and run it with the trace's runtime and drivers.

    Return whether it built, with the exit code and output of the last step. If `compiler` is None,
    build with g++. The caller then passes only a program that holds its kernels as a string and
    compiles them as it runs, and such a program needs no SYCL compiler.
    """
    libraries = trace.libraries
    with tempfile.TemporaryDirectory(prefix="sycl-e2e-") as folder:
        source = Path(folder, "program.cpp")
        program = Path(folder, "program")
        source.write_bytes(text.encode())
        if compiler:
            build = [os.path.expanduser(compiler), *flags, str(source)]
        else:
            build = ["g++", "-std=c++17", "-w", f"-I{libraries.parent / 'include'}", str(source)]
            build += [f"-L{libraries}", f"-Wl,-rpath-link,{libraries}", "-lsycl", "-ldl"]
        code, output = _run([*build, "-o", str(program)], dict(os.environ), _BUILD_SECONDS)
        if code != 0:
            return _BuildAndRun(built=False, code=code, output=output.replace(f"{folder}/", ""))

        library_path = str(libraries)
        if inherited := os.getenv("LD_LIBRARY_PATH"):
            library_path += f":{inherited}"
        environment = trace.environment | {"LD_LIBRARY_PATH": library_path}
        code, output = _run([str(program)], environment, _RUN_SECONDS)
        return _BuildAndRun(built=True, code=code, output=output)


def _run(command: list[str], environment: dict[str, str], seconds: int) -> tuple[int | None, str]:
    """Run a command, and return its exit code and its output.

    If the command cannot start or runs out of time, return None and the reason.
    """
    try:
        done = run_tool(command, environment=environment, timeout=seconds, errors_in_output=True)
    except OSError as error:
        return None, f"{command[0]}: {error.strerror}"
    if done.ending.timed_out:
        return None, f"it had not ended after {seconds} s"
    return done.ending.code, done.text.strip()
