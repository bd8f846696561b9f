"""The settings in a build folder's CMakeCache.txt."""

import re
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.suites.ctest.kind import CONFIGURATION

NAME = "CMakeCache.txt"


def top_of_build(path: Path) -> Path:
    """Return the folder of the cache that a build folder belongs to, or else the folder itself."""
    for folder in (path, *path.parents):
        if (folder / NAME).exists():
            return folder
    return path


def read(top: Path, types: str = "[A-Z]+") -> dict[str, str]:
    """Return the cache's entries by name, if their type fits the pattern `types`."""
    return read_settings(top / NAME, rf"(\w+):(?:{types})=(.*)")


def read_settings(file: Path, line_pattern: str) -> dict[str, str]:
    """Return the name and value in each line that fits the pattern, or none if there is no file."""
    if not file.is_file():
        return {}
    try:
        text = file.read_text(errors="surrogateescape")
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from None
    return {name: value.strip() for name, value in re.findall(f"(?m)^{line_pattern}$", text)}


def check_configuration(path: Path, cache: dict[str, str], configuration: str | None) -> None:
    """Raise `UsageError` if the build has several configurations, and none of them is chosen."""
    if not cache.get("CMAKE_GENERATOR", "").endswith("Multi-Config"):
        return
    known = cache.get("CMAKE_CONFIGURATION_TYPES", "")
    if (configuration or "").lower() not in known.lower().split(";"):
        raise UsageError(f"{path} has the configurations {known}; give -D {CONFIGURATION}=ONE")
