"""GoogleTest and Catch2 programs as a `Suite`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome
from sycl_e2e.model.settings import Settings
from sycl_e2e.model.suite import Found, SuiteOptions, named_programs
from sycl_e2e.programs import targets
from sycl_e2e.text import one_line

if TYPE_CHECKING:
    from sycl_e2e.programs.binary import Binary


class BinarySuite:
    """A program is a test. A batch is one process, or more if some of its cases end it."""

    def __init__(self, options: SuiteOptions) -> None:
        self._options = options
        configured = ((key, options.root / path) for key, path in options.config.programs)
        self._declared = {
            path.resolve(): (key, path.parent.resolve() / path.name)
            for key, path in (*configured, *named_programs(options.params))
        }
        self._cases: dict[Path, list[Case]] = {}
        self._binaries: dict[str, tuple[str, Binary]] = {}  # by test, with the framework's key
        self._names: dict[str, str] = {}  # by case, as the program spells them

    @staticmethod
    def root(path: Path) -> None:
        return None

    def discover(self, path: Path, *, named: bool) -> Found | None:
        if not (named and self._declared):
            return None
        if declared := self._declared.get(path.resolve()):
            return Found([self._list(*declared)])
        inside = [pair for pair in self._declared.values() if pair[1].is_relative_to(path)]
        return Found([self._list(*pair) for pair in inside], path) if inside else None

    def _list(self, key: str, path: Path) -> list[Case]:
        from sycl_e2e.programs import binary, catch2, gtest, process

        if path not in self._cases:
            framework = gtest.GoogleTest() if key == "gtest" else catch2.Catch2()
            program = process.Program([str(path)], process.inherited(os.environ))
            file = one_line(os.path.relpath(path, self._options.root))
            test = Test(CaseId(file), str(path), binary.BATCHED, "programs")
            names = {CaseId.of("", file, one_line(n)): n for n in framework.names(program)}
            if not names:
                raise UsageError(f"{path} lists no cases; is it a program for --{key}?")
            self._names.update(names.items())
            self._binaries[test.name] = key, binary.Binary(framework, program)
            self._cases[path] = [Case(case_id, test) for case_id in names]
        return self._cases[path]

    def advice(self, case: Case) -> None:
        return None

    def fingerprint(self, test: Test) -> list[Path]:
        return [Path(test.path)]

    def start(self, test: Test, settings: Settings) -> list[Target]:
        return targets.targets(self._options.config, settings)

    def obstacle(self, case: Case, target: Target) -> str | None:
        return self._binaries[case.test.name][1].obstacle(self._names[case.id])

    def build(self, test: Test, cases: list[Case], target: Target, settings: Settings) -> None:
        """The program is built already."""

    def run(self, cases: list[Case], target: Target, settings: Settings) -> Iterator[Outcome]:
        test = cases[0].test
        names = [self._names[case.id] for case in cases]
        timeout = settings.timeout_or(test.traits.timeout)
        return self._binaries[test.name][1].run(names, timeout, target, settings)

    def reproducer(
        self, case: Case, target: Target, settings: Settings, subcase: str | None
    ) -> list[str]:
        key, path = self._binaries[case.test.name][0], os.path.relpath(case.test.path)
        return [f"--{key}={path}", CaseId.of("", path, case.id.selector), *targets.flags(target)]
