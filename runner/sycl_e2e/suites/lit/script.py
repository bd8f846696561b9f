"""Runs a test's `RUN:` lines so that pieces, copies and retries can share one build.

Formats with RUN lines all end in `lit.TestRunner._runShTest`, with their substitutions made.
`Script.run` stands in for that function, which is why this works in any suite.
"""

import contextlib
import functools
import glob
import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lit.Test
import lit.TestRunner

from sycl_e2e.model.cuts import Observation
from sycl_e2e.model.spec import Conditions
from sycl_e2e.store.files import locked, write
from sycl_e2e.suites.lit.commands import Commands
from sycl_e2e.suites.lit.observation import SHARED, Observer
from sycl_e2e.suites.lit.phases import Phases, separate, writes_outside_temporary
from sycl_e2e.suites.lit.pieces import CASE_VARIABLE, PROOF_VARIABLE, Split, StatementMark

_run_script = lit.TestRunner._runShTest
_DEVICE = re.compile(r"ONEAPI_DEVICE_SELECTOR=['\"]?([^\s'\"]+)")
_LEAK = "note: a command left a process behind that held its output open\n"
_ALL_KEPT = "note: every statement was compiled, because -Werror would refuse unused code\n"


@dataclass(frozen=True)
class Piece:
    """The statements of a split test that are compiled together, and the one to run, if any."""

    split: Split
    statements: list[str]
    running: str | None = None


class Script:
    """One execution of a test. A "base" is a path that lit makes `%t` from."""

    def __init__(self, piece: Piece | None, conditions: Conditions) -> None:
        self._piece = piece
        self._conditions = conditions
        self._observation = conditions.spec.option(Observation)
        self.only_builds = piece is not None and piece.running is None
        self.compile_seconds = 0.0
        self.retries: int | None = None
        self.leaked = False
        self._log = ""
        self._jit_cache: str | None = None

    def run(self, test: Any, lit_config: Any, external: bool, lines: list[str], base: str) -> Any:
        self.retries, test.allowed_retries = test.allowed_retries, 0  # the engine retries

        def execute(lines: list[str], at: str, observer: Observer | None = None) -> Any:
            with Commands(test.config.environment, at, self._jit_cache, observer) as commands:
                result = _run_script(test, lit_config, external, _moved(lines, base, at), at)
            if observer:
                observer.save()
            if result.code is lit.Test.FAIL:
                result.sycl_e2e_reason = commands.reason()
                result.sycl_e2e_message = commands.message()
                self._log = _failed_device(lines, result.output) + self._log
            if commands.leaked:
                result.output += _LEAK
                self.leaked = True
            return result

        piece, phases, built_at = self._piece, separate(lines, base), base
        if self.only_builds and not phases.build:
            return lit.Test.Result(lit.Test.PASS)
        if not phases.rest:  # compiling is all that it tests, so a repeat must compile again
            phases = phases._replace(rest=["true"]) if piece else Phases([], [], lines)
        if piece:
            phases, built_at = self._with_piece(piece, phases, base, test.config)
        products = _moved(phases.products, base, built_at)
        if phases.build:
            failure = self._build_once(built_at, products, lambda: execute(phases.build, built_at))
            if failure or self.only_builds:
                return failure or lit.Test.Result(lit.Test.PASS)
        run_at = built_at
        if self._conditions.copy is not None and (phases.build or mode(test.config) != "run-only"):
            run_at += f".copy{self._conditions.copy}"
            for product, own in zip(products, _moved(products, built_at, run_at), strict=True):
                shutil.copy2(product, own)
        if not piece:
            result = execute(phases.rest, run_at, self._observer(""))
        else:
            if phases.build and run_at == built_at:
                # Each case would JIT all the piece's kernels. Do it once, as the whole test does.
                self._jit_cache = f"{built_at}.built/jit"
            with _turn(base, exclusive=writes_outside_temporary(phases.rest, base)):
                result = self._run_case(
                    piece, test.config, run_at, functools.partial(execute, phases.rest, run_at)
                )
        status, _, output = result.output.partition("\n")
        result.output = f"{status}\n{self._log}{output}"
        return result

    def _run_case(
        self, piece: Piece, config: Any, base: str, run: Callable[[Observer | None], Any]
    ) -> Any:
        """Run one statement of a split test. It passes only if the program says that it ran it."""
        number, proof = piece.split.number(piece.running), Path(f"{base}.proof{os.getpid()}")
        environment = config.environment
        if self._observation and number == 0:
            config.environment = environment | {CASE_VARIABLE: str(piece.split.number(None))}
            run(self._observer(SHARED))
        config.environment = environment | {CASE_VARIABLE: str(number), PROOF_VARIABLE: str(proof)}
        proof.write_text("")
        result, marks = run(self._observer(piece.running or "")), proof.read_text()
        proof.unlink()
        if result.code is not lit.Test.PASS or mode(config) == "build-only":
            return result
        if StatementMark.MISSING in marks or not marks:
            result.code = lit.Test.UNRESOLVED
            result.output += "The RUN lines did not run the program that holds this statement."
        elif StatementMark.RAN not in marks:
            result.code = lit.Test.UNSUPPORTED
            result.output += "main ended before it came to this statement"
        return result

    def _observer(self, case: str) -> Observer | None:
        if not self._observation:
            return None
        return Observer(self._observation.folder, case)

    def _with_piece(
        self, piece: Piece, phases: Phases, base: str, config: Any
    ) -> tuple[Phases, str]:
        """Write a piece's sources. Return the script that compiles them, and the piece's base."""
        split, commands = piece.split, " ".join(phases.build + phases.rest)
        if built := uses_earlier_build(split, config, commands) and last_built(piece, base):
            self._build_once(built, [], lambda: lit.Test.Result(lit.Test.PASS))  # a new JIT cache
            self._jit_cache = f"{built}.built/jit"
            return phases, built
        # A binary can serve several cases only if building it is a step of its own.
        kept = piece.statements if phases.build else [piece.running or ""]
        suffix = "." + hashlib.sha256(repr(kept).encode()).hexdigest()[:8]
        if _minds_unused_code(commands):
            kept, self._log = list(split.statements), _ALL_KEPT
            suffix = ".all" if phases.build else suffix
        folder = Path(f"{base}{suffix}.source")
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            for path, text in split.piece(kept, folder).items():
                if not path.exists() or path.read_bytes() != text:
                    write(path, text)
        for name in [piece.running] if piece.running else kept:
            write(_pointer(split, name, base), suffix.encode())
        original = re.compile(re.escape(str(split.path)) + r"(?![\w.])")
        build, rest = (
            [original.sub(lambda _: str(folder / split.path.name), line) for line in lines]
            for lines in (phases.build, phases.rest)
        )
        return Phases(build, phases.products, rest), base + suffix

    def _build_once(self, base: str, products: list[str], build: Callable[[], Any]) -> Any:
        """Build, unless this very run has built already. Return lit's result if the build fails."""
        marker, began = Path(f"{base}.built", "run"), time.perf_counter()
        marker.parent.mkdir(parents=True, exist_ok=True)
        with locked(marker.parent):
            ours = marker.exists() and marker.read_text() == self._conditions.run_id
            if ours and all(map(os.path.exists, products)):
                return None
            marker.unlink(missing_ok=True)
            shutil.rmtree(marker.with_name("jit"), ignore_errors=True)
            result = build()
            self.compile_seconds = time.perf_counter() - began
            if result.code is not lit.Test.PASS:
                return result
            self._log += result.output.removeprefix("Exit Code: 0\n")
            marker.write_text(self._conditions.run_id)
            return None


