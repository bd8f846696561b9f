"""Finds the scripts that gtest_discover_tests and its like have added to a build folder."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.suites.ctest.scripts import TEST_FILE

_CALL = re.compile(r'(?m)^\s*(subdirs|include)\((?:"|\[=*\[)?(.*?)(?:"|\]=*\])?\)\s*$')
_PLACEHOLDER = re.compile(r'add_test\((?:"|\[=*\[)?([^\s"()]+?)_NOT_BUILT')


def scripts_by_target(folder: Path) -> dict[str, list[str]]:
    """Return, for each target whose cases are discovered, the scripts that add those cases."""
    found: dict[str, list[str]] = {}
    for script in _included_scripts(folder):
        path = Path(script)
        # With several configurations, the script only includes one that is named like itself.
        variants = path.parent.glob(f"{glob.escape(path.stem)}-*.cmake")
        if placeholder := _PLACEHOLDER.search("".join(map(_text, [path, *variants]))):
            found.setdefault(placeholder[1], []).append(script)
    return found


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
