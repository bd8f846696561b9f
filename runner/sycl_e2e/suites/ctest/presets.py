"""Reads a test preset of CMakePresets.json. ctest checks the files, and applies the filter."""

import json
import os
import platform
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sycl_e2e.errors import UsageError
from sycl_e2e.process.own import users_environment
from sycl_e2e.store import files

_FILES = ("CMakePresets.json", "CMakeUserPresets.json")
_LARGEST_MEGABYTES = 8
_MACRO = re.compile(r"\$\$|\$(?P<space>env|penv|)\{(?P<name>[^}]*)\}")  # no macro begins in `$$`
_VERSION_WITH_OWN_FILE_DIR = 12
_HONOURED = ("timeout", "resourceSpecFile")
# These say how to schedule, which is our planner's job, or could only turn a failure green.
_WITHOUT_EFFECT = ("jobs", "scheduleRandom", "testLoad", "stopOnFailure", "noTestsAction")
_Fields = dict[str, Any]


class Preset(NamedTuple):
    """The build folder and the settings of one test preset in CMakePresets.json."""

    name: str
    sources: Path  # the folder of the files of presets
    build_folder: Path
    environment: dict[str, str]  # the variables that it adds
    build_environment: dict[str, str]  # those of its configure preset
    configuration: str | None
    timeout: float | None
    resource_file: str | None


def load(name: str, sources: Path) -> Preset:
    """Return the named test preset of the project in `sources`, or raise a `UsageError`."""
    try:
        preset = _load(name, sources)
        _check_values(preset)
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise UsageError(
            f"--preset {name}: the presets in {sources} are not valid; `ctest --list-presets` "
            "says why"
        ) from None
    return preset


def _check_values(preset: Preset) -> None:
    """Raise a ValueError or a TypeError for a value that no process could be given."""
    if preset.timeout is not None and not 0 <= preset.timeout < 2**31:
        raise ValueError(preset.timeout)
    variables = [*preset.environment.items(), *preset.build_environment.items()]
    if any("=" in name for name, _ in variables):
        raise ValueError(variables)
    texts = [str(preset.build_folder), preset.configuration or "", preset.resource_file or ""]
    texts += [name + value for name, value in variables]
    if b"\0" in os.fsencode("".join(texts)):
        raise ValueError(texts)


def _load(name: str, sources: Path) -> Preset:
    present = [sources / file for file in _FILES if (sources / file).is_file()]
    if not present:
        raise UsageError(f"--preset: {sources} has no {_FILES[0]}; start in the project's folder")
    documents = list(_documents(present, sources))
    tests = _by_name(documents, "testPresets")
    visible = [known for known, fields in tests.items() if not fields.get("hidden")]
    if name not in visible:
        choices = ", ".join(visible) or "none"
        raise UsageError(f"--preset: there is no test preset '{name}'; {sources} has {choices}")
    test = _inherited(name, tests)
    _refuse_unsupported(name, test)
    configure = _inherited(test["configurePreset"], _by_name(documents, "configurePresets"))
    if "binaryDir" not in configure:
        raise UsageError(f"--preset {name}: its configure preset needs a binaryDir")
    generator = configure.get("generator", "")
    configure_macros = _Macros(configure, sources, generator)
    build_folder = configure_macros.expand(configure["binaryDir"])
    if test.get("inheritConfigureEnvironment", True):
        test["environment"] = configure["environment"] | test["environment"]
    macros = _Macros(test, sources, generator)
    execution = test.get("execution", {})
    resource_file = macros.expand(execution.get("resourceSpecFile", ""))
    return Preset(
        name,
        sources,
        sources / build_folder,
        macros.environment(),
        configure_macros.environment(),
        test.get("configuration") or None,
        execution.get("timeout"),
        resource_file or None,
    )


def _refuse_unsupported(name: str, test: _Fields) -> None:
    unsupported = [key for key in ("overwriteConfigurationFile",) if test.get(key)]
    for key, value in test.get("execution", {}).items():
        if value and key not in (*_HONOURED, *_WITHOUT_EFFECT):
            unsupported.append(f"execution.{key}")
    if test.get("filter", {}).get("exclude", {}).get("fixtures"):
        unsupported.append("filter.exclude.fixtures")
    if unsupported:
        raise UsageError(
            f"--preset {name}: sycl-e2e cannot honour its {unsupported[0]}; use a preset without it"
        )


