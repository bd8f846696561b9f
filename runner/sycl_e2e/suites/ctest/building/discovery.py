"""Finds the scripts that gtest_discover_tests and its like have added to a build folder."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.suites.ctest.scripts import TEST_FILE

_CALL = re.compile(r'(?m)^\s*(subdirs|include)\((?:"|\[=*\[)?(.*?)(?:"|\]=*\])?\)\s*$')
_VARIABLE = re.compile(r"\$\{\w+\}")
_PLACEHOLDER = re.compile(r'add_test\((?:"|\[=*\[)?([^\s"()]+?)_NOT_BUILT')


def scripts_by_target(folder: Path) -> dict[str, list[str]]:
    """Return, for each target whose cases are discovered, the scripts that add those cases."""
    found: dict[str, list[str]] = {}
    for script in _included_scripts(folder):
        if placeholder := _PLACEHOLDER.search(_with_includes(Path(script))):
            found.setdefault(placeholder[1], []).append(script)
    return found


def _with_includes(script: Path) -> str:
    """Return a script's text, with that of the scripts that it includes for each configuration."""
    text = _text(script)
    if _PLACEHOLDER.search(text):
        return text
    for command, argument in _CALL.findall(text):
        if command == "include" and _VARIABLE.search(argument):
            pattern = "*".join(map(glob.escape, _VARIABLE.split(argument)))
            text += "".join(_text(Path(name)) for name in sorted(glob.glob(pattern)))
    return text


def _included_scripts(folder: Path) -> Iterator[str]:
    text = _text(folder / TEST_FILE)
    if re.search(r"(?m)^\s*discover_tests\(", text):
        raise UsageError(
            f"--build cannot plan the discover_tests() of {folder}; build first, and leave it out"
        )
    for command, argument in _CALL.findall(text):
        if command == "include":
            yield argument
        else:
            yield from _included_scripts(folder / argument)


def _text(path: Path) -> str:
    if not path.is_file():
        return ""
    return path.read_text(errors="surrogateescape")
