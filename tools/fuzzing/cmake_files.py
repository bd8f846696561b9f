"""Damages CMake's presets, CTest's list of tests, and CTest's file of resources."""

import contextlib
import os
from pathlib import Path
from unittest import mock

from fuzzing import damage
from fuzzing.campaign import Target
from sycl_e2e.errors import BrokenTestError, UsageError
from sycl_e2e.process.commands import ToolResult
from sycl_e2e.process.ending import Ending
from sycl_e2e.suites.ctest import listing, presets, resources

PRESETS = {
    "version": 6,
    "include": ["more.json"],
    "configurePresets": [
        {"name": "base", "hidden": True, "generator": "Ninja", "environment": {"A": "$penv{A}1"}},
        {"name": "dev", "inherits": ["base"], "binaryDir": "${sourceDir}/out/${presetName}"},
    ],
    "testPresets": [
        {
            "name": "common",
            "hidden": True,
            "configurePreset": "dev",
            "execution": {"timeout": 30, "jobs": 2, "resourceSpecFile": "${fileDir}/gpus.json"},
        },
        {
            "name": "quick",
            "inherits": "common",
            "configuration": "Debug",
            "inheritConfigureEnvironment": True,
            "environment": {"B": "$env{A}${pathListSep}$env{C}", "C": "${dollar}", "D": None},
            "filter": {"include": {"label": "fast"}, "exclude": {"name": "slow"}},
        },
    ],
}
_PRESET_WORDS = ["quick", "common", "dev", "$env{B}", "$env{C}$env{C}", "${none}", "$vendor{a}"]
_GROUPS = [{"requirements": [{".type": "gpus", "slots": 2}, {".type": "ports", "slots": 1}]}]
_PROPERTIES = {
    "DEPENDS": ["set-up"],
    "DISABLED": False,
    "PROCESSORS": 2,
    "RESOURCE_GROUPS": _GROUPS,
    "RESOURCE_LOCK": ["card"],
    "TIMEOUT": 1.5,
    "WORKING_DIRECTORY": "/b",
}
_LISTING = {
    "backtraceGraph": {"commands": ["add_test"]},
    "tests": [
        {
            "name": "All/Pool.allocates/0x55d0c3a4e2a0",
            "command": ["/b/t", "--gtest_filter=All/Pool.a/0", "--gtest_also_run_disabled_tests"],
            "properties": [{"name": name, "value": value} for name, value in _PROPERTIES.items()],
        },
        {"name": "set-up", "command": ["sh", "-c", "cat <in.txt"]},
        {"name": "set-up"},
    ],
}
_RESOURCES = {
    "version": {"major": 1, "minor": 0},
    "local": [{"gpus": [{"id": "0", "slots": 2}, {"id": "b_1"}], "ports": [{"id": "80"}]}],
}


def _check_presets(data: bytes) -> bool:
    Path("CMakePresets.json").write_bytes(data)
    Path("more.json").write_text('{"version": 6}')
    try:
        preset = presets.load("quick", Path.cwd())
    except UsageError:
        return False
    assert preset.timeout is None or 0 <= float(preset.timeout) < 2**31
    variables = preset.environment | preset.build_environment
    assert not any("=" in name for name in variables)
    paths = [str(preset.build_folder), preset.resource_file or ""]
    for text in (*variables, *variables.values(), *paths, preset.configuration or ""):
        assert b"\0" not in os.fsencode(text)  # or no process could be given this text
    return True


def _check_listing(data: bytes) -> bool:
    printed = ToolResult(Ending(0), data, b"")
    try:
        with mock.patch.object(listing, "run_tool", lambda *words, **options: printed):
            entries = listing.Lister("ctest", Path(), None, {}).entries(Path())
    except UsageError:
        return False
    assert len(listing.by_unique_name(entries)) == len(entries)
    for entry in entries:
        listing.possible_paths(entry.command)
        _ = entry.locks, entry.runs_alone, entry.timeout, entry.is_disabled
    return True


def _check_resources(data: bytes) -> bool:
    Path("gpus.json").write_bytes(data)
    try:
        machine = resources.Resources(Path("gpus.json"), Path("Testing/slots"))
    except UsageError:
        return False
    with contextlib.suppress(BrokenTestError), machine.holding(_GROUPS) as variables:
        assert variables["CTEST_RESOURCE_GROUP_0"] == "gpus,ports"
    return True


TARGETS = [
    Target("presets", damage.of_json([PRESETS], _PRESET_WORDS), _check_presets),
    Target("ctest-listing", damage.of_json([_LISTING], list(_PROPERTIES)), _check_listing),
    Target("ctest-resources", damage.of_json([_RESOURCES]), _check_resources),
]
