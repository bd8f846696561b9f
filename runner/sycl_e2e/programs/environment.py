"""The environment of a test program."""

from collections.abc import Mapping

from sycl_e2e.process.own import users_environment

_GTEST = (
    *("FILTER", "TOTAL_SHARDS", "SHARD_INDEX", "SHARD_STATUS_FILE", "REPEAT", "SHUFFLE"),
    *("FAIL_FAST", "LIST_TESTS", "BRIEF", "OUTPUT", "FLAGFILE"),
)
# With these, GoogleTest and Catch2 would drop, repeat or hide cases.
_SELECTING = {
    *(f"GTEST_{name}" for name in _GTEST),
    *("TESTBRIDGE_TEST_ONLY", "TESTBRIDGE_TEST_RUNNER_FAIL_FAST", "XML_OUTPUT_FILE"),
    *("TEST_TOTAL_SHARDS", "TEST_SHARD_INDEX"),
}


def without_selection(environment: Mapping[str, str]) -> dict[str, str]:
    """Return an environment without the variables that make a framework choose its own cases."""
    return {name: value for name, value in environment.items() if name not in _SELECTING}


def for_programs() -> dict[str, str]:
    """Return the environment that a test program inherits from the user."""
    return without_selection(users_environment())
