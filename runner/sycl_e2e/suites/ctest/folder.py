"""A CMake build folder: its settings, and its tests as ctest would run them."""

import functools
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.process.own import users_environment
from sycl_e2e.programs.environment import for_programs
from sycl_e2e.suites.ctest import cache as cmake_cache
from sycl_e2e.suites.ctest import properties
from sycl_e2e.suites.ctest.kind import CONFIGURATION
from sycl_e2e.suites.ctest.listing import Entry, Lister, by_unique_name
from sycl_e2e.suites.ctest.preludes import SHOW_EVERY_COMMAND, as_written, skipping
from sycl_e2e.suites.ctest.presets import Preset
from sycl_e2e.suites.ctest.probe import probe, refuse_hooks

DEFAULT_TIMEOUT = 1500.0  # as in a project that has `include(CTest)`
_LAUNCHERS = ("CMAKE_TEST_LAUNCHER", "CMAKE_CROSSCOMPILING_EMULATOR")
_UNAVAILABLE = f"it is not available in this configuration; give -D {CONFIGURATION}=NAME"


class BuildFolder:
    """A folder with a CTestTestfile.cmake, which may be below the top of its build.

    The tests that the `skipped_scripts` would add are left out.
    """

    def __init__(
        self,
        path: Path,
        configuration: str | None,
        preset: Preset | None,
        spec: RunSpec,
        skipped_scripts: Sequence[str] = (),
    ) -> None:
        self.path = path
        self._preset = preset
        environment = for_programs(spec.toolchain)
        if preset:
            environment |= preset.environment
            configuration = configuration or preset.configuration
        self.top = cmake_cache.top_of_build(path.absolute())
        cache = cmake_cache.read(self.top)
        cmake_cache.check_configuration(path, cache, configuration)
        # Not the folder's name, which differs between builds of one project.
        self.name = cache.get("CMAKE_PROJECT_NAME", "").replace("::", ".") or "ctest"
        self.sources = Path(cache.get("CMAKE_HOME_DIRECTORY") or self.top)
        self.ctest = _find_ctest(path, cache)
        self.launchers = [Path(cache.get(key, "").partition(";")[0]).name for key in _LAUNCHERS]
        self._documented = _documented_properties(cache)

        settings = _ctest_settings(path)
        self.timeout = DEFAULT_TIMEOUT
        if seconds := re.match(r"\d{1,9}", settings.get("TimeOut", "")):
            self.timeout = float(seconds[0])
        if preset and preset.timeout:
            self.timeout = preset.timeout
        # Where ctest works. A relative path in a property starts here.
        self.start = path.absolute() / settings.get("BuildDirectory", "")

        self._lister = Lister(self.ctest, self.start, configuration, environment)
        refuse_hooks(self._lister)
        self._lister = self._lister._replace(prelude=skipping(skipped_scripts))
        # List before the probe, so that errors are of the user's scripts.
        listed = self._lister.entries(self.start)
        self._listed_names = {entry.name for entry in listed}
        self._findings = probe(self._lister)
        self.environment = self._findings.environment
        self.entries = self._completed(listed)
        if spec.runs_disabled:
            for entry in self.entries.values():
                entry.properties.pop("DISABLED", None)

    @property
    def resource_file(self) -> Path | None:
        """Return the file of resources that the preset names, or else the build, if any."""
        if self._preset and self._preset.resource_file:
            return self.start / self._preset.resource_file
        if not self._findings.resource_file:
            return None
        return self.start / self._findings.resource_file

    def working_directory(self, entry: Entry) -> Path:
        return self.start / str(entry.properties.get("WORKING_DIRECTORY", ""))

    def left_out_by_preset(self) -> set[str]:
        """Return CTest's names of the tests that the preset's filter does not select."""
        if not self._preset:
            return set()
        lister = self._lister._replace(environment=users_environment(), prelude="")
        with tempfile.TemporaryDirectory() as scratch:  # or ctest empties the preset's own reports
            outputs = ["--output-junit", f"{scratch}/junit.xml", "--output-log", f"{scratch}/log"]
            chosen = lister.entries(self._preset.sources, "--preset", self._preset.name, *outputs)
        # ctest does not list a test that is not available, so its filter cannot be known here.
        return self._listed_names - {entry.name for entry in chosen}

    @functools.cached_property
    def written_commands(self) -> dict[str, list[str]]:
        """Return each test's command as its script has it, even if the program is missing."""
        lister = self._lister._replace(prelude=self._lister.prelude + SHOW_EVERY_COMMAND)
        entries = by_unique_name(map(as_written, lister.entries(self.start)))
        return {name: entry.command for name, entry in entries.items() if name in self.entries}

    def list_again(self) -> dict[str, Entry]:
        """Return the tests as they are now, with the programs that were built meanwhile."""
        return self._completed(self._lister.entries(self.start))

    def _completed(self, listed: list[Entry]) -> dict[str, Entry]:
        """Return, by unique name, the tests that ctest has `listed` and those that it leaves out.

        Set `defect` on each test that we cannot run.
        """
        findings = self._findings
        for entry in listed:
            names = [*entry.properties, *findings.unlisted_properties.get(entry.name, ())]
            entry.defect = properties.refusal(names, self._documented)
        unavailable = [Entry(e.name, [], e.properties, _UNAVAILABLE) for e in findings.unavailable]
        return by_unique_name(listed + unavailable)


def _ctest_settings(path: Path) -> dict[str, str]:
    """Return the settings that `include(CTest)` has written for ctest."""
    file = path / "CTestConfiguration.ini"
    if not file.exists():
        file = path / "DartConfiguration.tcl"
    settings = cmake_cache.read_settings(file, r"(\w+):(.*)")
    if settings.get("CTestTestCoverageTool") == "LLVM-COV":
        raise UsageError(
            f"{file}: sycl-e2e cannot honour CTEST_TEST_COVERAGE_TOOL; unset it, and set "
            "LLVM_PROFILE_FILE yourself"
        )
    return settings


def _documented_properties(cache: dict[str, str]) -> set[str]:
    """Return the test properties in the manual of the CMake that made the build."""
    if "CMAKE_ROOT" not in cache:
        return set()
    return {page.stem for page in Path(cache["CMAKE_ROOT"], "Help/prop_test").glob("*.rst")}


def _find_ctest(path: Path, cache: dict[str, str]) -> str:
    """Return the ctest of the CMake that made the build, or else the one on PATH."""
    ctest = shutil.which(cache.get("CMAKE_CTEST_COMMAND", "")) or shutil.which("ctest")
    if not ctest:
        raise UsageError(f"{path} is a CMake build folder, but ctest is not on PATH")
    return str(Path(ctest).absolute())
