"""Builds the C++ programs of `support/`, once for each version of their sources."""

import functools
import hashlib
import os
import subprocess
from pathlib import Path

SUPPORT = Path(__file__).parent / "support"
TOOLCHAIN = (Path(__file__).parents[3] / ".toolchains/cpp").resolve()
CTEST = TOOLCHAIN / "bin/ctest"
_LIBRARIES = {"google": "-lgtest", "catch": "-lCatch2"}


@functools.cache
def built(name: str) -> Path:
    """Return the path of `google` or `catch`, or of either with `-asan`. Build it if need be."""
    framework, _, sanitizer = name.partition("-")
    source = SUPPORT / f"{framework}.cpp"
    digest = hashlib.sha256(source.read_bytes() + (SUPPORT / "acts.hpp").read_bytes())
    program = TOOLCHAIN / "built" / digest.hexdigest()[:16] / name
    if program.exists():
        return program
    program.parent.mkdir(parents=True, exist_ok=True)
    flags = [f"-I{TOOLCHAIN}/include", f"-L{TOOLCHAIN}/lib", f"-Wl,-rpath,{TOOLCHAIN}/lib", "-s"]
    if sanitizer:
        flags.append("-fsanitize=address")
    unfinished = program.with_suffix(f".{os.getpid()}")
    command = ["g++", "-std=c++17", str(source), *flags, _LIBRARIES[framework]]
    subprocess.run([*command, "-o", str(unfinished)], check=True)
    unfinished.rename(program)
    return program
