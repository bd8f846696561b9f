"""Programs in lit's GoogleTest format. lit's own shards depend on the number of cores."""

from typing import Any

from lit.formats import GoogleTest as LitFormat

from sycl_e2e.model.cases import Case, Limit, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.process.commands import Command
from sycl_e2e.programs import binary, environment
from sycl_e2e.programs.gtest import GoogleTest
from sycl_e2e.suites.lit.kind import LitKind
from sycl_e2e.text import one_line


def is_unit_test(found: Any) -> bool:
    """Return whether a lit test is a GoogleTest program whose cases lit was able to list.

    A program that lit could not list fails through lit's own format.
    """
    execute = getattr(type(found.config.test_format), "execute", None)
    return execute is LitFormat.execute and found.gtest_json_file is not None


def list_program(
    name: CaseId, found: Any, lit_config: Any, limits: tuple[Limit, ...]
) -> tuple[binary.Binary, list[Case]]:
    """Return a GoogleTest program and its cases, under the names that lit's reports give them.

    `found` is lit's test for the program, `name` is its id, and `limits` bound its parallel runs.
    """
    words = found.config.test_format.prepareCmd([found.file_path])
    if lit_config.useValgrind:
        words = lit_config.valgrindArgs + words
    variables = dict(found.config.environment)
    for variable in environment.SHARDING:  # lit would replace these with its own
        variables.pop(variable, None)
    command = Command(words, variables)
    framework = GoogleTest()
    names = {
        name.below(one_line(own_name.replace(".", "/", 1))): own_name
        for own_name in framework.names(command)
    }
    runtime = f"{found.suite.exec_root}/"  # the same folder, but not the other tests' devices
    test = Test(name, found.file_path, binary.traits(LitKind.name), runtime, limits)
    own_timeout = found.config.maxIndividualTestTime or None
    program = binary.Binary(framework, command, names, test.traits.timeout, own_timeout)
    return program, [Case(case_id, test) for case_id in names]
