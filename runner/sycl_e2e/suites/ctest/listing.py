"""Asks CTest for the tests of a build folder."""

import re
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from sycl_e2e.errors import UsageError
from sycl_e2e.process.commands import run_tool
from sycl_e2e.programs import environment
from sycl_e2e.store.files import warn

TEST_FILE = "CTestTestfile.cmake"
_LISTS = re.compile(
    r"DEPENDS|LABELS|RESOURCE_LOCK|REQUIRED_FILES|ENVIRONMENT(_MODIFICATION)?"
    r"|FIXTURES_(SETUP|CLEANUP|REQUIRED)|(PASS|FAIL|SKIP)_REGULAR_EXPRESSION"
)
_TYPES = {"PROCESSORS": int, "TIMEOUT": float, "WORKING_DIRECTORY": str}


class Entry(Struct):
    """A test. CTest has already turned its fixtures into DEPENDS."""

    name: str
    command: list[str]  # empty if CTest did not find the program
    properties: dict[str, Any]

    def all(self, name: str) -> list[Any]:
        return list(self.properties.get(name, ()))


class _Property(Struct):
    name: str
    value: Any

    def __post_init__(self) -> None:
        kind = list[str] if _LISTS.fullmatch(self.name) else _TYPES.get(self.name, Any)
        try:
            msgspec.convert(self.value, kind)
        except msgspec.ValidationError as error:
            raise ValueError(f"{self.name}: {error}") from None


class _Test(Struct):
    name: str
    command: list[str] = []
    properties: list[_Property] = []


class _Listing(Struct):
    tests: list[_Test]


class BuildFolder:
    """A folder with a CTestTestfile.cmake, which may be below the top of its build."""

    def __init__(self, path: Path, configuration: str | None) -> None:
        self.path, self._configuration = path, configuration
        self.top = next((p for p in (path, *path.parents) if (p / "CMakeCache.txt").exists()), path)
        if self._setting("CMakeCache.txt", "CMAKE_GENERATOR:INTERNAL=(.*Multi-Config)"):
            known = self._setting("CMakeCache.txt", "CMAKE_CONFIGURATION_TYPES:[A-Z]+=(.+)")
            if (configuration or "").lower() not in known.lower().split(";"):  # it would drop tests
                raise UsageError(f"{path} has the configurations {known}; give -D build-config=ONE")
        if hook := self._setting("CTestCustom.cmake", r"[^#\n]*(CTEST_CUSTOM_(?:PRE|POST)_TEST)"):
            warn(f"{self.top}/CTestCustom.cmake: {hook} is not honoured; make it a fixture")
        self.environment = environment.for_programs()
        # Not the folder's name, which differs between builds of one project.
        project = self._setting("CMakeCache.txt", "CMAKE_PROJECT_NAME:STATIC=(.+)")
        self.name = project.replace("::", ".") or "ctest"
        timeout = self._setting("DartConfiguration.tcl", r"TimeOut: (\d+)$")
        self.timeout = float(timeout or 1500)
        self.resource_file = self._setting(TEST_FILE, r'set\(CTEST_RESOURCE_SPEC_FILE "(.+)"\)')

    def entries(self) -> dict[str, Entry]:
        """By a name that is unique, as CTest's need not be."""
        own = self._setting("CMakeCache.txt", "CMAKE_CTEST_COMMAND:INTERNAL=(.+)")
        if not (ctest := shutil.which(own) or shutil.which("ctest")):
            raise UsageError(f"{self.path} is a CMake build folder, but ctest is not on PATH")
        command = [ctest, "--show-only=json-v1"]
        command += ["-C", self._configuration] if self._configuration else []
        done = run_tool(command, environment=self.environment, folder=self.path)
        try:
            text = done.text
            tests = msgspec.json.decode(text[max(text.find("{\n"), 0) :], type=_Listing).tests
        except msgspec.DecodeError as error:
            said = done.error_text or error
            raise UsageError(f"ctest could not list the tests of {self.path}:\n{said}") from None
        entries, seen = {}, Counter[str]()
        for test in tests:
            seen[test.name] += 1
            unique = test.name + f" ({seen[test.name]})" * (seen[test.name] > 1)
            properties = {one.name: one.value for one in test.properties}
            entries[unique] = Entry(test.name, test.command, properties)
        return entries

    def _setting(self, file: str, pattern: str) -> str:
        path = self.top / file
        text = path.read_text(errors="replace") if path.is_file() else ""
        match = re.search(f"(?m)^{pattern}", text)
        return match[1] if match else ""
