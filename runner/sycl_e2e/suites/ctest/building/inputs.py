"""Finds the project's files that each target reads, from the build tool or from an earlier run."""

import functools
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from sycl_e2e.model.building import TargetInputs
from sycl_e2e.suites.ctest.building.codemodel import Codemodel

_DIRECTIVE = re.compile(rb"(?m)^[ \t]*#(?:.*\\\r?\n)*.*")
_FOLDER_OF_A_TARGET = re.compile(r"CMakeFiles/([^/]+)\.dir/")
_NINJA_ENTRY = re.compile(r"(?m)^(\S.*): #deps .*\(VALID\)\n((?:    .*\n)*)")
_MAKE_WORD = re.compile(r"(?:\\.|[^\s\\])+")


class TargetReader:
    """Says which files a target reads, unless that may have changed since it was found out."""

    def __init__(self, model: Codemodel) -> None:
        self._model = model
        self._real_path = functools.cache(lambda name: Path(os.path.realpath(model.top / name)))
        self._modified = functools.cache(_modified)
        self._directives = functools.cache(self._directives_of)

    def as_built(self) -> dict[str, TargetInputs]:
        """Return the inputs of each target whose object files are all here, and up to date."""
        read: dict[str, set[Path]] = defaultdict(set)
        outdated = set()
        for output, names in self._dependencies():
            if folder := _FOLDER_OF_A_TARGET.search(output):
                files = set(map(self._real_path, names))
                read[folder[1]] |= files
                made = _modified(self._model.top / output)
                if made == float("inf") or any(self._modified(file) > made for file in files):
                    outdated.add(folder[1])
        found = {}
        for name, target in self._model.targets.items():
            has_all_sources = read[name].issuperset(map(self._real_path, target.sources))
            if has_all_sources and name not in outdated:
                own = frozenset(filter(None, map(self._in_project, read[name])))
                found[name] = TargetInputs(own, self._digest(name, own))
        return found

    def still_valid(self, stored: Mapping[str, TargetInputs]) -> dict[str, TargetInputs]:
        """Return the stored inputs of the targets whose flags and #includes are as they were."""
        return {
            name: inputs
            for name, inputs in stored.items()
            if name in self._model.targets and self._digest(name, inputs.files) == inputs.digest
        }

    def _in_project(self, file: Path) -> str | None:
        model = self._model
        is_generated = file.is_relative_to(model.top) and model.top != model.sources
        if is_generated or not file.is_relative_to(model.sources):
            return None
        return str(file.relative_to(model.sources))

    def _digest(self, target: str, files: frozenset[str]) -> str:
        whole = hashlib.sha256(self._model.targets[target].settings.encode())
        for file in sorted(files):
            whole.update(self._directives(file))
        return whole.hexdigest()[:16]

    def _directives_of(self, file: str) -> bytes:
        """Return a digest of a file's preprocessor lines, which decide what it includes."""
        try:
            content = (self._model.sources / file).read_bytes()
        except OSError:
            return b""
        return hashlib.sha256(b"\n".join(_DIRECTIVE.findall(content))).digest()

    def _dependencies(self) -> Iterator[tuple[str, list[str]]]:
        """Yield each object file, with the files that its compiler has read."""
        model = self._model
        if model.uses_ninja:
            listing = model.run(model.tool, "-f", model.manifest, "-t", "deps")
            for output, lines in _NINJA_ENTRY.findall(listing):
                yield output, [line.strip() for line in lines.splitlines()]
            return
        for file in model.top.rglob("*.o.d"):
            rule = file.read_text(errors="surrogateescape").replace("\\\n", " ")
            words = _MAKE_WORD.findall(rule.partition("\n")[0].partition(": ")[2])
            names = [re.sub(r"\\(.)|\$(\$)", r"\1\2", word) for word in words]
            yield str(file.with_suffix("")), names


def _modified(file: Path) -> float:
    """Return when a file was last written, or infinity if it is gone."""
    try:
        return file.stat().st_mtime
    except OSError:
        return float("inf")
