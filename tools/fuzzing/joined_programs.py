"""Builds programs with g++, both alone and joined, and compares their output and exit codes."""

import contextlib
import os
import random
import shutil
from pathlib import Path

from fuzzing import sources
from fuzzing.campaign import Target
from sycl_e2e.model.joins import NotJoinableError
from sycl_e2e.process.commands import Command, run_to_end
from sycl_e2e.process.ending import Ending
from sycl_e2e.suites.lit.joining import member
from sycl_e2e.suites.lit.joining.builder import Applicant, BuiltUnit, Compiler, UnitBuilder
from sycl_e2e.suites.lit.joining.command import BuildCommand

_PROGRAMS = 3  # in each input
_RUN_SECONDS = 60.0


def _make(rng: random.Random) -> bytes:
    return sources.packed([sources.program(rng) for _ in range(_PROGRAMS)])


def _check(data: bytes) -> bool:
    """Check each program that the joiner accepts, and that also builds alone."""
    compiler = Compiler(BuildCommand(("g++", "%s", "-std=c++17"), ""), tuple(os.environ.items()))
    applicants = []
    for path in sources.unpack(data):
        with contextlib.suppress(NotJoinableError):
            applicants.append(Applicant(str(path), member.read(path), f"/{path.name}.joined"))
    joined = []

    def deliver(applicant: Applicant, built: BuiltUnit) -> None:
        shutil.copy(built.binary, f"{applicant.name}.joined")
        joined.append(Path(applicant.name))

    UnitBuilder(compiler, Path.cwd(), deliver, proving=True).build(applicants)
    compared = [path for path in joined if compiler.run(path, f"{path}.alone")[0]]
    for path in compared:
        alone, in_unit = _run(f"{path}.alone"), _run(f"{path}.joined")
        assert alone == in_unit, f"{path.name} gives {alone} alone, and {in_unit} joined"
    return bool(compared)


def _run(program: str) -> tuple[Ending, str]:
    return run_to_end(Command([program], {}), _RUN_SECONDS)


TARGETS = [Target("programs", _make, _check, share=0.02)]
