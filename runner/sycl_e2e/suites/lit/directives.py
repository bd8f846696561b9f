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
_LABELLED = re.compile(r"(%dbg\([^)]*\)|)(.*)", re.DOTALL)
_NOTES = ("UNSUPPORTED-TRACKER", "UNSUPPORTED-INTENDED", "XFAIL-TRACKER")
_ANY_DRIVER = "REQUIRES-INTEL-DRIVER"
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
    drivers: dict[str, str]  # the oldest version that will do, by its form: lin, win or cpu
    only_those_drivers: bool
    device_types: set[str]  # if not empty, it has lines only for these

    def obstacles(self, device: Device) -> list[str]:
        """Beyond REQUIRES and UNSUPPORTED."""
        if self.device_types and self.device_types.isdisjoint(device.features):
            return ["has no RUN line"]
        if not self.drivers or "Intel" not in device.platform:
            return []
        build = re.match(r"\d+\.\d+\.(\d{5})", device.driver)
        form = "cpu" if "cpu" in device.features else "lin"
        if form not in self.drivers:
            return ["needs another kind of driver"] * self.only_those_drivers
        version = build[1] if build and form == "lin" else device.driver
        too_old = _numbers(version) < _numbers(self.drivers[form])
        return [f"needs the driver {self.drivers[form]} or later"] * too_old


def read(path: str) -> Directives:
    more = [IntegratedTestKeywordParser("RUN-IF:", ParserKind.COMMAND)] + [
        IntegratedTestKeywordParser(f"{name}:", ParserKind.LIST)
        for name in (_ANY_DRIVER, *_DRIVERS)
    ]
    parsed: dict[str, Any] = lit.TestRunner._parseKeywords(path, more, False)
    lines = [*(parsed["RUN:"] or ()), *map(_conditional, parsed["RUN-IF:"] or ())]
    commands = [line for line in lines if isinstance(line, CommandDirective)]
    if not commands:
        raise ValueError("Test has no 'RUN:' line")
    types = {_OLD_NAMES[name] for line in commands for name in _OLD_RUN.findall(line.command)}
    for line in commands:
        line.command = _without_placeholders(line.command)
    drivers = {form: parsed[f"{n}:"][0] for n, form in _DRIVERS.items() if parsed[f"{n}:"]}
    listed = re.findall(r"(lin|win|cpu): *([^\s,]+)", " ".join(parsed[f"{_ANY_DRIVER}:"] or ()))
    if not all(map(_numbers, drivers.values())) or (parsed[f"{_ANY_DRIVER}:"] and not listed):
        raise ValueError(f"write a driver's version as in `{_ANY_DRIVER}: lin: 26370, cpu: 2025`")
    return Directives(
        sorted(lines, key=lambda line: line.start_line_number),
        parsed["REQUIRES:"] or [],
        parsed["UNSUPPORTED:"] or [],
        parsed["XFAIL:"] or [],
        (parsed["ALLOW_RETRIES:"] or [None])[0],
        dict(listed) | drivers,
        bool(drivers),
        set() if "" in types else types,
    )


def _conditional(directive: Any) -> Any:
    """`RUN-IF: condition, command` as a `RUN:` line."""
    label, text = _LABELLED.findall(directive.command)[0]
    condition, _, command = map(str.strip, text.partition(","))
    if not command or directive.needs_continuation():
        raise ValueError(f"write `RUN-IF: condition, command` {directive.get_location()}")
    command = re.sub(r"^%\{\s(.*)%\}$", r"\1", command)
    text = f"{label} %if {condition} %{{ {command} %}}"
    return CommandDirective(directive.start_line_number, directive.end_line_number, "RUN:", text)


def _without_placeholders(command: str) -> str:
    def check(found: re.Match[str]) -> str:
        return f"%if any-device-is-{_OLD_NAMES[found[1]]} %{{ | FileCheck %s %}}"

    label, text = _LABELLED.findall(_OLD_CHECK.sub(check, command))[0]
    if not (run := _OLD_RUN.search(text)):
        return f"{label}{text}"
    return f"{label} %if {_OLD_NAMES[run[1]] or 'true'} %{{ {_OLD_RUN.sub('%{run}', text)} %}}"


def _numbers(version: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", version)))


def unknown(text: str, substitutions: Iterable[str]) -> list[str]:
    """What looks like a directive that would change what runs, or a substitution, and is not."""
    prefixes = " ".join(re.findall(r"check-prefix(?:es)?[= ](\S+)", text))  # FileCheck's own
    known = ("RUN-IF", _ANY_DRIVER, *_DRIVERS, *_NOTES)
    names = [
        name
        for name in _LIKE_A_DIRECTIVE.findall(text)
        if name not in known and name.partition("-")[0] not in prefixes
    ]
    commands = " ".join(re.findall(r"\b(?:RUN|RUN-IF|DEFINE):(.*)", text))
    for name in _LIKE_A_SUBSTITUTION.findall(_without_placeholders(commands)):
        if not any(re.match(key, name) for key in substitutions):
            names.append(name)
    return list(dict.fromkeys(names))