def _documents(paths: list[Path], sources: Path) -> Iterator[tuple[Path, _Fields]]:
    """Yield each file of presets with its content, and those that it includes."""
    seen = set()
    while paths:
        path = paths.pop()  # for a link, CMake looks for other files beside the link
        if os.path.realpath(path) in seen:
            continue
        seen.add(os.path.realpath(path))
        try:
            text = files.read_text(path, _LARGEST_MEGABYTES)
            document = json.loads(text, object_hook=_without_comment)
        except json.JSONDecodeError as error:
            raise UsageError(f"{path}:{error.lineno}: this is not JSON: {error.msg}") from None
        yield path, document
        macros = _Macros({"name": "", "environment": {}, "file": path}, sources, "")
        paths += [path.parent / macros.expand(name) for name in document.get("include", ())]


def _without_comment(fields: _Fields) -> _Fields:
    return {key: value for key, value in fields.items() if key != "$comment"}


def _by_name(documents: list[tuple[Path, _Fields]], key: str) -> dict[str, _Fields]:
    presets = {}
    for path, document in documents:
        for fields in document.get(key, ()):
            own: _Fields = _without_empty(fields) | {"file": path}
            own["execution"] = _without_empty(own.get("execution", {}))
            if document.get("version", 0) >= _VERSION_WITH_OWN_FILE_DIR:
                _fill_in_file_dir(own, "binaryDir", path)
                _fill_in_file_dir(own["execution"], "resourceSpecFile", path)
            presets[fields["name"]] = own
    return presets


def _without_empty(fields: _Fields) -> _Fields:
    """Leave out each empty text or list, since CMake then takes the value of a parent."""
    return {key: value for key, value in fields.items() if value not in ("", [])}


def _fill_in_file_dir(fields: _Fields, key: str, path: Path) -> None:
    """Expand `${fileDir}` in one field now, so that it stays the same in a preset that inherits it.

    CMake 4.4 does not do this in `environment`.
    """
    if key in fields:
        fields[key] = fields[key].replace("${fileDir}", str(path.parent))


def _inherited(name: str, presets: Mapping[str, _Fields]) -> _Fields:
    """Return a preset with what it inherits. Its own fields win, then those of its first parent."""
    if name not in presets:
        raise UsageError(f"--preset: a preset refers to '{name}', but no preset has that name")
    fields: _Fields = {"environment": {}, **presets[name]}
    parents = fields.get("inherits", [])
    if isinstance(parents, str):
        parents = [parents]
    for parent in parents:
        fields = _merged(_inherited(parent, presets), fields)
    return fields


def _merged(weaker: _Fields, stronger: _Fields) -> _Fields:
    merged = weaker | stronger
    for key, value in stronger.items():
        if isinstance(value, dict) and isinstance(weaker.get(key), dict):
            merged[key] = _merged(weaker[key], value)
    return merged


class _Macros:
    """Expands `${sourceDir}`, `$env{NAME}` and so on, for one preset."""

    def __init__(self, preset: _Fields, sources: Path, generator: str) -> None:
        self._own_variables = {
            name: value for name, value in preset["environment"].items() if value is not None
        }
        self._inherited = users_environment()
        self._constants: dict[str, str] = {
            "sourceDir": str(sources),
            "sourceParentDir": str(sources.parent),
            "sourceDirName": sources.name,
            "presetName": preset["name"],
            "generator": generator,
            "hostSystemName": platform.system(),
            "fileDir": str(preset["file"].parent),
            "dollar": "$",
            "pathListSep": os.pathsep,
        }

    def environment(self) -> dict[str, str]:
        return {name: self.expand(value) for name, value in self._own_variables.items()}

    def expand(self, text: str) -> str:
        return _MACRO.sub(self._value, text)

    def _value(self, macro: re.Match[str]) -> str:
        name = macro["name"]
        if name is None:
            return macro[0]
        if not macro["space"]:
            return self._constants[name]
        if macro["space"] == "env" and name in self._own_variables:
            return self.expand(self._own_variables[name])
        return self._inherited.get(name, "")
