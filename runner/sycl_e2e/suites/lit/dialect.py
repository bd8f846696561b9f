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

# A line with one of these belongs to running a test. Any other line belongs to building it.
_RUN_STAGE = re.compile(r"%\{run(-aux|-unfiltered-devices)?\}|%if run-mode")
_EMPTY_LINE = re.compile(r"(%dbg\([^)]*\))?\s*")
_UNEXPANDED = re.compile(r"%\{(?!readfile:)[^}\s]*\}")  # lit expands %{readfile:...} later
_PATH_SUBSTITUTIONS = ("%s", "%S", "%p", "%t")
_Substitutions = list[tuple[str, str]]


class _Choice(NamedTuple):
    """What one test is built for and run on."""

    devices: list[Device]
    targets: list[str]
    host: set[str]  # the features that are true on any line
    xfail: bool  # whether the test is expected to fail on all of these


class _ExcludedError(Exception):
    """The test's rules exclude every device, or every target."""


class SyclTest(lit.formats.ShTest):  # type: ignore[misc]
    """Builds a test once, and repeats its `%{run}` lines for each device."""

    def __init__(self, installation: Installation | None, options: Options, clangxx: str) -> None:
        super().__init__()
        self._installation = installation
        self._options = options
        self._clangxx = clangxx

    def sycl_devices(self, config: Any, pool: str | None = None) -> list[Device]:
        """Return the devices that the suite's tests run on, or the devices of the named pool.

        Return [] in build-only mode, and when there is no compiler.
        """
        if not self._installation or self._builds_only:
            return []
        found = devices.visible(self._installation.compiler, config.environment)
        narrowed = config.environment.get("ONEAPI_DEVICE_SELECTOR")
        return devices.chosen(found, self._options.sycl_devices, narrowed, pool)

    def host_features(self, config: Any, chosen: list[Device]) -> set[str]:
        """Return the features that are true on every RUN line when these devices are chosen."""
        if not self._installation:
            return set(config.available_features)
        compiler = self._installation.compiler
        if self._builds_only:
            targets = devices.build_targets(compiler, self._options.sycl_build_targets)
        else:
            targets = [devices.target(device) for device in chosen]
        shared = devices.shared_features(chosen, devices.visible(compiler, config.environment))
        return {*config.available_features, *shared, *devices.features_of_all(targets)}

    def getTestsForPath(self, suite: Any, path: Any, lit_config: Any, config: Any) -> Iterator[Any]:
        """Yield the tests that lit finds at a path, and warn of unknown words in each."""
        for test in super().getTestsForPath(suite, path, lit_config, config):
            self._warn_of_unknown_words(test, lit_config, config)
            yield test

    def _warn_of_unknown_words(self, test: Any, lit_config: Any, config: Any) -> None:
        """Warn of a test's misspelled features, and its unknown directives and substitutions."""
        text = Path(test.getSourcePath()).read_text(errors="replace")
        name = test.getFullName()
        rules = re.findall(r"\b(?:REQUIRES|UNSUPPORTED|XFAIL):(.*)", text)
        for feature, near in features.misspellings(rules, config.available_features):
            lit_config.warning(f"{name}: no feature '{feature}'; is it '{near}'?")
        if not self._installation:  # most substitutions are not known then
            return
        known = self._substitutions(test, _Choice(devices=[], targets=[], host=set(), xfail=False))
        for word in directives.unknown(text, dict(known)):
            lit_config.warning(f"{name}: {word} is not implemented, and is ignored")

    def execute(self, test: Any, lit_config: Any) -> Any:
        """Run one test for lit, and return lit's result. A wrong directive gives UNRESOLVED."""
        if test.config.unsupported:
            return lit.Test.Result(lit.Test.UNSUPPORTED, "Test is unsupported")
        if not self._installation:
            return lit.Test.Result(lit.Test.UNSUPPORTED, toolchain.HOW_TO_GET)
        try:
            return self._execute(test, lit_config, self._installation)
        except _ExcludedError as why:
            result = lit.Test.Result(lit.Test.UNSUPPORTED, str(why))
            result.sycl_e2e_reason = None
            if not self._builds_only:
                result.sycl_e2e_reason = Reason.NO_DEVICE
            return result
        except (ValueError, UsageError) as error:
            return lit.Test.Result(lit.Test.UNRESOLVED, str(error))

    @property
    def _builds_only(self) -> bool:
        """Return whether the tests are only built, and not run."""
        return self._options.mode == "build-only"

    def _execute(self, test: Any, lit_config: Any, installation: Installation) -> Any:
        """Read a test's directives, choose its devices, and run its script in lit's shell."""
        asked = directives.read(test.getSourcePath())
        if asked.retries is not None:
            test.allowed_retries = asked.retries
        choice = self._choose(test, asked, installation)
        if choice.xfail and test.exclude_xfail and not test.xfail_not:
            return lit.Test.Result(lit.Test.EXCLUDED, "excluding XFAIL tests")
        folder, base = lit.TestRunner.getTempPaths(test)
        defaults = lit.TestRunner.getDefaultSubstitutions(test, folder, base)
        substitutions = self._substitutions(test, choice)
        # lit's list starts with the config's substitutions, which are in ours already.
        for name, value in defaults[len(test.config.substitutions) :]:
            if name in _PATH_SUBSTITUTIONS:
                value = shlex.quote(value)
            substitutions.append((name, value))
        script = self._expand(asked.lines, substitutions, choice, test.config)
        if not script:
            return lit.Test.Result(
                lit.Test.UNSUPPORTED, f"No RUN line is for {self._options.mode} mode"
            )
        if lit_config.noExecute:
            return lit.Test.Result(lit.Test.PASS)
        script = [line for line in script if not _EMPTY_LINE.fullmatch(line)] or script
        result = lit.TestRunner._runShTest(test, lit_config, False, script, base)
        # In build-only mode the expected failure may lie in the half that was not run.
        if choice.xfail and (not self._builds_only or result.code is lit.Test.FAIL):
            test.xfails = ["*"]
        return result

    def _choose(self, test: Any, asked: Directives, installation: Installation) -> _Choice:
        """Choose the devices and build targets that the test's REQUIRES and other rules allow.

        `asked` has the directives in the test's file. Raise _ExcludedError if they allow none.
        """
        config = test.config
        requires = [*config.required_features, *asked.requires]
        unsupported = [*config.unsupported_features, *asked.unsupported, *test.unsupported]
        if test.unsupported_not:
            requires = []
            unsupported = []
        xfails = [*config.xfail_features, *asked.xfails]
        chosen = self._devices_for(test)
        host = self.host_features(config, chosen)
        host |= installation.probed(" ".join([*requires, *unsupported, *xfails]))

        # A candidate is a target's name in build-only mode, and otherwise a device's id.
        if self._builds_only:
            names = devices.build_targets(installation.compiler, self._options.sycl_build_targets)
            candidates = {name: host | devices.target_features(name) for name in names}
            obstacles = features.build_obstacles
        else:
            candidates = {device.id: host | devices.features(device) for device in chosen}
            obstacles = features.obstacles
        reasons = {name: obstacles(requires, unsupported, own) for name, own in candidates.items()}
        for device in chosen:
            if not reasons[device.id]:
                reasons[device.id] = asked.obstacles(device)
        allowed = [name for name in candidates if not reasons[name]]
        if not allowed:
            raise self._unsupported(reasons)

        # A test has one verdict. So it runs where it should fail only if it should pass nowhere.
        should_pass = [name for name in allowed if not obstacles([], xfails, candidates[name])]
        kept = should_pass or allowed
        chosen = [device for device in chosen if device.id in kept]
        targets = sorted({devices.target(device) for device in chosen})
        if not chosen:  # in build-only mode, the candidates are the targets themselves
            targets = sorted(kept)
        for target in targets:
            host |= devices.target_features(target)
        return _Choice(chosen, targets, host, xfail=not should_pass)

    def _devices_for(self, test: Any) -> list[Device]:
        """Return the one device that a pool has given to the test, or else the suite's devices.

        For a pool's device, also set ONEAPI_DEVICE_SELECTOR in the test's environment.
        """
        given = _pool_device(test)
        if not given:
            left_out = getattr(test, "sycl_e2e_without", ())
            return [one for one in self.sycl_devices(test.config) if one.id not in left_out]
        selector = {"ONEAPI_DEVICE_SELECTOR": given.selector}
        test.config.environment = test.config.environment | selector
        return [given]

    def _unsupported(self, reasons: dict[str, list[str]]) -> _ExcludedError:
        """Return the error that lists why the test is excluded on each device or target."""
        details = "; ".join(f"on {name} it {', '.join(why)}" for name, why in reasons.items())
        if self._builds_only:
            return _ExcludedError(f"Built for no target: {details}")
        return _ExcludedError(f"Ran on no device: {details}")

    def _substitutions(self, test: Any, choice: _Choice) -> _Substitutions:
        """Return lit's substitutions for one test, given the devices and build targets in `choice`.

        The suite's own substitutions come first, and so they win.
        """
        architecture = devices.amd_architecture(choice.devices, self._options)
        amd_flags = ""
        if "amd" in choice.targets:
            amd_flags = f"-Xsycl-target-backend=amdgcn-amd-amdhsa --offload-arch={architecture}"
        target_flags = f"-fsycl-targets=%{{sycl_triple}} {amd_flags}"
        if "spir" in choice.targets and "spirv-backend" in choice.host:
            target_flags += " -fsycl-use-spirv-backend-for-spirv-gen"
            target_flags += " -Wno-unused-command-line-argument"  # only the link uses that flag
        triples = ",".join(devices.TRIPLES[target] for target in choice.targets)
        backend = ""
        if choice.devices:
            backend = choice.devices[0].features[0]
        run_unfiltered = ["env"]
        if not _pool_device(test):
            run_unfiltered.append("-u ONEAPI_DEVICE_SELECTOR")
        for device in choice.devices:
            run_unfiltered += devices.variables(device, self._options)
        run_unfiltered.append("%{launcher}")

        ours: dict[str, str] = {}
        if self._installation:
            ours |= self._installation.substitutions
        ours |= {
            "%clangxx": self._clangxx,
            "%{sycl_target_opts}": target_flags.strip(),
            "%{sycl_triple}|%sycl_triple": triples,
            "%{hip_arch_opts}|%amd_arch_options": amd_flags,
            "%{amd_arch}": architecture,
            "%sycl_be": backend,
            "%{run-unfiltered-devices}": " ".join(run_unfiltered),
            "%{launcher}": self._options.run_launcher,
            "%e2e_tests_root": shlex.quote(test.suite.source_root),
        }
        theirs = [pair for pair in test.config.substitutions if pair != ("%clangxx", self._clangxx)]
        return [*theirs, *ours.items()]

    def _expand(
        self, lines: list[Any], substitutions: _Substitutions, choice: _Choice, config: Any
    ) -> list[str]:
        """Turn a test's RUN lines into shell commands. Repeat each `%{run}` line for each device.

        Leave out the lines that build-only or run-only mode does not run.
        """

        def substitute(directive: Any, true_features: set[str]) -> list[str]:
            """Let lit expand one directive. Return its command, or [] for DEFINE and REDEFINE."""
            conditions = dict.fromkeys(true_features, True)
            limit = config.recursiveExpansionLimit
            return list(
                lit.TestRunner.applySubstitutions([directive], substitutions, conditions, limit)
            )

        script = []
        for directive in lines:
            if not isinstance(directive, lit.TestRunner.CommandDirective):
                substitute(directive, choice.host)  # DEFINE and REDEFINE change `substitutions`
                continue
            command = _with_definitions(directive.command, substitutions)
            if not self._mode_includes(command):
                continue
            for line, true_features in self._for_each_device(directive, command, choice):
                script += substitute(line, true_features)
                for unknown in _UNEXPANDED.findall(script[-1]):
                    if f"%{unknown}" not in command:  # %%{ is a literal %{
                        location = directive.get_location()
                        raise ValueError(f"unknown substitution {unknown} {location}")
        return script

    def _mode_includes(self, command: str) -> bool:
        """Return whether the test mode (full, build-only or run-only) runs this RUN line."""
        if _RUN_STAGE.search(command):
            return self._options.mode != "build-only"
        return self._options.mode != "run-only"

    def _for_each_device(
        self, directive: Any, command: str, choice: _Choice
    ) -> Iterator[tuple[Any, set[str]]]:
        """Yield a copy of a RUN line for each device, with the features that are true for it.

        Each copy has `%{run}` filled in. Yield a line that has no `%{run}` only once.
        """
        if "%{run}" not in command:
            yield copy.copy(directive), choice.host
            return
        for device in choice.devices:
            selector = f"ONEAPI_DEVICE_SELECTOR={device.selector}"
            words = ["env", *devices.variables(device, self._options), selector, "%{launcher}"]
            line = copy.copy(directive)
            line.command = command.replace("%{run}", " ".join(words))
            yield line, choice.host | devices.features(device)


def _pool_device(test: Any) -> Device | None:
    """Return the device that a pool has given to the test, or None if no pool is in use."""
    return getattr(test, "sycl_e2e_device", None)


def _with_definitions(command: str, substitutions: _Substitutions) -> str:
    """Return the command with those substitutions expanded whose values hold `%{run}` or the like.

    This reveals whether the line runs the test's program. Other substitutions stay as they are.
    """
    for name, value in substitutions:
        if isinstance(value, str) and _RUN_STAGE.search(value):
            command = command.replace(name, value)
    return command
