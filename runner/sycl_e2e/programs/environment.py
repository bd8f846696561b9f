"""The environment of a test program."""

from collections.abc import Mapping

from sycl_e2e.errors import UsageError
from sycl_e2e.model.spec import Toolchain
from sycl_e2e.process.commands import Command
from sycl_e2e.process.own import users_environment
from sycl_e2e.queues.environment import cache_variables

ALSO_RUN_DISABLED = {"GTEST_ALSO_RUN_DISABLED_TESTS": "1"}
SHARDING = ("GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX", "GTEST_SHARD_STATUS_FILE")
_NOT_FOR_A_BATCH = (
    # These have chosen the cases of the listing. Catch2 would let one replace the batch's filter.
    "GTEST_FILTER",
    "TESTBRIDGE_TEST_ONLY",
    # A run goes on after a failure.
    "GTEST_FAIL_FAST",
    "TESTBRIDGE_TEST_RUNNER_FAIL_FAST",
    # These change only where and how the results are written.
    "GTEST_BRIEF",
    "GTEST_OUTPUT",
    "XML_OUTPUT_FILE",
)


def for_programs(toolchain: Toolchain) -> dict[str, str]:
    """Return the environment that a test program inherits: the user's, with the run's caches."""
    return users_environment() | cache_variables(toolchain)


def for_a_batch(program: Command) -> Command:
    """Return the command without the variables that would disturb a run of chosen cases."""
    kept = {
        name: value for name, value in program.environment.items() if name not in _NOT_FOR_A_BATCH
    }
    return program._replace(environment=kept)


def refuse_unsupported(environment: Mapping[str, str], framework: str) -> None:
    """Raise `UsageError` if a variable makes the framework divide or repeat its cases."""
    cures = {}
    if framework == "gtest":
        cures["GTEST_TOTAL_SHARDS"] = "--partition"
        cures["GTEST_REPEAT"] = "`sycl-e2e stress`"
    elif "BAZEL_TEST" in environment:
        cures["TEST_TOTAL_SHARDS"] = "--partition"
    for name, cure in cures.items():
        if environment.get(name, "1") != "1":
            raise UsageError(f"{name} is not supported; unset it, and use {cure}")
