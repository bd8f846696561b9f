"""A lit format for intel/llvm's end-to-end test dialect."""

import copy
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import lit.formats
import lit.Test
import lit.TestRunner

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Device
from sycl_e2e.model.config import is_device
from sycl_e2e.model.outcomes import Reason
from sycl_e2e.suites.lit import directives, features, toolchain
from sycl_e2e.suites.lit.pieces import CASE_VARIABLE

_MODES = {
    "full": {"build-mode", "run-mode", "build-and-run-mode"},
    "build-only": {"build-mode"},
    "run-only": {"run-mode"},
}
_TARGETS = {
    "cuda": ("target-nvidia", "nvptx64-nvidia-cuda"),
    "hip": ("target-amd", "amdgcn-amd-amdhsa"),
    "native_cpu": ("target-native_cpu", "native_cpu"),
}
_SPIR = ("target-spir", "spir64")
_RUN_LINE = re.compile(r"%\{run(-aux|-unfiltered-devices)?\}|%if run-mode")
_PASSED_ON = (
    *("OCL_ICD_", "ONEAPI_", "SYCL_", "UR_", "ZE_", "ZES_", "NEO_", "IGC_", "POCL_", "CUDA_"),
    *("ROCR_", "HIP_", "HSA_", "GPU_DEVICE_ORDINAL", "CCACHE_", "XDG_CACHE_"),
)
_PARAMS = ("sycl_devices", "cxx_flags", "run_launcher", "ccache")  # those that are used later


def configure(config: Any, params: Mapping[str, str], compiler: Path | None) -> None:
    mode = params.get("test-mode", "full")
    if mode not in _MODES:
        raise UsageError(f"test-mode is '{mode}'; choose from {', '.join(_MODES)}")
    if "ccache" in params and not shutil.which("ccache"):
        raise UsageError("-D ccache needs ccache on PATH; install it, or leave the flag out")
    config.test_format = SyclTest(compiler, mode, params)
    config.test_mode = mode
    config.suffixes = set(config.suffixes) or {".c", ".cpp"}
    config.excludes = {*config.excludes, "Inputs"}
    config.available_features |= {"linux", "system-linux", *_MODES[mode]}
    config.required_features = list(getattr(config, "required_features", ()))
    config.unsupported_features = list(getattr(config, "unsupported_features", ()))
    config.recursiveExpansionLimit = config.recursiveExpansionLimit or 10
    environment = config.environment
    environment.update({k: v for k, v in os.environ.items() if k.startswith(_PASSED_ON)})
    environment["SYCL_CACHE_PERSISTENT"] = "1" if "jit_cache" in params else "0"
    environment |= {
        "NEO_CACHE_PERSISTENT": "0",
        "CUDA_CACHE_DISABLE": "1",
        "POCL_KERNEL_CACHE": "0",
    }
    if params.get("jit_cache"):
        environment["SYCL_CACHE_DIR"] = params["jit_cache"]
    if compiler:
        libraries = [str(toolchain.library_folder(compiler)), environment.get("LD_LIBRARY_PATH")]
        environment["LD_LIBRARY_PATH"] = ":".join(filter(None, libraries))
    for setting in filter(None, params.get("extra_environment", "").split(",")):
        name, _, value = setting.partition("=")
        environment[name.strip()] = value


