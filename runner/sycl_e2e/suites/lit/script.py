"""Runs a test's `RUN:` lines so that pieces, copies and retries can share one build.

Formats with RUN lines all end in `lit.TestRunner._runShTest`, with their substitutions made.
`Script.run` stands in for that function, which is why this works in any suite.
"""

import contextlib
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

from sycl_e2e.model.settings import Settings
from sycl_e2e.store.files import locked
from sycl_e2e.suites.lit.commands import Commands
from sycl_e2e.suites.lit.phases import Phases, separate, shares_files
from sycl_e2e.suites.lit.splitting import CASE_VARIABLE, PROOF_VARIABLE, Proof, Split

_run_script = lit.TestRunner._runShTest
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

    def __init__(self, piece: Piece | None, settings: Settings) -> None:
        self._piece, self._settings = piece, settings
        self.only_builds = piece is not None and piece.running is None
        self.compile_seconds = 0.0
        self.retries: int | None = None
        self.leaked = False
        self._log = ""
        self._jit_cache: str | None = None

    def run(self, test: Any, lit_config: Any, external: bool, lines: list[str], base: str) -> Any:
        self.retries, test.allowed_retries = test.allowed_retries, 0  # the engine retries

        def execute(lines: list[str], at: str) -> Any:
            with Commands(test.config.environment, at, self._jit_cache) as commands:
                result = _run_script(test, lit_config, external, _moved(lines, base, at), at)
            if result.code is lit.Test.FAIL:
                result.sycl_e2e_reason = commands.reason()
            result.output += _LEAK * commands.leaked
            self.leaked |= commands.leaked
            return result

        phases, built_at = separate(lines, base), base
        if self.only_builds and not phases.build:
            return lit.Test.Result(lit.Test.PASS)
        if self._piece:
            phases, built_at = self._with_piece(self._piece, phases, base, test.config)
        products = _moved(phases.products, base, built_at)
        if phases.build:
            failure = self._build_once(built_at, products, lambda: execute(phases.build, built_at))
            if failure or self.only_builds:
                return failure or lit.Test.Result(lit.Test.PASS)
        run_at = built_at
        if self._settings.copy is not None:
            run_at += f".copy{self._settings.copy}"
            for product, own in zip(products, _moved(products, built_at, run_at), strict=True):
                shutil.copy2(product, own)
        elif self._piece and phases.build:
            # Each case would JIT all the piece's kernels. Do it once, as the whole test does.
            self._jit_cache = f"{built_at}.built/jit"
        if self._piece:
            with _turn(base, exclusive=shares_files(phases.rest, base)):
                result = _proved(test, f"{run_at}.proof", lambda: execute(phases.rest, run_at))
        else:
            result = execute(phases.rest, run_at)
        status, _, output = result.output.partition("\n")
        result.output = f"{status}\n{self._log}{output}"
        return result

    def _with_piece(
        self, piece: Piece, phases: Phases, base: str, config: Any
    ) -> tuple[Phases, str]:
        """Writes the piece's source. Gives the script that compiles it, and its own base."""
        split, number = piece.split, piece.split.number(piece.running)
        config.environment = {**config.environment, CASE_VARIABLE: str(number)}
        # A binary can serve several cases only if building it is a step of its own.
        kept = piece.statements if phases.build else [piece.running or ""]
        base += "." + hashlib.sha256(repr(kept).encode()).hexdigest()[:8]
        if _minds_unused_code(" ".join(phases.build + phases.rest)):
            kept, self._log = list(split.statements), _ALL_KEPT
            base = base.rpartition(".")[0] + ".all" if phases.build else base
        source, text = Path(f"{base}.source", split.path.name), split.piece(kept)
        source.parent.mkdir(parents=True, exist_ok=True)
        with locked(source.parent):
            if not source.exists() or source.read_bytes() != text:
                source.write_bytes(text)
        original = re.compile(re.escape(str(split.path)) + r"(?![\w.])")
        build, rest = (
            [original.sub(lambda _: str(source), line) for line in lines]
            for lines in (phases.build, phases.rest)
        )
        return Phases(build, phases.products, rest), base

    def _build_once(self, base: str, products: list[str], build: Callable[[], Any]) -> Any:
        """The result of a build that failed, or None. Only this run's own build is ever reused."""
        marker, began = Path(f"{base}.built", "run"), time.perf_counter()
        marker.parent.mkdir(parents=True, exist_ok=True)
        with locked(marker.parent):
            ours = marker.exists() and marker.read_text() == self._settings.run
            if ours and all(map(os.path.exists, products)):
                return None
            marker.unlink(missing_ok=True)
            shutil.rmtree(marker.with_name("jit"), ignore_errors=True)
            result = build()
            self.compile_seconds = time.perf_counter() - began
            if result.code is not lit.Test.PASS:
                return result
            self._log += result.output.removeprefix("Exit Code: 0\n")
            marker.write_text(self._settings.run)
            return None


def _turn(base: str, *, exclusive: bool) -> contextlib.AbstractContextManager[None]:
    """Pieces that write the same file outside %t take turns."""
    if not exclusive:
        return contextlib.nullcontext()
    os.makedirs(f"{base}.turn", exist_ok=True)
    return locked(Path(f"{base}.turn"))


def _proved(test: Any, file: str, run: Callable[[], Any]) -> Any:
    """A statement passes only if its program says that it came to it."""
    proof = Path(f"{file}{os.getpid()}")
    proof.write_text("")
    test.config.environment |= {PROOF_VARIABLE: str(proof)}
    result, marks = run(), proof.read_text()
    proof.unlink()
    if result.code is not lit.Test.PASS or getattr(test, "sycl_e2e_only_builds", False):
        return result
    if Proof.MISSING in marks or not marks:
        result.code = lit.Test.UNRESOLVED
        result.output += "The RUN lines did not run the program that holds this statement."
    elif Proof.RAN not in marks:
        result.code = lit.Test.UNSUPPORTED
        result.output += "main ended before it came to this statement"
    return result


def _minds_unused_code(commands: str) -> bool:
    """Removing statements would then add errors, and silencing those would hide real ones."""
    return "-Werror" in commands and bool(re.search(r"-W(all|extra|everything|.*unused)", commands))


def _moved(lines: list[str], old: str, new: str) -> list[str]:
    """The lines with another %t."""
    return [line.replace(f"{old}.tmp", f"{new}.tmp") for line in lines]
