"""A lit format for intel/llvm's end-to-end test dialect."""

import copy
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import lit.formats
import lit.Test
import lit.TestRunner

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Device
from sycl_e2e.model.outcomes import Reason
from sycl_e2e.suites.lit import devices, directives, features, toolchain
from sycl_e2e.suites.lit.directives import Directives
from sycl_e2e.suites.lit.installation import Installation
from sycl_e2e.suites.lit.options import Options

_RUN_LINE = re.compile(r"%\{run(-aux|-unfiltered-devices)?\}|%if run-mode")
_EMPTY = re.compile(r"(%dbg\([^)]*\))?\s*")
_Substitutions = list[tuple[str, str]]


class _Choice(NamedTuple):
    """What one test is built for and run on."""

    devices: list[Device]
    targets: list[str]
    host: set[str]  # the features that are true on any line
    xfail: bool


class _UnsupportedError(Exception):
    """Why no device or target will do."""


class SyclTest(lit.formats.ShTest):  # type: ignore[misc]
    """Builds a test once, and repeats its `%{run}` lines for each device."""

    def __init__(self, installation: Installation | None, options: Options, clangxx: str) -> None:
        super().__init__()
        self._installation, self._options, self._clangxx = installation, options, clangxx

    def sycl_devices(self, config: Any, pool: str | None = None) -> list[Device]:
        if not self._installation or self._options.mode == "build-only":
            return []
        found = devices.visible(self._installation.compiler, config.environment)
        narrowed = config.environment.get("ONEAPI_DEVICE_SELECTOR")
        return devices.chosen(found, self._options.sycl_devices, narrowed, pool)

    def host_features(self, config: Any, chosen: list[Device]) -> set[str]:
        if not self._installation:
            return set(config.available_features)
        compiler, targets = self._installation.compiler, list(map(devices.target, chosen))
        if self._options.mode == "build-only":
            targets = devices.build_targets(compiler, self._options.sycl_build_targets)
        shared = devices.shared_features(chosen, devices.visible(compiler, config.environment))
        return {*config.available_features, *shared, *devices.features_of_all(targets)}

    def getTestsForPath(self, suite: Any, path: Any, lit_config: Any, config: Any) -> Iterator[Any]:
        for test in super().getTestsForPath(suite, path, lit_config, config):
            text, name = Path(test.getSourcePath()).read_text(errors="replace"), test.getFullName()
            rules = re.findall(r"\b(?:REQUIRES|UNSUPPORTED|XFAIL):(.*)", text)
            for feature, near in features.misspellings(rules, config.available_features):
                lit_config.warning(f"{name}: no feature '{feature}'; is it '{near}'?")
            known = self._substitutions(test, _Choice([], [], set(), False))
            for word in directives.unknown(text, dict(known)) if self._installation else ():
                lit_config.warning(f"{name}: {word} is not implemented, and is ignored")
            yield test

    def execute(self, test: Any, lit_config: Any) -> Any:
        if test.config.unsupported:
            return lit.Test.Result(lit.Test.UNSUPPORTED, "Test is unsupported")
        if not self._installation:
            return lit.Test.Result(lit.Test.UNSUPPORTED, toolchain.HOW_TO_GET)
        try:
            return self._execute(test, lit_config, self._installation)
        except _UnsupportedError as why:
            result = lit.Test.Result(lit.Test.UNSUPPORTED, str(why))
            result.sycl_e2e_reason = None if self._builds_only else Reason.NO_DEVICE
            return result
        except (ValueError, UsageError) as error:
            return lit.Test.Result(lit.Test.UNRESOLVED, str(error))

    @property
    def _builds_only(self) -> bool:
        return self._options.mode == "build-only"

    def _execute(self, test: Any, lit_config: Any, installation: Installation) -> Any:
        asked = directives.read(test.getSourcePath())
        if asked.retries is not None:
            test.allowed_retries = asked.retries
        choice = self._choose(test, asked, installation)
        if choice.xfail and test.exclude_xfail and not test.xfail_not:
            return lit.Test.Result(lit.Test.EXCLUDED, "excluding XFAIL tests")
        folder, base = lit.TestRunner.getTempPaths(test)
        defaults = lit.TestRunner.getDefaultSubstitutions(test, folder, base)
        substitutions = self._substitutions(test, choice) + [
            (name, shlex.quote(value) if name in ("%s", "%S", "%p", "%t") else value)
            for name, value in defaults[len(test.config.substitutions) :]
        ]
        script = self._expand(asked.lines, substitutions, choice, test.config)
        if not script:
            return lit.Test.Result(
                lit.Test.UNSUPPORTED, f"No RUN line is for {self._options.mode} mode"
            )
        if lit_config.noExecute:
            return lit.Test.Result(lit.Test.PASS)
        script = [line for line in script if not _EMPTY.fullmatch(line)] or script
        result = lit.TestRunner._runShTest(test, lit_config, False, script, base)
        # In build-only mode the expected failure may lie in the half that was not run.
        if choice.xfail and (not self._builds_only or result.code is lit.Test.FAIL):
            test.xfails = ["*"]
        return result

    def _choose(self, test: Any, asked: Directives, installation: Installation) -> _Choice:
        config = test.config
        requires = [*config.required_features, *asked.requires]
        unsupported = [*config.unsupported_features, *asked.unsupported, *test.unsupported]
        if test.unsupported_not:
            requires, unsupported = [], []
        xfails = [*config.xfail_features, *asked.xfails]
        given = getattr(test, "sycl_e2e_device", None)  # by a pool
        if given:
            selected = {"ONEAPI_DEVICE_SELECTOR": devices.selector(given)}
            config.environment = config.environment | selected
        chosen = [given] if given else self.sycl_devices(config)
        host = self.host_features(config, chosen)
        host |= installation.probed(" ".join([*requires, *unsupported, *xfails]))
        if self._builds_only:
            names = devices.build_targets(installation.compiler, self._options.sycl_build_targets)
            places = {name: host | devices.target_features(name) for name in names}
            obstacles = features.build_obstacles
        else:
            places = {device.id: host | devices.features(device) for device in chosen}
            obstacles = features.obstacles
        why = {place: obstacles(requires, unsupported, true) for place, true in places.items()}
        for device in chosen:
            why[device.id] = why[device.id] or asked.obstacles(device)
        if not (allowed := [place for place in places if not why[place]]):
            details = "; ".join(f"on {place} it {', '.join(why[place])}" for place in why)
            raise _UnsupportedError(
                f"{'Built for no target' if self._builds_only else 'Ran on no device'}: {details}"
            )
        # One verdict cannot be both, so those that are expected to fail give way to others.
        sound = [place for place in allowed if not obstacles([], xfails, places[place])]
        kept = sound or allowed
        chosen = [device for device in chosen if device.id in kept]
        targets = sorted(set(map(devices.target, chosen)) or kept)
        return _Choice(
            chosen, targets, host.union(*map(devices.target_features, targets)), not sound
        )

    def _substitutions(self, test: Any, choice: _Choice) -> _Substitutions:
        """The suite's own come first, and so win."""
        architecture = devices.amd_architecture(choice.devices, self._options)
        for_amd = f"-Xsycl-target-backend=amdgcn-amd-amdhsa --offload-arch={architecture}"
        for_amd = for_amd if "amd" in choice.targets else ""
        for_targets = f"-fsycl-targets=%{{sycl_triple}} {for_amd}"
        if "spir" in choice.targets and "spirv-backend" in choice.host:
            for_targets += " -fsycl-use-spirv-backend-for-spirv-gen"
            for_targets += " -Wno-unused-command-line-argument"  # it is for the link alone
        variables = [v for d in choice.devices for v in devices.variables(d, self._options)]
        unset = [] if getattr(test, "sycl_e2e_device", None) else ["-u ONEAPI_DEVICE_SELECTOR"]
        ours = {
            **(self._installation.substitutions if self._installation else {}),
            "%clangxx": self._clangxx,
            "%{sycl_target_opts}": for_targets.strip(),
            "%{sycl_triple}|%sycl_triple": ",".join(
                map(devices.TRIPLES.__getitem__, choice.targets)
            ),
            "%{hip_arch_opts}|%amd_arch_options": for_amd,
            "%{amd_arch}": architecture,
            "%sycl_be": choice.devices[0].features[0] if choice.devices else "",
            "%{run-unfiltered-devices}": " ".join(["env", *unset, *variables, "%{launcher}"]),
            "%{launcher}": self._options.run_launcher,
            "%e2e_tests_root": shlex.quote(test.suite.source_root),
        }
        theirs = [pair for pair in test.config.substitutions if pair != ("%clangxx", self._clangxx)]
        return [*theirs, *ours.items()]

    def _expand(
        self, lines: list[Any], substitutions: _Substitutions, choice: _Choice, config: Any
    ) -> list[str]:
        def apply(directive: Any, true: set[str]) -> list[str]:
            conditions, limit = dict.fromkeys(true, True), config.recursiveExpansionLimit
            return list(
                lit.TestRunner.applySubstitutions([directive], substitutions, conditions, limit)
            )

        script = []
        for directive in lines:
            if not isinstance(directive, lit.TestRunner.CommandDirective):
                apply(directive, choice.host)  # DEFINE and REDEFINE change `substitutions`
                continue
            command = _with_definitions(directive.command, substitutions)
            if self._options.mode == ("build-only" if _RUN_LINE.search(command) else "run-only"):
                continue
            for device in choice.devices if "%{run}" in command else [None]:
                line, true = copy.copy(directive), choice.host
                if device:
                    selector = f"ONEAPI_DEVICE_SELECTOR={devices.selector(device)}"
                    words = ["env", *devices.variables(device, self._options), selector]
                    line.command = command.replace("%{run}", " ".join([*words, "%{launcher}"]))
                    true = true | devices.features(device)
                script += apply(line, true)
                for unknown in re.findall(r"%\{(?!readfile:)[^}\s]*\}", script[-1]):
                    if f"%{unknown}" not in command:  # %%{ is a literal %{
                        raise ValueError(
                            f"unknown substitution {unknown} {directive.get_location()}"
                        )
        return script


def _with_definitions(command: str, substitutions: _Substitutions) -> str:
    """Spells out the test's own definitions that hide a %{run}."""
    for name, value in substitutions:
        if isinstance(value, str) and _RUN_LINE.search(value):
            command = command.replace(name, value)
    return command
