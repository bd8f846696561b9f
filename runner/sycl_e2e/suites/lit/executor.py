"""Runs one lit test through its suite's own format.

Formats with RUN lines all end in `lit.TestRunner._runShTest`, with their substitutions made.
Standing in for that one function is how pieces, copies and retries work in any suite.
"""

import contextlib
import copy
import hashlib
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lit.Test
import lit.TestRunner
import lit.worker

from sycl_e2e.errors import BuildError
from sycl_e2e.model.cases import Case, Device, Outcome, Settings, Verdict
from sycl_e2e.store.files import locked
from sycl_e2e.suites.lit import phases
from sycl_e2e.suites.lit.bounded_popen import BoundedPopen
from sycl_e2e.suites.lit.splitting import CASE_VARIABLE, Split

_run_script = lit.TestRunner._runShTest
_ALL_KEPT = "note: every statement was compiled, because -Werror would refuse unused code\n"


class ScriptExecutor:
    def __init__(self, test: Any, lit_config: Any, split: Split | None) -> None:
        self._test, self._lit_config, self._split = test, lit_config, split
        self._piece: list[str] = []

    def start(self, device: str, settings: Settings) -> list[Device]:
        describe = getattr(self._test.config.test_format, "sycl_devices", None)
        return describe(self._test.config) if describe else []

    def build(self, cases: list[Case], settings: Settings) -> None:
        before, self._piece = self._piece, [case.variant for case in cases]
        outcome = self._execute(None, settings)
        if outcome.verdict in (Verdict.FAIL, Verdict.TIMEOUT):
            self._piece = before
            raise BuildError(outcome.output)

    def run(self, case: Case, settings: Settings) -> Outcome:
        return self._execute(case.variant, settings)

    def _execute(self, variant: str | None, settings: Settings) -> Outcome:
        """Run one case, or with no variant only build the piece."""
        test = copy.copy(self._test)  # lit adds to these lists each time it reads the test
        test.xfails, test.requires = list(test.xfails), list(test.requires)
        test.unsupported, test.config = list(test.unsupported), copy.copy(test.config)
        test.allowed_retries = getattr(test.config, "test_retry_attempts", settings.retries)
        if settings.timeout is not None:
            # The flag overrides the suite. lit's own timer can say which command hung.
            test.config.maxIndividualTestTime = 0 if variant is None else settings.timeout
        if self._split and variant:
            number = str(self._split.number(variant))
            test.config.environment = {**test.config.environment, CASE_VARIABLE: number}
        script = _Script(self._split, self._piece, variant, settings)
        with _standing_in(lit.TestRunner, "_runShTest", script.run):
            test.setResult(lit.worker._execute(test, self._lit_config))
        code = test.result.code
        verdict = Verdict.__members__.get(
            code.name, Verdict.FAIL if code.isFailure else Verdict.PASS
        )
        return Outcome(
            verdict,
            str(test.result.output or ""),
            compile_seconds=script.compile_seconds,
            retries=script.retries,
        )


class _Script:
    """One execution of a test's substituted RUN lines."""

    def __init__(
        self, split: Split | None, piece: list[str], variant: str | None, settings: Settings
    ) -> None:
        self._split, self._piece, self._variant, self._settings = split, piece, variant, settings
        self.compile_seconds = 0.0
        self.retries: int | None = None

    def run(self, test: Any, lit_config: Any, external: bool, script: list[str], base: str) -> Any:
        """`base` is the test's own %t. A piece builds in `home`, and a copy runs in `own`."""
        self.retries, test.allowed_retries = test.allowed_retries, 0  # the engine retries

        def execute(lines: list[str], at: str) -> Any:
            with _standing_in(subprocess, "Popen", BoundedPopen):
                return _run_script(test, lit_config, external, _moved(lines, base, at), at)

        build, products, rest = phases.separate(script, base)
        if self._variant is None and not build:
            return lit.Test.Result(lit.Test.PASS)
        home, log = base, ""
        if self._split:
            # A binary can serve several cases only if building it is a step of its own.
            kept = self._piece if build else [self._variant or ""]
            if _minds_unused_code(" ".join(script)):
                kept, log = list(self._split.statements), _ALL_KEPT
            home = f"{base}.{hashlib.sha256(repr(kept).encode()).hexdigest()[:8]}"
            if not build and log:  # each case then writes the same files
                home += f".{self._split.number(self._variant or '')}"
            build, rest = _using_piece(self._split, kept, home, build, rest)
        own = home if self._settings.copy is None else f"{home}.copy{self._settings.copy}"
        if build:
            built = _moved(products, base, home)
            with self._unless_built(home, built) as needed:
                if needed:
                    result = execute(build, home)
                    if result.code is not lit.Test.PASS:
                        return result
                    log += result.output.removeprefix("Exit Code: 0\n")
                    shutil.rmtree(f"{home}.built/jit", ignore_errors=True)
                    Path(f"{home}.built", "run").write_text(self._settings.run)
            if self._split and self._settings.copy is None:
                _share_jit(test.config, f"{home}.built/jit")
            for product, mine in zip(built, _moved(products, base, own), strict=True):
                if mine != product:
                    shutil.copy2(product, mine)
        if self._variant is None:
            return lit.Test.Result(lit.Test.PASS)
        result = execute(rest, own)
        status, _, output = result.output.partition("\n")
        result.output = f"{status}\n{log}{output}"
        return result

    @contextlib.contextmanager
    def _unless_built(self, home: str, products: list[str]) -> Iterator[bool]:
        """Whether to build. Only this run's own build counts, so nothing stale is ever used."""
        marker = Path(f"{home}.built", "run")
        marker.parent.mkdir(parents=True, exist_ok=True)
        began = time.perf_counter()
        with locked(marker.parent):
            ours = marker.exists() and marker.read_text() == self._settings.run
            needed = not (ours and all(map(os.path.exists, products)))
            if needed:
                marker.unlink(missing_ok=True)
            try:
                yield needed
            finally:
                self.compile_seconds = time.perf_counter() - began


def _share_jit(config: Any, folder: str) -> None:
    """Each case's process would JIT all the piece's kernels. Do it once, as the whole test does."""
    if config.environment.get("SYCL_CACHE_PERSISTENT") != "1":
        config.environment = {
            **config.environment,
            "SYCL_CACHE_PERSISTENT": "1",
            "SYCL_CACHE_DIR": folder,
        }


def _minds_unused_code(commands: str) -> bool:
    """Removing statements would then add errors, and silencing those would hide real ones."""
    return "-Werror" in commands and bool(re.search(r"-W(all|extra|everything|.*unused)", commands))


def _using_piece(split: Split, kept: list[str], home: str, *scripts: list[str]) -> list[list[str]]:
    """Writes the piece, and gives the scripts with it in place of the test's source."""
    piece, text = Path(f"{home}.source", split.path.name), split.piece(kept)
    piece.parent.mkdir(parents=True, exist_ok=True)
    with locked(piece.parent):
        if not piece.exists() or piece.read_bytes() != text:
            piece.write_bytes(text)
    source = re.compile(re.escape(str(split.path)) + r"(?![\w.])")
    return [[source.sub(lambda _: str(piece), line) for line in script] for script in scripts]


def _moved(lines: list[str], old: str, new: str) -> list[str]:
    """The lines with another %t."""
    return [line.replace(f"{old}.tmp", f"{new}.tmp") for line in lines]


@contextlib.contextmanager
def _standing_in(module: Any, name: str, value: Any) -> Iterator[None]:
    original = getattr(module, name)
    setattr(module, name, value)
    try:
        yield
    finally:
        setattr(module, name, original)
