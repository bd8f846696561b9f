"""Runs a test's `RUN:` lines so that pieces, copies and retries can share one build.

Formats with RUN lines all end in `lit.TestRunner._runShTest`, with their substitutions made.
`Script.run` stands in for that function, which is why this works in any suite.
"""

import contextlib
import glob
import hashlib
import os
import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import lit.Test
import lit.TestRunner

from sycl_e2e.model.cuts import Observation
from sycl_e2e.model.spec import Conditions
from sycl_e2e.store.files import locked, write
from sycl_e2e.suites.lit import own_devices
from sycl_e2e.suites.lit.commands import Commands
from sycl_e2e.suites.lit.observation import SHARED, Observer
from sycl_e2e.suites.lit.phases import (
    FirstBuild,
    Phases,
    first_build,
    separate,
    writes_outside_temporary,
)
from sycl_e2e.suites.lit.pieces import CASE_VARIABLE, PROOF_VARIABLE, Split, StatementMark
from sycl_e2e.text import one_line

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


class _Call(NamedTuple):
    """The arguments with which a format has called `_runShTest`."""

    test: Any
    lit_config: Any
    external_shell: bool
    lines: list[str]
    base: str


class Script:
    """One execution of a test. A "base" is a path that lit makes `%t` from."""

    def __init__(self, piece: Piece | None, conditions: Conditions, *, is_built: bool) -> None:
        self._is_built = is_built  # whether a unit stands in for the script's first build
        self._piece = piece
        self._conditions = conditions
        self._observation = conditions.spec.option(Observation)
        self.only_builds = piece is not None and piece.running is None
        self.compile_seconds = 0.0
        self.retries: int | None = None  # how many the test allows, if it came to its RUN lines
        self.leaked = False
        self.failed_on: str | None = None  # the selector in the RUN line that failed, if it has one
        self._log = ""  # goes before the output of the last commands
        self._jit_cache: str | None = None

    def run(self, test: Any, lit_config: Any, external: bool, lines: list[str], base: str) -> Any:
        """Run a test's RUN `lines` in place of lit's `_runShTest`, and return lit's result.

        Skip a build that has been done already. `external` asks for the system's shell and not
        lit's own. `base` is the path from which lit makes `%t`.
        """
        lines = own_devices.with_own_selector(test, lines)
        self._call = _Call(test, lit_config, external, lines, base)
        self.retries = test.allowed_retries
        test.allowed_retries = 0  # the engine retries
        is_proof_of_join = self._observation and self._observation.by_test
        first = (self._is_built or is_proof_of_join) and first_build(lines, base)
        if not first:
            return self._run_lines(lines)
        if self._is_built:
            return self._run_lines(first.rest or ["true"])
        return self._run_timing_the_build(first)

    def _run_timing_the_build(self, first: FirstBuild) -> Any:
        """Run a test's `first` compile command and then its other commands. Return lit's result.

        Set `compile_seconds` to the CPU time of that first command only.
        """
        before = os.times()
        result = self._execute([first.line], self._call.base)
        after = os.times()
        if result.code is lit.Test.PASS:
            result = self._run_lines(first.rest or ["true"])
        self.compile_seconds = after.children_user - before.children_user
        self.compile_seconds += after.children_system - before.children_system
        return result

    def _run_lines(self, lines: list[str]) -> Any:
        base = self._call.base
        phases = separate(lines, base)
        if self.only_builds and not phases.build:
            return lit.Test.Result(lit.Test.PASS)
        if not phases.rest and self._piece:
            phases = phases._replace(rest=["true"])
        elif not phases.rest:  # compiling is all that it tests, so a repeat must compile again
            phases = Phases([], [], lines)
        built_at = base
        if self._piece:
            phases, built_at = self._with_piece(self._piece, phases)
        products = _moved(phases.products, base, built_at)
        if phases.build:
            failure = self._build_once(built_at, products, phases.build)
            if failure:
                return failure
            if self.only_builds:
                return lit.Test.Result(lit.Test.PASS)
        result = self._run_rest(phases, products, built_at)
        status, _, output = result.output.partition("\n")
        result.output = f"{status}\n{self._log}{output}"
        return result

    def _run_rest(self, phases: Phases, products: list[str], built_at: str) -> Any:
        """Run the RUN lines that follow the compile commands, and return lit's result.

        `products` are the files that were built, and `built_at` is the path from which their `%t`
        was made. A run that needs its own copy of those files copies them first.
        """
        run_at = built_at
        can_copy = phases.build or mode(self._call.test.config) != "run-only"
        if self._conditions.copy is not None and can_copy:
            run_at += f".copy{self._conditions.copy}"
            for product, own in zip(products, _moved(products, built_at, run_at), strict=True):
                shutil.copy2(product, own)
        if not self._piece:
            return self._execute(phases.rest, run_at, self._observer(""))
        if phases.build and run_at == built_at:
            # Each case would JIT all the piece's kernels. Do it once, as the whole test does.
            self._jit_cache = f"{built_at}.built/jit"
        base = self._call.base
        with _turn(base, exclusive=writes_outside_temporary(phases.rest, base)):
            return self._run_statement(self._piece, phases.rest, run_at)

    def _execute(self, lines: list[str], base: str, observer: Observer | None = None) -> Any:
        """Have lit run some RUN lines, with `%t` made from the path `base`. Return lit's result.

        An `observer` records the kernels that are launched and the lines that are printed.
        """
        call = self._call
        moved = _moved(lines, call.base, base)
        with Commands(call.test.config.environment, base, self._jit_cache, observer) as commands:
            result = _run_script(call.test, call.lit_config, call.external_shell, moved, base)
        if observer:
            observer.save()
        if result.code is lit.Test.FAIL:
            result.sycl_e2e_reason = commands.reason()
            result.sycl_e2e_message = commands.message()
            self.failed_on = _selector_of_failed_line(result.output)
            if self.failed_on and len(set(_DEVICE.findall(" ".join(lines)))) > 1:
                self._log = f"Failed on the device {self.failed_on}\n{self._log}"
        if commands.leaked:
            result.output += _LEAK
            self.leaked = True
        return result

    def _run_statement(self, piece: Piece, lines: list[str], base: str) -> Any:
        """Run one case of a split test through the RUN `lines`, and return lit's result.

        The case is the statement `piece.running`, and passes only if the program reports that this
        statement ran. `base` is the path from which `%t` is made.
        """
        config = self._call.test.config
        environment = config.environment
        number = piece.split.number(piece.running)
        if self._observation and number == 0:  # observe once what `main` does with no statement
            config.environment = environment | {CASE_VARIABLE: str(piece.split.number(None))}
            self._execute(lines, base, self._observer(SHARED))
        proof = Path(f"{base}.proof{os.getpid()}")
        proof.write_text("")
        config.environment = environment | {CASE_VARIABLE: str(number), PROOF_VARIABLE: str(proof)}
        result = self._execute(lines, base, self._observer(piece.running or ""))
        marks = proof.read_text()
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
        if self._observation.by_test:
            case = one_line(self._call.test.getFullName())
        return Observer(self._observation.folder, case)

    def _with_piece(self, piece: Piece, phases: Phases) -> tuple[Phases, str]:
        """Write the source files of one piece of a split test, which hold only some of its cases.

        Return the test's commands, changed to compile those files, and the path from which the
        piece's own `%t` is made.
        """
        base = self._call.base
        split = piece.split
        commands = " ".join(phases.build + phases.rest)
        if uses_earlier_build(split, self._call.test.config, commands):
            earlier_base = last_built(piece, base)
            if earlier_base:
                self._build_once(earlier_base, [], [])  # this empties its JIT cache, once in a run
                self._jit_cache = f"{earlier_base}.built/jit"
                return phases, earlier_base
        kept, suffix = self._statements_to_compile(piece, phases, commands)
        folder = Path(f"{base}{suffix}.source")
        _write_sources(split, kept, folder)
        held = kept
        if piece.running:
            held = [piece.running]
        for statement in held:
            write(_pointer(split, statement, base), suffix.encode())
        source = folder / split.path.name
        build = _with_source(phases.build, split.path, source)
        rest = _with_source(phases.rest, split.path, source)
        return Phases(build, phases.products, rest), base + suffix

    def _statements_to_compile(
        self, piece: Piece, phases: Phases, commands: str
    ) -> tuple[list[str], str]:
        """Return which statements of a split test stay in the source that is compiled for a piece.

        Also return the suffix that makes the piece's temporary path unique. All statements stay if
        the flags in `commands` make unused code an error.
        """
        kept = piece.statements
        if not phases.build:  # a binary serves several cases only if building is a step of its own
            kept = [piece.running or ""]
        suffix = "." + hashlib.sha256(repr(kept).encode()).hexdigest()[:8]
        if _minds_unused_code(commands):
            kept = list(piece.split.statements)
            self._log = _ALL_KEPT
            if phases.build:
                suffix = ".all"
        return kept, suffix

    def _build_once(self, base: str, products: list[str], lines: list[str]) -> Any:
        """Run the compile `lines`, unless this run has already built their `products`.

        `base` is the path from which `%t` is made. Return lit's result if the lines fail, or else
        None.
        """
        began = time.perf_counter()
        marker = Path(f"{base}.built", "run")
        marker.parent.mkdir(parents=True, exist_ok=True)
        with locked(marker.parent):
            is_of_this_run = marker.exists() and marker.read_text() == self._conditions.run_id
            if is_of_this_run and all(map(os.path.exists, products)):
                return None
            marker.unlink(missing_ok=True)
            shutil.rmtree(marker.with_name("jit"), ignore_errors=True)
            if lines:
                result = self._execute(lines, base)
                self.compile_seconds = time.perf_counter() - began
                if result.code is not lit.Test.PASS:
                    return result
                self._log += result.output.removeprefix("Exit Code: 0\n")
            marker.write_text(self._conditions.run_id)
            return None


