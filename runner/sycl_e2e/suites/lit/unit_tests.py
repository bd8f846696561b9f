"""Programs in lit's GoogleTest format. lit's own shards depend on the number of cores."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lit.formats import GoogleTest as LitFormat

from sycl_e2e.model.cases import Case, Limit, Target, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome
from sycl_e2e.model.settings import Settings
from sycl_e2e.programs.binary import BATCHED, Binary
from sycl_e2e.programs.gtest import GoogleTest
from sycl_e2e.programs.process import Program, inherited
from sycl_e2e.text import one_line


def is_unit_test(found: Any) -> bool:
    """One that lit could not list is not, and fails through lit's own format."""
    execute = getattr(type(found.config.test_format), "execute", None)
    return execute is LitFormat.execute and found.gtest_json_file is not None


class UnitTest:
    """One program, whose cases have the names that lit gives them after it has run them."""

    def __init__(
        self, name: CaseId, found: Any, lit_config: Any, limits: tuple[Limit, ...]
    ) -> None:
        path = Path(found.file_path)
        command = found.config.test_format.prepareCmd([str(path)])
        command = lit_config.valgrindArgs + command if lit_config.useValgrind else command
        program = Program(command, inherited(found.config.environment))
        self._binary = Binary(GoogleTest(), program)
        self._timeout = found.config.maxIndividualTestTime
        self._names = {
            name.below(one_line(case.replace(".", "/", 1))): case
            for case in self._binary.framework.names(program)
        }
        runtime = f"{found.suite.exec_root}/"  # the same folder, but not the other tests' devices
        test = Test(name, str(path), BATCHED, runtime, limits)
        self.cases = [Case(case_id, test) for case_id in self._names]

    def obstacle(self, case: Case) -> str | None:
        return self._binary.obstacle(self._names[case.id])

    def run(self, cases: list[Case], target: Target, settings: Settings) -> Iterator[Outcome]:
        timeout = settings.timeout_or(BATCHED.timeout, self._timeout or None)
        return self._binary.run([self._names[case.id] for case in cases], timeout, target, settings)
