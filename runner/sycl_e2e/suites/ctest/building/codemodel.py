"""Reads a build folder's targets through CMake's file API."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sycl_e2e.errors import UsageError
from sycl_e2e.process.commands import run_tool
from sycl_e2e.store.sources import checkout_of
from sycl_e2e.suites.ctest import cache
from sycl_e2e.text import shell_command, shortened

_CLIENT = "client-sycl-e2e"
_QUERIES = ("codemodel-v2", "cmakeFiles-v1")


def target_of_object(path: str) -> str | None:
    """Return the target in whose folder an object file is, if it is in one."""
    folder = re.search(r"CMakeFiles/([^/]+)\.dir/", path)
    return folder[1] if folder else None


class Target(NamedTuple):
    """One of CMake's targets, in one configuration."""

    name: str
    artifacts: list[Path]  # its programs and libraries
    generated: list[Path]  # the outputs of its custom commands
    dependencies: list[str]
    sources: list[Path]  # those that are compiled
    settings: str  # a digest of its sources' names and its flags, without this machine's paths
    has_own_commands: bool  # such as generate a source; we cannot know what those read


class Codemodel:
    """The targets of a build folder. Making this lets CMake bring that folder up to date."""

    def __init__(self, path: Path, configuration: str | None, variables: Mapping[str, str]) -> None:
        self.top = cache.top_of_build(path.absolute()).resolve()
        self.variables = variables
        settings = cache.read(self.top)
        generator = settings.get("CMAKE_GENERATOR", "no generator")
        self.uses_ninja = generator.startswith("Ninja")
        if not (self.uses_ninja or generator == "Unix Makefiles"):
            raise UsageError(f"{path} is for {generator}; configure it for Ninja or Unix Makefiles")
        cache.check_configuration(path, settings, configuration)
        self.tool = settings["CMAKE_MAKE_PROGRAM"]
        self.sources = Path(settings["CMAKE_HOME_DIRECTORY"]).resolve()
        self._checkout = checkout_of(self.sources) or self.sources
        self._spellings = {
            settings.get("CMAKE_CACHEFILE_DIR", str(self.top)): "<build>",
            settings["CMAKE_HOME_DIRECTORY"]: "<sources>",
        }
        self._reply = self.top / ".cmake/api/v1/reply"
        self._regenerate(settings["CMAKE_COMMAND"])
        configurations = self._answer("codemodel-v2")["configurations"]
        self.manifest = "build.ninja"
        if generator == "Ninja Multi-Config":
            wanted = str(configuration).lower()
            configurations = [one for one in configurations if one["name"].lower() == wanted]
            self.manifest = f"build-{configurations[0]['name']}.ninja"
        self.targets = self._read_targets(configurations[0]["targets"])
        listed = self._answer("cmakeFiles-v1")["inputs"]
        self.scripts = {(self.sources / one["path"]).resolve() for one in listed}

    def closure(self, names: Iterable[str]) -> frozenset[str]:
        """Return the named targets, with all that they depend on."""
        found = set(names)
        waiting = list(found)
        while waiting:
            new = set(self.targets[waiting.pop()].dependencies) - found
            found |= new
            waiting += new
        return frozenset(found)

    def is_source(self, real_path: Path) -> bool:
        """Return whether a path is in the project's checkout, and not in the build folder."""
        is_built = real_path.is_relative_to(self.top) and self.top != self.sources
        return real_path.is_relative_to(self._checkout) and not is_built

    def run(self, *words: str) -> str:
        """Run a tool in the build folder, and return its output. Raise `UsageError` if it fails."""
        try:
            done = run_tool(words, environment=self.variables, folder=self.top)
        except OSError as error:
            raise UsageError(f"cannot run {words[0]} for {self.top}: {error.strerror}") from None
        if not done.ending.succeeded:
            printed = shortened(done.text + done.error_text)
            raise UsageError(f"`{shell_command(words)}` failed in {self.top}:\n{printed}")
        return os.fsdecode(done.output)

    def _regenerate(self, cmake: str) -> None:
        """Run CMake again if its scripts have changed, or if it has not answered our queries."""
        query = self.top / ".cmake/api/v1/query" / _CLIENT
        try:
            query.mkdir(parents=True, exist_ok=True)
            for name in _QUERIES:
                (query / name).touch()
        except OSError as error:
            raise UsageError(f"cannot write {query}: {error.strerror}") from None
        if _CLIENT not in self._index().get("reply", {}):
            self.run(cmake, ".")
        elif self.uses_ninja:
            self.run(self.tool, "build.ninja")
        else:
            self.run(self.tool, "cmake_check_build_system")

    def _index(self) -> Any:
        indexes = sorted(self._reply.glob("index-*.json"))
        if not indexes:
            return {}
        return self._read(indexes[-1].name)

    def _answer(self, query: str) -> Any:
        return self._read(self._index()["reply"][_CLIENT][query]["jsonFile"])

    def _read(self, name: str) -> Any:
        try:
            return json.loads((self._reply / name).read_text(errors="surrogateescape"))
        except (OSError, ValueError) as error:
            raise UsageError(
                f"cannot read {self._reply / name}: {error}; run cmake again"
            ) from None

    def _read_targets(self, listed: list[Any]) -> dict[str, Target]:
        names = {one["id"]: one["name"] for one in listed}
        targets = {}
        for one in listed:
            facts = self._read(one["jsonFile"])
            sources = facts.get("sources", [])
            compiled = [source["path"] for source in sources if "compileGroupIndex" in source]
            rules = [source["path"] for source in sources if source["path"].endswith(".rule")]
            is_generated = any(
                source.get("isGenerated") and not source["path"].endswith(".o")
                for source in sources
            )
            needed = [names.get(other["id"]) for other in facts.get("dependencies", [])]
            targets[one["name"]] = Target(
                one["name"],
                [self.top / artifact["path"] for artifact in facts.get("artifacts", [])],
                [self.sources / rule.removesuffix(".rule") for rule in rules],
                list(filter(None, needed)),
                [self.sources / source for source in compiled],
                self._digest(compiled, facts.get("compileGroups", [])),
                bool(rules) or is_generated or facts["type"] == "UTILITY",
            )
        return targets

    def _digest(self, sources: list[str], groups: list[Any]) -> str:
        words = list(sources)
        for group in groups:
            words += [one["fragment"] for one in group.get("compileCommandFragments", [])]
            words += [one["define"] for one in group.get("defines", [])]
            words += [one["path"] for one in group.get("includes", [])]
        text = "\n".join(words)
        for folder in sorted(self._spellings, key=len, reverse=True):
            text = text.replace(folder, self._spellings[folder])
        return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
