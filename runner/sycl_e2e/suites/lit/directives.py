"""Reads the directives of a test in intel/llvm's dialect."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import lit.TestRunner
from lit.TestRunner import CommandDirective, IntegratedTestKeywordParser, ParserKind

from sycl_e2e.model.cases import Device

_LIKE_A_DIRECTIVE = re.compile(r"(?m)^\W*((?:RUN|REQUIRES|UNSUPPORTED|XFAIL)-[A-Z0-9-]+):")
_LIKE_A_SUBSTITUTION = re.compile(r"(?<!%)%(?!t|basename_t)[A-Za-z][A-Za-z0-9]+[_-][A-Za-z][\w-]*")
# Matches lit's `%dbg(...)` label, which may be missing, and the command that follows it.
_LABELLED = re.compile(r"(%dbg\([^)]*\)|)(.*)", re.DOTALL)
# Directives that only document a test.
_NOTES = ("UNSUPPORTED-TRACKER", "UNSUPPORTED-INTENDED", "XFAIL-TRACKER")
_ANY_DRIVER = "REQUIRES-INTEL-DRIVER"
# The directives for one kind of driver, each with the name that _ANY_DRIVER gives to that kind.
_DRIVERS = {
    "REQUIRES-L0-DRIVER": "lin",
    "REQUIRES-INTEL-WINDOWS-DRIVER": "win",
    "REQUIRES-INTEL-CPU-DRIVER": "cpu",
}
# Before %{run}, each type of device had a line of its own.
_OLD_RUN = re.compile(r"%(CPU|GPU|ACC|BE)_RUN(?:_ON_LINUX)?_PLACEHOLDER")
_OLD_CHECK = re.compile(r"%(CPU|GPU|ACC|GPU_L0)_CHECK(?:_ON_LINUX)?_PLACEHOLDER")
_OLD_NAMES = {"CPU": "cpu", "GPU": "gpu", "ACC": "accelerator", "GPU_L0": "level_zero", "BE": ""}


@dataclass(frozen=True)
class Directives:
    """What one test asks for."""

    lines: list[Any]  # RUN, DEFINE and REDEFINE
    requires: list[str]
    unsupported: list[str]
    xfails: list[str]
    retries: int | None
    drivers: dict[str, str]  # the oldest version that will do, by kind of driver: lin, win or cpu
    only_those_drivers: bool  # whether the test refuses any other kind of Intel driver
    device_types: set[str]  # if not empty, the test has RUN lines only for these types

    def obstacles(self, device: Device) -> list[str]:
        """Return why the test cannot run on the device: no RUN line for it, or the wrong driver.

        REQUIRES and UNSUPPORTED are not considered here.
        """
        if self.device_types and self.device_types.isdisjoint(device.features):
            return ["has no RUN line"]
        if not self.drivers or "Intel" not in device.platform:
            return []
        kind = "lin"
        if "cpu" in device.features:
            kind = "cpu"
        if kind not in self.drivers:
            if self.only_those_drivers:
                return ["needs another kind of driver"]
            return []
        version = device.driver
        build_number = re.match(r"\d+\.\d+\.(\d{5})", version)  # as in 1.3.26370
        if kind == "lin" and build_number:
            version = build_number[1]
        if _version_numbers(version) < _version_numbers(self.drivers[kind]):
            return [f"needs the driver {self.drivers[kind]} or later"]
        return []


def read(path: str) -> Directives:
    """Parse a test file's RUN, REQUIRES and other directives. Raise ValueError for a wrong one."""
    parsers = [IntegratedTestKeywordParser("RUN-IF:", ParserKind.COMMAND)]
    for name in (_ANY_DRIVER, *_DRIVERS):
        parsers.append(IntegratedTestKeywordParser(f"{name}:", ParserKind.LIST))
    parsed: dict[str, Any] = lit.TestRunner._parseKeywords(path, parsers, False)

    lines = list(parsed["RUN:"] or ())
    lines += map(_as_run_line, parsed["RUN-IF:"] or ())
    commands = [line for line in lines if isinstance(line, CommandDirective)]
    if not commands:
        raise ValueError("Test has no 'RUN:' line")
    device_types: set[str] = set()
    for line in commands:
        device_types.update(_OLD_NAMES[name] for name in _OLD_RUN.findall(line.command))
        line.command = _without_placeholders(line.command)
    if _OLD_NAMES["BE"] in device_types:  # that placeholder is for any device
        device_types.clear()

    drivers, only_those_drivers = _required_drivers(parsed)
    retries = None
    if parsed["ALLOW_RETRIES:"]:
        retries = parsed["ALLOW_RETRIES:"][0]
    return Directives(
        lines=sorted(lines, key=lambda line: line.start_line_number),
        requires=parsed["REQUIRES:"] or [],
        unsupported=parsed["UNSUPPORTED:"] or [],
        xfails=parsed["XFAIL:"] or [],
        retries=retries,
        drivers=drivers,
        only_those_drivers=only_those_drivers,
        device_types=device_types,
    )