class SyclTest(lit.formats.ShTest):  # type: ignore[misc]
    """Builds a test once, and repeats its `%{run}` lines for each device."""

    def __init__(self, compiler: Path | None, mode: str, params: Mapping[str, str]) -> None:
        super().__init__()
        self._compiler, self._mode = compiler, mode
        self._params = {name: params[name] for name in _PARAMS if name in params}

    def sycl_devices(self, config: Any, pool: str | None = None) -> list[Device]:
        if not self._compiler or self._mode == "build-only":
            return []
        # sycl-ls obeys ONEAPI_DEVICE_SELECTOR, but then numbers the devices otherwise.
        environment = dict(config.environment)
        narrowed = environment.pop("ONEAPI_DEVICE_SELECTOR", None)
        for varying in (CASE_VARIABLE, "LIT_CURRENT_TESTCASE"):  # or the listing is never reused
            environment.pop(varying, None)
        visible = toolchain.devices(self._compiler, tuple(environment.items()))
        asked = self._params.get("sycl_devices", "all")
        if asked == "all" and narrowed:
            visible = [device for device in visible if toolchain.is_selected(device, narrowed)]
        if pool:
            if not (found := [device for device in visible if is_device(pool, device)]):
                seen = ", ".join(device.id for device in visible) or "none"
                raise UsageError(f"no device matches the pool '{pool}'; sycl-ls sees {seen}")
            return found
        chosen = []
        for selector in asked.split(";"):
            found = [d for d in visible if selector == "all" or is_device(selector, d)]
            if not found:
                seen = ", ".join(device.id for device in visible) or "none"
                raise UsageError(f"sycl_devices={selector}: no such device; sycl-ls sees {seen}")
            chosen += found if selector == "all" else found[:1]
        return chosen

    def getTestsForPath(self, suite: Any, path: Any, lit_config: Any, config: Any) -> Iterator[Any]:
        for test in super().getTestsForPath(suite, path, lit_config, config):
            text = Path(test.getSourcePath()).read_text(errors="replace")
            rules = re.findall(r"\b(?:REQUIRES|UNSUPPORTED|XFAIL):(.*)", text)
            for name, near in features.misspellings(rules, config.available_features):
                lit_config.warning(f"{test.getFullName()}: no feature '{name}'; is it '{near}'?")
            for name in directives.unknown(test.getSourcePath()):
                lit_config.warning(
                    f"{test.getFullName()}: {name} is not implemented, and is ignored"
                )
            yield test

    def execute(self, test: Any, lit_config: Any) -> Any:
        if test.config.unsupported:
            return lit.Test.Result(lit.Test.UNSUPPORTED, "Test is unsupported")
        if not self._compiler:
            return lit.Test.Result(lit.Test.UNSUPPORTED, toolchain.HOW_TO_GET)
        try:
            return self._execute(test, lit_config, self._compiler)
        except (ValueError, UsageError) as error:
            return lit.Test.Result(lit.Test.UNRESOLVED, str(error))

    def _execute(self, test: Any, lit_config: Any, compiler: Path) -> Any:
        config = test.config
        parsed = directives.read(test.getSourcePath())
        requires = [*config.required_features, *(parsed["REQUIRES:"] or ())]
        unsupported = [*config.unsupported_features, *(parsed["UNSUPPORTED:"] or ())]
        xfails = parsed["XFAIL:"] or []
        if parsed["ALLOW_RETRIES:"]:
            test.allowed_retries = parsed["ALLOW_RETRIES:"][0]
        given = getattr(test, "sycl_e2e_device", None)  # by a pool
        devices = [given] if given else self.sycl_devices(config)
        if given:
            config.environment = config.environment | {"ONEAPI_DEVICE_SELECTOR": _selector(given)}
        host = {*config.available_features, *(feature for feature, _ in _targets(devices))}
        host |= {f"any-device-is-{name}" for device in devices for name in device.features[:2]}
        if self._mode == "build-only":
            if reasons := features.build_obstacles(requires, unsupported, host):
                return lit.Test.Result(lit.Test.UNSUPPORTED, f"Test {', '.join(reasons)}")
            xfail = bool(features.build_obstacles([], xfails, host))
        else:
            why = {
                d: features.obstacles(requires, unsupported, {*host, *d.features}) for d in devices
            }
            devices = [device for device in devices if not why[device]]
            if not devices:
                details = "; ".join(f"on {d.id} it {', '.join(why[d])}" for d in why)
                result = lit.Test.Result(lit.Test.UNSUPPORTED, f"Ran on no device: {details}")
                result.sycl_e2e_reason = Reason.NO_DEVICE
                return result
            # One verdict cannot be both, so devices that are expected to fail give way to others.
            sound = [d for d in devices if not features.obstacles([], xfails, {*host, *d.features})]
            devices, xfail = sound or devices, not sound
        temporary_folder, base = lit.TestRunner.getTempPaths(test)
        substitutions = self._substitutions(test, compiler, devices, temporary_folder, base)
        script = self._expand(parsed["RUN:"], substitutions, host, devices, config)
        if not script:
            return lit.Test.Result(lit.Test.UNSUPPORTED, f"No RUN line is for {self._mode} mode")
        if lit_config.noExecute:
            return lit.Test.Result(lit.Test.PASS)
        result = lit.TestRunner._runShTest(test, lit_config, False, script, base)
        # In build-only mode the expected failure may lie in the half that was not run.
        if xfail and (self._mode != "build-only" or result.code is lit.Test.FAIL):
            test.xfails = ["*"]
        return result

    def _substitutions(
        self, test: Any, compiler: Path, devices: list[Device], folder: str, base: str
    ) -> list[tuple[str, str]]:
        command = [str(compiler)]
        if "ccache" in self._params:
            command[:0] = [sys.executable, "-P", str(Path(__file__).with_name("cached_build.py"))]
        if compiler.name == "icpx":
            command.append("-fp-model=precise")  # the default of the clang++ that tests assume
        cxx = f"{shlex.join(command)} {self._params.get('cxx_flags', '')}"
        libraries = toolchain.library_folder(compiler)
        pooled = getattr(test, "sycl_e2e_device", None)
        ours = {
            "%{build}": "%clangxx -fsycl %{sycl_target_opts} %s",
            "%{sycl_target_opts}": "-fsycl-targets=%{sycl_triple}",
            "%{sycl_triple}": ",".join(sorted(triple for _, triple in _targets(devices))),
            "%{run-unfiltered-devices}": "%{launcher}"
            if pooled
            else "env -u ONEAPI_DEVICE_SELECTOR %{launcher}",
            "%{launcher}": self._params.get("run_launcher", ""),
            "%{run-aux}": "",
            "%{l0_leak_check}": "env UR_L0_LEAKS_DEBUG=1",
            "%{embed-ir}": "",
            "%clangxx": cxx,
            "%O0": "-O0",
            "%debug_option": "-g",
            "%cxx_std_option": "-std=",
            "%fPIC": "-fPIC",
            "%shared_lib": "-shared",
            "%threads_lib": "-lpthread",
            "%verbose_print": "",
            "%sycl_libs_dir": shlex.quote(str(libraries)),
            "%sycl_include": shlex.quote(str(libraries.parent / "include")),
            "%sycl_options": shlex.join(
                ["-lsycl", f"-I{libraries.parent}/include", f"-L{libraries}"]
            ),
        }
        if not shutil.which("FileCheck", path=test.config.environment["PATH"]):
            ours[r"(?<![\w/.-])FileCheck(?![\w/.-])"] = shlex.join(
                [sys.executable, "-P", str(Path(__file__).with_name("file_check.py"))]
            )
        defaults = lit.TestRunner.getDefaultSubstitutions(test, folder, base)
        theirs = len(test.config.substitutions)  # the suite's own come first, and so win
        paths = [
            (k, shlex.quote(v) if k in ("%s", "%S", "%p", "%t") else v)
            for k, v in defaults[theirs:]
        ]
        return [*defaults[:theirs], *ours.items(), *paths]

    def _expand(
        self,
        directives: list[Any],
        substitutions: list[tuple[str, str]],
        host: set[str],
        devices: list[Device],
        config: Any,
    ) -> list[str]:
        def apply(directive: Any, true: set[str]) -> list[str]:
            conditions, limit = dict.fromkeys(true, True), config.recursiveExpansionLimit
            return list(
                lit.TestRunner.applySubstitutions([directive], substitutions, conditions, limit)
            )

        script = []
        for directive in directives:
            if not isinstance(directive, lit.TestRunner.CommandDirective):
                apply(directive, host)  # DEFINE and REDEFINE change `substitutions`
                continue
            command = _with_definitions(directive.command, substitutions)
            if self._mode == ("build-only" if _RUN_LINE.search(command) else "run-only"):
                continue
            for device in devices if "%{run}" in command else [None]:
                line = copy.copy(directive)
                if device:
                    run = f"env ONEAPI_DEVICE_SELECTOR={_selector(device)} %{{launcher}}"
                    line.command = command.replace("%{run}", run)
                script += apply(line, {*host, *device.features} if device else host)
                for unknown in re.findall(r"%\{(?!readfile:)[^}\s]*\}", script[-1]):
                    if f"%{unknown}" not in command:  # %%{ is a literal %{
                        raise ValueError(
                            f"unknown substitution {unknown} {directive.get_location()}"
                        )
        return script


def _with_definitions(command: str, substitutions: list[tuple[str, str]]) -> str:
    """Spells out the test's own definitions that hide a %{run}."""
    for name, value in substitutions:
        if isinstance(value, str) and _RUN_LINE.search(value):
            command = command.replace(name, value)
    return command


def _selector(device: Device) -> str:
    backend, _, number = device.id.split(":")
    return f"{backend}:{number}"


def _targets(devices: list[Device]) -> set[tuple[str, str]]:
    return {_TARGETS.get(device.features[0], _SPIR) for device in devices} or {_SPIR}
