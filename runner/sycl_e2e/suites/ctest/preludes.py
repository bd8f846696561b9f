"""CMake code that ctest reads before a build's scripts, to change what it lists.

A command that is replaced is still there, with an underscore before its name.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from sycl_e2e.suites.ctest.listing import Entry
from sycl_e2e.suites.ctest.scripts import quoted

_SKIPPING = """
macro(include _script)
  if(NOT DEFINED "_skipped_${_script}")
    _include(${ARGV})
  endif()
endmacro()
"""

# ctest lists a test's arguments only if its program exists, so this puts one in front that does.
SHOW_EVERY_COMMAND = """
function(add_test)
  if("x${ARGV1}" STREQUAL "xNOT_AVAILABLE")
    return()
  endif()
  set(words "")
  math(EXPR last "${ARGC} - 1")
  foreach(position RANGE 1 ${last})
    string(APPEND words " \\"\\${ARGV${position}}\\"")
  endforeach()
  cmake_language(EVAL CODE "_add_test(\\"\\${ARGV0}\\" /usr/bin/env ${words})")
endfunction()
"""


def skipping(scripts: Sequence[str]) -> str:
    """Return code after which ctest does not include these scripts."""
    if not scripts:
        return ""
    return "".join(f"set({quoted(f'_skipped_{script}')} 1)\n" for script in scripts) + _SKIPPING


def as_written(entry: Entry) -> Entry:
    """Return a test that was listed after `SHOW_EVERY_COMMAND`, with its own command."""
    if entry.command[:1] != ["/usr/bin/env"]:
        return entry
    return replace(entry, command=entry.command[1:])
