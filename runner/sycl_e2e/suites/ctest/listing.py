"""Reads the list of tests that ctest prints, and gives each test a name that lasts."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from sycl_e2e.errors import UsageError
from sycl_e2e.process.commands import run_tool
from sycl_e2e.suites.ctest import properties
from sycl_e2e.suites.ctest.scripts import CUSTOM_FILES, TEST_FILE, quoted, write_script

_FILTER = "--gtest_filter="
_BETWEEN_PATHS = re.compile(r"""[\s=;:,"'|&<()]+""")  # not `>`, after which comes an output
_AFTER_FILTER = "--gtest_also_run_disabled_tests"  # as gtest_discover_tests writes each command
# How GoogleTest prints a pointer, and an object whose bytes may be pointers or padding.
_ADDRESS = re.compile(r"0x[0-9a-f]{7,}|\d+-byte object <[0-9A-F .-]*>")


class DiscoveredCase(NamedTuple):
    """The two parts of a command that gtest_discover_tests has written."""

    command: list[str]  # without the filter
    name: str  # as GoogleTest spells it


class Entry(Struct):
    """One of CTest's tests. CTest has already added the order of fixtures to its DEPENDS."""

    name: str
    command: list[str]  # empty if CTest did not find the program
    properties: dict[str, Any]
    defect: str = ""  # why the test cannot be run here, if it cannot
    build_error: str = ""  # what the compiler said, if this run failed to build the test's program

    def values(self, name: str) -> list[Any]:
        """Return the items of a property that is a list, or none if the property is not set."""
        return list(self.properties.get(name, ()))

    @property
    def is_disabled(self) -> bool:
        return bool(self.properties.get("DISABLED"))

    @property
    def locks(self) -> set[str]:
        return {f"lock {lock}" for lock in self.values("RESOURCE_LOCK")}

    @property
    def runs_alone(self) -> bool:
        return bool(self.properties.get("RUN_SERIAL") or self.properties.get("PROCESSORS", 1) > 1)

    @property
    def timeout(self) -> float | None:
        """Return the test's own limit in seconds, where 0 is no limit, or None if it has none."""
        seconds: float = self.properties.get("TIMEOUT", -1)
        if seconds < 0:
            return None
        return seconds

    def discovered_case(self) -> DiscoveredCase | None:
        """Return the GoogleTest case that this test runs, if gtest_discover_tests wrote it."""
        if _AFTER_FILTER not in self.command[2:]:
            return None
        position = self.command.index(_AFTER_FILTER, 2) - 1
        if not self.command[position].startswith(_FILTER):
            return None
        others = self.command[:position] + self.command[position + 1 :]
        return DiscoveredCase(others, self.command[position].removeprefix(_FILTER))


class _Property(Struct):
    name: str
    value: Any

    def __post_init__(self) -> None:
        try:
            msgspec.convert(self.value, properties.HONOURED.get(self.name, Any))
        except msgspec.ValidationError as error:
            raise ValueError(f"{self.name}: {error}") from None


class _Test(Struct):
    name: str
    command: list[str] = []
    properties: list[_Property] = []


class _Listing(Struct):
    tests: list[_Test]


class Lister(NamedTuple):
    """How to ask ctest about one build folder."""

    ctest: str
    folder: Path
    configuration: str | None
    environment: Mapping[str, str]
    prelude: str = ""  # CMake code that ctest reads first

    def entries(self, start: Path, *arguments: str) -> list[Entry]:
        """Return the tests that ctest lists when it is started in the folder `start`."""
        if not self.prelude:
            return self._entries(start, *arguments)
        with tempfile.TemporaryDirectory() as name:
            wrapper = Path(name)
            write_script(wrapper / TEST_FILE, f"{self.prelude}subdirs({quoted(start)})\n")
            for file in CUSTOM_FILES:
                if (start / file).exists():
                    write_script(wrapper / file, f"include({quoted(start / file)})\n")
            return self._entries(wrapper, *arguments)

    def _entries(self, start: Path, *arguments: str) -> list[Entry]:
        command = [self.ctest, "--show-only=json-v1", *arguments]
        if self.configuration:
            command += ["-C", self.configuration]
        cannot_list = f"ctest could not list the tests of {self.folder}"
        try:
            done = run_tool(command, environment=self.environment, folder=start)
        except OSError as error:
            raise UsageError(f"{cannot_list}: {error}") from None
        if not done.ending.succeeded:
            raise UsageError(f"{cannot_list}:\n{done.error_text or done.ending}")
        text = done.text
        begin = max(text.rfind('{\n  "backtraceGraph"'), 0)  # the scripts may have printed too
        try:
            tests = msgspec.json.decode(text[begin:], type=_Listing).tests
        except msgspec.DecodeError as error:
            raise UsageError(f"{cannot_list}:\n{done.error_text or error}") from None
        return [
            Entry(test.name, test.command, {one.name: one.value for one in test.properties})
            for test in tests
        ]


def possible_paths(arguments: Iterable[str]) -> list[str]:
    """Return the arguments, and each part of one that may be a path, as in `--in=FILE`."""
    words = [word for text in arguments for word in (text, *_BETWEEN_PATHS.split(text)) if word]
    return list(dict.fromkeys(words))


def by_unique_name(entries: Iterable[Entry]) -> dict[str, Entry]:
    """Return the CTest tests by names that are unique, and the same on every machine.

    Memory addresses are taken out of a name, and a repeated name gets " (2)", " (3)" and so on.
    """
    named: dict[str, Entry] = {}
    counts = Counter[str]()
    for entry in entries:
        name = unique = _without_addresses(entry)
        while unique in named:
            counts[name] += 1
            unique = f"{name} ({counts[name] + 1})"
        named[unique] = entry
    return named


def _without_addresses(entry: Entry) -> str:
    """Return a CTest test's name, with any memory address replaced by its parameter's number.

    GoogleTest prints a pointer parameter as an address, which differs from run to run.
    """
    case = entry.discovered_case()
    if not case:
        return entry.name
    _, slash, parameter = case.name.rpartition(".")[2].partition("/")
    if not (slash and parameter.isdigit()):  # CMake keeps a name that the program has chosen
        return entry.name
    return _ADDRESS.sub(lambda _: f"#{parameter}", entry.name)
