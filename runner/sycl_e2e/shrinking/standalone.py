"""Writes the program, and tries it on the runtime and the drivers that the failure had."""

import math
import os
import re
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.model.cases import Device
from sycl_e2e.model.outcomes import Outcome, Reason
from sycl_e2e.queues.compiler import target_flags
from sycl_e2e.shrinking.program import Program
from sycl_e2e.shrinking.trace import Trace
from sycl_e2e.text import gist, one_line, shortened

_BUILD_SECONDS, _RUN_SECONDS = 900, 300
_LEAST_RUNS = 10_000  # of a program that loops
_LINES_SHOWN = 12
_ELEMENTS_CHECKED = 32


@dataclass(frozen=True)
class Failure:
    """What the bug report says, besides the trace."""

    case: str
    outcome: Outcome
    device: Device
    compiler: str | None
    flags: list[str]
    runs_per_failure: float | None  # None if each run gives the same
    hung_after: float  # seconds, or 0


class _Ending(NamedTuple):
    built: bool
    code: int | None  # of the build if that failed; None if it did not end
    output: str


def hand_over(failure: Failure, small: Trace, whole: Trace, name: str) -> tuple[str, bool, str]:
    """The first program that shows the failure, or else the best; whether it does; and a remark."""
    tried = []
    for program in _programs(failure, small, whole):
        flags = _flags(program)
        text = program.text(_report(failure, program, shlex.join(["icpx", *flags, name])))
        if not (failure.compiler or program.at_run_time):
            return text, False, "It was not built: for this device that takes --compiler."
        ending = _build_and_run(text, program.trace, failure.compiler, flags)
        said = "\n".join(f"  {line}" for line in _telling_lines(ending.output))
        if _shows(failure, ending):
            return text, True, f"The failure showed there:\n{said}"
        problem = "The failure did not show there" if ending.built else "It did not build"
        if ending.built and ending.code and ending.code < 0:
            problem += f", as the program died of {signal.Signals(-ending.code).name}"
        tried.append((not ending.built, text, f"{problem}:\n{said}"))
    _, text, remark = min(tried, key=lambda attempt: attempt[0])
    return text, False, remark


def _programs(failure: Failure, small: Trace, whole: Trace) -> Iterator[Program]:
    """Kernels are compiled as they were in the failure, where that can be.

    icpx cannot declare every free-function kernel to its host pass, as one with an enum among its
    template arguments. And the run-time compiler needs mending before it works for NVIDIA.
    """
    if small.language == "opencl":
        ways = [True]
    else:
        ways = [False, True] if failure.compiler else [not _target(failure.device, [])]
    rate = failure.runs_per_failure
    runs = 1 if rate is None else max(_LEAST_RUNS, 10 ** math.ceil(math.log10(100 * rate)))
    if rate is None and small.check:  # a failure that comes and goes may also move
        small = replace(small, check=small.check.narrowed(_ELEMENTS_CHECKED))
    choices = [*((small, way, True) for way in ways), (whole, ways[-1], False)]
    for trace, at_run_time, prune in choices:
        alarm = math.ceil(failure.hung_after)
        yield Program(trace, failure.device, failure.flags, at_run_time, prune, runs, alarm)


def _target(device: Device, flags: list[str]) -> list[str]:
    architectures = (name[5:] for name in device.features if name.startswith("arch-"))
    return target_flags(device.id.partition(":")[0], next(architectures, ""), flags)


def _flags(program: Program) -> list[str]:
    if program.at_run_time:
        return ["-fsycl"]
    return ["-fsycl", *_target(program.device, program.options), *program.options]


def _report(failure: Failure, program: Program, command: str) -> list[str]:
    device, check = failure.device, program.trace.check
    what = f"{failure.outcome.reason}".capitalize()
    if check:
        first = check.wrong.argmax()
        what += f": {check.got[first]!s} in place of {check.expected.value[first]!s}"
    elif failure.outcome.reason is not Reason.TIMEOUT:
        what += f": {_telling_lines(failure.outcome.output)[-1][:200]}"
    lines = [
        f"{what}. This exits 1 on that failure, and otherwise 0.",
        f"Device:   {device.name}, {device.platform}, driver {device.driver}",
        f"Compiler: {device.compiler}",
        f"Command:  {command} && ./a.out",
        f"Found by: {failure.case}",
    ]
    return list(map(one_line, lines))


def _telling_lines(output: str) -> list[str]:
    lines = [line.rstrip() for line in shortened(output).splitlines() if line.strip()] or [""]
    errors = [line for line in lines if "error:" in line]
    return errors[:1] or lines[-_LINES_SHOWN:]


def _shows(failure: Failure, ending: _Ending) -> bool:
    outcome, last = failure.outcome, ending.output.rpartition("\n")[2]
    if outcome.reason is Reason.WRONG_RESULT:
        return ending.built and ending.code == 1 and ": got " in last
    if ending.built and ending.code != 1:
        return False
    if outcome.spoils_worker:  # it died or hung, perhaps in the run-time compiler
        return ending.built and (last == "hung") == (outcome.reason is Reason.TIMEOUT)
    return gist(outcome.output) in map(gist, ending.output.splitlines())


def _build_and_run(text: str, trace: Trace, compiler: str | None, flags: list[str]) -> _Ending:
    """A program that compiles its kernels as it runs is plain C++, which g++ can build."""
    libraries = trace.libraries
    with tempfile.TemporaryDirectory(prefix="sycl-e2e-") as folder:
        source, program = Path(folder, "program.cpp"), Path(folder, "program")
        source.write_bytes(text.encode())
        build: list[str | Path] = [os.path.expanduser(compiler or ""), *flags, source]
        if not compiler:
            build = ["g++", "-std=c++17", "-w", f"-I{libraries.parent / 'include'}", source]
            build += [f"-L{libraries}", f"-Wl,-rpath-link,{libraries}", "-lsycl", "-ldl"]
        code, output = _run([*build, "-o", program], dict(os.environ), _BUILD_SECONDS)
        if code != 0:
            return _Ending(False, code, re.sub(f"{re.escape(folder)}/", "", output))
        search = ":".join(filter(None, [str(libraries), os.getenv("LD_LIBRARY_PATH")]))
        environment = trace.environment | {"LD_LIBRARY_PATH": search}
        return _Ending(True, *_run([program], environment, _RUN_SECONDS))


def _run(
    command: list[str | Path], environment: dict[str, str], seconds: int
) -> tuple[int | None, str]:
    try:
        done = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        return None, f"it had not ended after {seconds} s"
    except OSError as error:
        return None, f"{command[0]}: {error.strerror}"
    return done.returncode, done.stdout.decode(errors="replace").strip()
