"""Finds the project's files that each target reads, from the build tool or from an earlier run."""

import functools
import hashlib
import math
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.model.building import TargetInputs
from sycl_e2e.suites.ctest.building.codemodel import Codemodel, target_of_object

_DIRECTIVE = re.compile(rb"(?m)^[ \t]*#(?:.*\\\r?\n)*.*")
_NINJA_ENTRY = re.compile(r"(?m)^(\S.*): #deps .*\(VALID\)\n((?:    .*\n)*)")
_MAKE_WORD = re.compile(r"(?:\\.|[^\s\\])+")


class TargetReader:
    """Says which files a target reads, unless that may have changed since it was found out."""

    def __init__(self, model: Codemodel) -> None:
        self._model = model
        self._real_path = functools.cache(lambda name: Path(os.path.realpath(model.top / name)))
        self._is_source = functools.cache(model.is_source)
        self._modified = functools.cache(_modified)
        self._directives = functools.cache(self._directives_of)

    def as_built(self) -> tuple[dict[str, TargetInputs], set[str]]:
        """Return what each target read when it was last built here, and those that are behind.

        Such a target may read other files in its next build.
        """
        read: dict[str, set[Path]] = defaultdict(set)
        behind = self._with_new_commands()
        for output, names in self._dependencies():
            if target := target_of_object(output):
                files = set(map(self._real_path, names))
                read[target] |= files
                made = _modified(self._model.top / output)
                if made == math.inf or any(self._modified(file) > made for file in files):
                    behind.add(target)
        found = {}
        sources = self._model.sources
        for name, facts in self._model.targets.items():
            if not read[name].issuperset(map(self._real_path, facts.sources)):
                behind.add(name)
            in_checkout = filter(self._is_source, read[name])
            own = frozenset(os.path.relpath(file, sources) for file in in_checkout)
            found[name] = TargetInputs(own, self._digest(name, own))
        return found, behind

    def still_valid(self, stored: Mapping[str, TargetInputs]) -> dict[str, TargetInputs]:
        """Return the stored inputs of the targets whose flags and #includes are as they were."""
        return {
            name: inputs
            for name, inputs in stored.items()
            if name in self._model.targets and self._digest(name, inputs.files) == inputs.digest
        }

    def _with_new_commands(self) -> set[str]:
        """Return the targets that Ninja would compile again. For Make, see `_dependencies`."""
        model = self._model
        if not model.uses_ninja:
            return set()
        with tempfile.NamedTemporaryFile("w") as manifest:  # its own would only check the globs
            print(f"include {model.manifest}", file=manifest, flush=True)
            compiled = [name for name, target in model.targets.items() if target.sources]
            try:
                planned = model.run(model.tool, "-f", manifest.name, "-n", *compiled)
            except UsageError:  # as when a source is gone
                return set(model.targets)
        return set(filter(None, map(target_of_object, planned.splitlines())))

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
            target_folder = "".join(str(file).partition(".dir/")[:2])
            yield str(file.with_suffix("")), [*names, f"{target_folder}flags.make"]


def _modified(file: Path) -> float:
    """Return when a file was last written, or infinity if it is gone."""
    try:
        return file.stat().st_mtime
    except OSError:
        return math.inf
