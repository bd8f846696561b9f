"""What becomes of each test property in CMake's manual."""

from collections.abc import Collection, Iterable
from typing import Any

EXPRESSIONS = ("PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION", "SKIP_REGULAR_EXPRESSION")

# With the type that each has in ctest's listing.
HONOURED: dict[str, Any] = {
    "COST": float,
    "DEPENDS": list[str],
    "DISABLED": bool,
    "ENVIRONMENT": list[str],
    "ENVIRONMENT_MODIFICATION": list[str],
    "FAIL_REGULAR_EXPRESSION": list[str],
    "FIXTURES_CLEANUP": list[str],
    "FIXTURES_REQUIRED": list[str],
    "FIXTURES_SETUP": list[str],
    "LABELS": list[str],
    "PASS_REGULAR_EXPRESSION": list[str],
    "PROCESSORS": int,
    "REQUIRED_FILES": list[str],
    "RESOURCE_GROUPS": list[dict[str, Any]],
    "RESOURCE_LOCK": list[str],
    "RUN_SERIAL": bool,
    "SKIP_REGULAR_EXPRESSION": list[str],
    "SKIP_RETURN_CODE": int,
    "TIMEOUT": float,
    "WILL_FAIL": bool,
    "WORKING_DIRECTORY": str,
}

# These say what a dashboard is sent. They have no effect on a run of ctest itself.
FOR_DASHBOARDS = ("ATTACHED_FILES", "ATTACHED_FILES_ON_FAIL", "MEASUREMENT")

# ctest's listing leaves these out if their value is invalid, and in some versions always.
REFUSED_AND_UNLISTED = (
    "GENERATED_RESOURCE_SPEC_FILE",
    "TIMEOUT_SIGNAL_GRACE_PERIOD",
    "TIMEOUT_SIGNAL_NAME",
)
REFUSED = ("PROCESSOR_AFFINITY", "TIMEOUT_AFTER_MATCH", *REFUSED_AND_UNLISTED)


def refusal(names: Iterable[str], documented: Collection[str]) -> str:
    """Return why a test with these properties is not run, or "" if it can run.

    `documented` has the properties in the manual of the CMake in use, which may be newer than
    this list. Any other property is the project's own, and CTest ignores it too.
    """
    for name in names:
        is_new = name in documented and name not in HONOURED and name not in FOR_DASHBOARDS
        if name in REFUSED or is_new:
            return f"sycl-e2e cannot honour its {name}; run it with ctest, and --filter-out it here"
    return ""
