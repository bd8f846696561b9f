"""Decides which tests from gtest_discover_tests can share a process."""

import re
from collections.abc import Mapping

from sycl_e2e.errors import BrokenTestError
from sycl_e2e.suites.ctest.environment import environment_of
from sycl_e2e.suites.ctest.listing import Entry

SKIP_TEXT = "[  SKIPPED ]"
_SKIP_EXPRESSION = r"\[  SKIPPED \]"  # gtest_discover_tests gives this to every test
_NEED_OWN_PROCESS = (
    "PASS_REGULAR_EXPRESSION",
    "FAIL_REGULAR_EXPRESSION",
    "WILL_FAIL",
    "SKIP_RETURN_CODE",
    "RESOURCE_GROUPS",
    "REQUIRED_FILES",
)
_MAY_DIFFER = ("DEF_SOURCE_LINE", "DISABLED", "COST", "LABELS")
# Most of GoogleTest's flags and variables mean something else for many cases than for one.
_FLAG = re.compile(r"--gtest_(?!color|also_run_disabled_tests)")
_VARIABLE = re.compile(
    r"GTEST_(?!COLOR$|ROOT$|DIR$)|TESTBRIDGE_|XML_OUTPUT_FILE$|TEST_(TOTAL_SHARDS|SHARD_INDEX)$"
)


def likeness(entry: Entry) -> str | None:
    """Return a key that is equal for the CTest tests which can run in one GoogleTest process.

    Return None if this test needs a process of its own.
    """
    case = entry.discovered_case()
    if not case or entry.defect or re.search("[-:*?]|^$", case.name):
        return None
    if any(name in entry.properties for name in _NEED_OWN_PROCESS):
        return None
    if entry.values("SKIP_REGULAR_EXPRESSION") != [_SKIP_EXPRESSION]:
        return None
    if any(map(_FLAG.match, case.command)):
        return None
    common = {name: value for name, value in entry.properties.items() if name not in _MAY_DIFFER}
    return repr((case.command, sorted(common.items())))


def environment_allows_sharing(entry: Entry, inherited: Mapping[str, str]) -> bool:
    """Return whether a test's variables are valid, and leave GoogleTest's behaviour as it is."""
    try:
        return not any(map(_VARIABLE.match, environment_of(entry, inherited)))
    except BrokenTestError:
        return False