def _write_sources(split: Split, statements: list[str], folder: Path) -> None:
    """Write into `folder` the source of a split test, with only these statements as its cases.

    Do not touch a file that already has the right content.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        for path, text in split.piece(statements, folder).items():
            if not path.exists() or path.read_bytes() != text:
                write(path, text)


def _with_source(lines: list[str], old: Path, new: Path) -> list[str]:
    """Return the lines with each mention of the source file `old` changed to `new`."""
    mention = re.compile(re.escape(str(old)) + r"(?![\w.])")
    return [mention.sub(lambda _: str(new), line) for line in lines]


def _turn(base: str, *, exclusive: bool) -> contextlib.AbstractContextManager[None]:
    """Return a lock that lets only one piece of a split test run at a time, if `exclusive`.

    The lock is for pieces that all write the same file. `base` is the test's temporary path.
    """
    if not exclusive:
        return contextlib.nullcontext()
    os.makedirs(f"{base}.turn", exist_ok=True)
    return locked(Path(f"{base}.turn"))


def mode(config: Any) -> str:
    """Return a suite's `test-mode`: "full", "build-only" or "run-only"."""
    return getattr(config, "test_mode", "full")


def uses_earlier_build(split: Split, config: Any, commands: str) -> bool:
    """Return whether a split test's commands only run what a build-only run has compiled."""
    return mode(config) == "run-only" and str(split.path) not in commands


