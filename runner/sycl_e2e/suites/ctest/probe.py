"""Finds out what ctest's listing leaves out, by having ctest read a build's scripts once more."""

import os
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.errors import UsageError
from sycl_e2e.suites.ctest.listing import Entry, Lister
from sycl_e2e.suites.ctest.properties import REFUSED_AND_UNLISTED
from sycl_e2e.suites.ctest.scripts import CUSTOM_FILES, TEST_FILE, quoted, write_script

_HOOKS = ("CTEST_CUSTOM_PRE_TEST", "CTEST_CUSTOM_POST_TEST")

# ctest runs the hooks even when it only lists tests, so this script takes them away.
_CUSTOM_SCRIPT = """
include("${_probe_custom}")
foreach(hook IN LISTS _probe_hooks)
  file(WRITE "${_probe_answers}/${hook}" "${${hook}}")
  unset(${hook})
endforeach()
"""

# A replaced command is still there, with an underscore before its name. The only tests that this
# script adds are the unavailable ones, and one for each use of a property that is watched.
# They never run, but ctest lists a test's arguments only if its program exists.
_TEST_SCRIPT = """
function(add_test)
  if("x${ARGV1}" STREQUAL "xNOT_AVAILABLE")
    _add_test("${ARGV0}" /usr/bin/env)
  endif()
endfunction()

function(set_tests_properties)
  if("${ARGV}" MATCHES ";(${_probe_watched});")
    set(property "${CMAKE_MATCH_1}")
    foreach(position RANGE ${ARGC})
      if("x${ARGV${position}}" STREQUAL "xPROPERTIES")
        break()
      endif()
      _add_test("${ARGV${position}}" /usr/bin/env "${property}")
    endforeach()
  elseif("${ARGV}" MATCHES ";(DISABLED|FIXTURES_SETUP);")
    _set_tests_properties(${ARGV})
  endif()
endfunction()

function(discover_tests)
endfunction()

subdirs("${_probe_folder}")
file(WRITE "${_probe_answers}/resource_file" "${CTEST_RESOURCE_SPEC_FILE}")
execute_process(COMMAND /usr/bin/env -0 OUTPUT_FILE "${_probe_answers}/environment")
"""


class Findings(NamedTuple):
    """What ctest knows of a build folder, and does not list."""

    environment: dict[str, str]  # that every test inherits, after the scripts' own changes
    resource_file: str
    unavailable: list[Entry]  # the tests that the chosen configuration lacks
    unlisted_properties: dict[str, list[str]]  # by the name of a test


def refuse_hooks(lister: Lister) -> None:
    """Raise `UsageError` if a build folder has a command for before or after its tests."""
    custom = _custom_file(lister.folder)
    if not custom:
        return
    with tempfile.TemporaryDirectory() as name:
        answers = Path(name)
        head = _variables(lister.folder, custom, answers)
        write_script(answers / TEST_FILE, "")
        write_script(answers / CUSTOM_FILES[0], head + _CUSTOM_SCRIPT)
        lister.entries(answers)
        _check_hooks(custom, answers)


def probe(lister: Lister) -> Findings:
    """Ask ctest, through scripts of our own, what its listing of a build folder leaves out.

    Return the variables that tests get, the resource file, the tests that are not available, and
    the properties that are not listed.
    """
    custom = _custom_file(lister.folder)
    with tempfile.TemporaryDirectory() as name:
        answers = Path(name)
        head = _variables(lister.folder, custom, answers)
        write_script(answers / TEST_FILE, head + _TEST_SCRIPT)
        if custom:
            write_script(answers / CUSTOM_FILES[0], head + _CUSTOM_SCRIPT)
        entries = lister.entries(answers)
        environment = _environment(_answer(answers, "environment"))
        resource_file = _answer(answers, "resource_file")
    if not environment:
        raise UsageError(f"cannot tell which variables ctest gives the tests of {lister.folder}")

    unavailable = []
    unlisted: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        if watched := entry.command[1:]:
            unlisted[entry.name] += watched
        else:
            unavailable.append(entry)
    return Findings(environment, resource_file, unavailable, dict(unlisted))


def _custom_file(folder: Path) -> Path | None:
    for name in CUSTOM_FILES:
        if (folder / name).exists():
            return folder / name
    return None


def _variables(folder: Path, custom: Path | None, answers: Path) -> str:
    """Return the CMake `set` lines that begin the scripts with which we inspect a build `folder`.

    `custom` is the build's CTestCustom file, if any. The scripts write into the folder `answers`.
    """
    values: dict[str, str | Path] = {
        "_probe_folder": folder,
        "_probe_custom": custom or "",
        "_probe_answers": answers,
        "_probe_hooks": ";".join(_HOOKS),
        "_probe_watched": "|".join(REFUSED_AND_UNLISTED),
    }
    return "".join(f"set({name} {quoted(value)})\n" for name, value in values.items())


def _check_hooks(custom: Path, answers: Path) -> None:
    for hook in _HOOKS:
        if not (answers / hook).exists():
            raise UsageError(f"{custom} has an error; `ctest -N` shows it")
        if _answer(answers, hook):
            raise UsageError(
                f"{custom}: sycl-e2e cannot honour {hook}; make its command a test with "
                "FIXTURES_SETUP or FIXTURES_CLEANUP, or a step before or after the run"
            )


def _answer(answers: Path, name: str) -> str:
    """Return the text of the file that our CMake scripts wrote in the folder `answers`, or ""."""
    if not (answers / name).exists():
        return ""
    return os.fsdecode((answers / name).read_bytes())


def _environment(printed: str) -> dict[str, str]:
    """Return the variables in the output of `env -0`."""
    variables = {}
    for assignment in printed.split("\0")[:-1]:
        name, _, value = assignment.partition("=")
        variables[name] = value
    return variables
