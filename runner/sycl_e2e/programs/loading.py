"""Asks a GoogleTest or Catch2 program for its cases."""

from sycl_e2e.errors import UsageError
from sycl_e2e.process.commands import Command
from sycl_e2e.programs import catch2, environment, gtest
from sycl_e2e.programs.framework import Framework

LISTING_FLAGS = {"gtest": "--gtest_list_tests", "catch2": "--list-tests"}


def load(framework_name: str, program: Command, seed: int) -> tuple[Framework, list[str]]:
    """Return a program's framework and its cases' names. `framework_name` is gtest or catch2."""
    environment.refuse_unsupported(program.environment, framework_name)
    framework: Framework
    if framework_name == "gtest":
        framework = gtest.GoogleTest()
        names = framework.names(program)
    else:
        framework, names = catch2.load(program, seed)
    if not names:
        raise UsageError(
            f"{program.words[0]} lists no cases for {LISTING_FLAGS[framework_name]}. Is it a "
            f"program for --{framework_name}, and does its own filter leave any case?"
        )
    return framework, names