def last_built(piece: Piece, base: str) -> str | None:
    """Return the temporary path of the latest build of a piece that holds the running case.

    `base` is the whole test's temporary path. Return None if no such piece was built, or if the
    whole test was built later.
    """
    pointer = _pointer(piece.split, piece.running, base)
    if not pointer.exists():
        return None
    for product_of_whole in glob.glob(f"{glob.escape(base)}.tmp*"):
        if os.path.getmtime(product_of_whole) > os.path.getmtime(pointer):
            return None
    return base + pointer.read_text()


def _pointer(split: Split, statement: str | None, base: str) -> Path:
    """Return the path of the file that says which built piece of a split test holds a statement.

    A later run-only run reads that file. `base` is the whole test's temporary path.
    """
    return Path(f"{base}.pieces", f"{split.digest}-{split.number(statement)}")


def _selector_of_failed_line(output: str) -> str | None:
    """Return the ONEAPI_DEVICE_SELECTOR that the last RUN line in lit's output sets, if any."""
    line = re.split(r"(?m)^# executed command", output.rpartition("RUN: at line")[2])[0]
    if found := _DEVICE.search(line):
        return found[1]
    return None


def _minds_unused_code(commands: str) -> bool:
    """Return whether the compiler's flags make an error of code that a piece leaves unused."""
    return "-Werror" in commands and bool(re.search(r"-W(all|extra|everything|.*unused)", commands))


def _moved(lines: list[str], old: str, new: str) -> list[str]:
    """Return the RUN lines with each temporary path, `%t`, made from `new` in place of `old`."""
    return [line.replace(f"{old}.tmp", f"{new}.tmp") for line in lines]
