"""Applies a test's ENVIRONMENT and ENVIRONMENT_MODIFICATION."""

import re
from collections.abc import Mapping

from sycl_e2e.errors import BrokenTestError
from sycl_e2e.suites.ctest.listing import Entry

_SEPARATORS = {"string": "", "path_list": ":", "cmake_list": ";"}
_MODIFICATION = re.compile(
    r"(?P<name>[^=]*)="
    r"(?P<operation>set|unset|reset|(?:string|path_list|cmake_list)_(?:append|prepend))"
    r":(?P<value>.*)",
    re.DOTALL,
)


def environment_of(entry: Entry, inherited: Mapping[str, str]) -> dict[str, str]:
    """Return a test's variables. Raise `BrokenTestError` for a modification that CTest lacks."""
    unmodified = dict(inherited)
    for assignment in entry.values("ENVIRONMENT"):
        name, equals, value = assignment.partition("=")
        if equals:
            unmodified[name] = value
        else:
            unmodified.pop(name, None)

    variables = dict(unmodified)
    for text in entry.values("ENVIRONMENT_MODIFICATION"):
        modification = _MODIFICATION.fullmatch(text)
        if not modification:
            raise BrokenTestError(f"ENVIRONMENT_MODIFICATION has no operation like {text}")
        name, operation, value = modification.groups()
        if operation == "set":
            variables[name] = value
        elif operation == "reset" and name in unmodified:
            variables[name] = unmodified[name]
        elif operation in ("unset", "reset"):
            variables.pop(name, None)
        else:
            variables[name] = _extended(variables.get(name, ""), operation, value)
    variables.pop("", None)  # no process can be given a variable without a name
    return variables


def _extended(old: str, operation: str, added: str) -> str:
    """Return a variable's value after an operation such as `path_list_append`."""
    if not old:
        return added
    kind, _, side = operation.rpartition("_")
    if side == "append":
        return old + _SEPARATORS[kind] + added
    return added + _SEPARATORS[kind] + old
