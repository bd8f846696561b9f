"""Lists a lit suite's tests with lit's own discovery."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import lit.discovery
import lit.LitConfig

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Executor, Kind, Test
from sycl_e2e.model.config import Config
from sycl_e2e.store.files import warn
from sycl_e2e.suites.lit import splitting
from sycl_e2e.suites.lit.executor import ScriptExecutor
from sycl_e2e.text import one_line

PROGRAM = "sycl-e2e"  # how a lit config can tell that it is this runner that loads it


class LitDiscovery:
    def __init__(self, config: Config, params: Mapping[str, str]) -> None:
        self._config = config
        self._suites: dict[str, Any] = {}
        self._local_configs: dict[Any, Any] = {}
        self._lit = lit.LitConfig.LitConfig(
            progname=PROGRAM,
            path=[],
            diagnostic_level="note",
            useValgrind=False,
            valgrindLeakCheck=False,
            valgrindArgs=[],
            noExecute=False,
            debug=False,
            isWindows=False,
            order="lexical",
            params=params,
            parallelism_groups={},
        )

    def list_path(self, path: Path) -> tuple[list[tuple[list[Case], Executor]], Path | None]:
        """The lit tests, and where to look for Python tests if the suite says that it has some."""
        try:
            suite, inside = lit.discovery.getTestSuite(str(path), self._lit, self._suites)
            found = lit.discovery.getTestsInSuite(
                suite, inside, self._lit, self._suites, self._local_configs
            )
            tests = sorted(found, key=lambda test: test.getFullName())
        except SystemExit:
            tests = None
        if tests is None or self._lit.numErrors:
            raise UsageError(f"lit could not load the suite of {path}; its message is above")
        has_python_tests = getattr(suite.config, "sycl_e2e_python_tests", False)
        sources = Path(suite.getSourcePath(inside)) if has_python_tests else None
        return list(map(self._prepare, tests)), sources

    def _prepare(self, test: Any) -> tuple[list[Case], Executor]:
        name, split = test.getFullName(), None
        try:
            if os.path.isfile(test.getSourcePath()):
                split = splitting.find(Path(test.getSourcePath()), self._config.rule(name).split)
        except splitting.UnsafeSplitError as reason:
            warn(f"{name} runs whole, not split: {reason}")
        return list(self._cases(test, split)), ScriptExecutor(test, self._lit, split)

    def _cases(self, lit_test: Any, split: splitting.Split | None) -> Iterator[Case]:
        group = lit_test.config.parallelism_group
        group = group(lit_test) if callable(group) else group
        size = self._lit.parallelism_groups.get(group)
        test = Test(
            one_line(lit_test.getFullName()),
            lit_test.getSourcePath(),
            Kind.SPLIT if split else Kind.SCRIPT,
            runtime=lit_test.suite.exec_root,
            limit=(f"group {group}", size) if size else None,
        )
        for name in split.statements if split else [""]:
            yield Case(f"{test.name}::{name}" if name else test.name, test)