def _turn(base: str, *, exclusive: bool) -> contextlib.AbstractContextManager[None]:
    """Return a lock that makes pieces take turns, for those that write one file outside %t."""
    if not exclusive:
        return contextlib.nullcontext()
    os.makedirs(f"{base}.turn", exist_ok=True)
    return locked(Path(f"{base}.turn"))


def mode(config: Any) -> str:
    """Return a suite's `test-mode`: "full", "build-only" or "run-only"."""
    return getattr(config, "test_mode", "full")


def uses_earlier_build(split: Split, config: Any, commands: str) -> bool:
    return mode(config) == "run-only" and str(split.path) not in commands


def last_built(piece: Piece, base: str) -> str | None:
    """Return the base of the built piece that holds the case, unless a whole build is newer."""
    pointer = _pointer(piece.split, piece.running, base)
    wholes = glob.glob(f"{glob.escape(base)}.tmp*")
    if pointer.exists() and all(os.path.getmtime(f) <= os.path.getmtime(pointer) for f in wholes):
        return base + pointer.read_text()
    return None


def _pointer(split: Split, statement: str | None, base: str) -> Path:
    """Return the file that says which piece holds a statement, for a later run-only run to read."""
    return Path(f"{base}.pieces", f"{split.digest}-{split.number(statement)}")


def _failed_device(lines: list[str], output: str) -> str:
    """Return a line that names the device of the failed RUN line, if the test has several."""
    failed = _DEVICE.search(output.rpartition("RUN: at line")[2])
    several = len(set(_DEVICE.findall(" ".join(lines)))) > 1
    return f"Failed on the device {failed[1]}\n" if failed and several else ""


def _minds_unused_code(commands: str) -> bool:
    """Return whether the compiler's flags make an error of code that a piece leaves unused."""
    return "-Werror" in commands and bool(re.search(r"-W(all|extra|everything|.*unused)", commands))


def _moved(lines: list[str], old: str, new: str) -> list[str]:
    """Return the lines with the `%t` of the base `old` changed to that of the base `new`."""
    return [line.replace(f"{old}.tmp", f"{new}.tmp") for line in lines]