def _required_drivers(parsed: dict[str, Any]) -> tuple[dict[str, str], bool]:
    """Return a test's least version of each kind of driver, and whether it refuses other kinds."""
    specific = {}
    for name, kind in _DRIVERS.items():
        if values := parsed[f"{name}:"]:
            specific[kind] = values[0]
    general_values = parsed[f"{_ANY_DRIVER}:"] or ()
    general = dict(re.findall(r"(lin|win|cpu): *([^\s,]+)", " ".join(general_values)))
    lacks_a_number = any(not _version_numbers(version) for version in specific.values())
    if lacks_a_number or (general_values and not general):
        raise ValueError(f"write a driver's version as in `{_ANY_DRIVER}: lin: 26370, cpu: 2025`")
    return general | specific, bool(specific)


def _as_run_line(directive: Any) -> Any:
    """Convert `RUN-IF: condition, command` to a `RUN:` directive that uses `%if`."""
    label, text = _LABELLED.findall(directive.command)[0]
    condition, _, command = map(str.strip, text.partition(","))
    if not command or directive.needs_continuation():
        raise ValueError(f"write `RUN-IF: condition, command` {directive.get_location()}")
    command = re.sub(r"^%\{\s(.*)%\}$", r"\1", command)  # it may be in %{ %} already
    text = f"{label} %if {condition} %{{ {command} %}}"
    return CommandDirective(directive.start_line_number, directive.end_line_number, "RUN:", text)


def _without_placeholders(command: str) -> str:
    """Rewrite old substitutions such as %GPU_RUN_PLACEHOLDER with `%if` and `%{run}`."""

    def file_check(placeholder: re.Match[str]) -> str:
        """Return the text that pipes into FileCheck if the placeholder's device is in use."""
        return f"%if any-device-is-{_OLD_NAMES[placeholder[1]]} %{{ | FileCheck %s %}}"

    label, text = _LABELLED.findall(_OLD_CHECK.sub(file_check, command))[0]
    placeholder = _OLD_RUN.search(text)
    if not placeholder:
        return f"{label}{text}"
    condition = _OLD_NAMES[placeholder[1]] or "true"
    text = _OLD_RUN.sub("%{run}", text)
    return f"{label} %if {condition} %{{ {text} %}}"


def _version_numbers(version: str) -> list[int]:
    """Return the numbers in a version: `[1, 3, 26370]` for "1.3.26370"."""
    return [int(number) for number in re.findall(r"\d+", version)]


def unknown(text: str, substitutions: Iterable[str]) -> list[str]:
    """Return the words of a test that look like directives or substitutions, but are not known."""
    prefixes = " ".join(re.findall(r"check-prefix(?:es)?[= ](\S+)", text))  # FileCheck's own
    known = ("RUN-IF", _ANY_DRIVER, *_DRIVERS, *_NOTES)
    names = []
    for name in _LIKE_A_DIRECTIVE.findall(text):
        first_word, _, _ = name.partition("-")
        if name not in known and first_word not in prefixes:
            names.append(name)
    commands = " ".join(re.findall(r"\b(?:RUN|RUN-IF|DEFINE):(.*)", text))
    for name in _LIKE_A_SUBSTITUTION.findall(_without_placeholders(commands)):
        if not any(re.match(key, name) for key in substitutions):
            names.append(name)
    return list(dict.fromkeys(names))
