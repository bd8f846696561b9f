"""Finds the targets that a CTest test needs, from the files that it names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.programs import recognition
from sycl_e2e.suites.ctest.building.codemodel import Codemodel
from sycl_e2e.suites.ctest.folder import BuildFolder
from sycl_e2e.suites.ctest.listing import Entry

_BETWEEN_PATHS = re.compile(r"""[\s=;:,"'|&<>()]+""")
_SCRIPTS = (".sh", ".bash", ".py", ".cmake", ".pl", ".rb", ".lua", ".tcl", ".js")
_BUILD_TOOLS = re.compile(r"--build|--build-and-test|--install|(.*/)?(ninja|g?make)")
_NAMING_PROPERTIES = ("ENVIRONMENT", "ENVIRONMENT_MODIFICATION", "REQUIRED_FILES")


class Need(NamedTuple):
    """What some tests use."""

    targets: frozenset[str]  # those that they name
    files: frozenset[Path]  # the sources' files that they name
    is_open: bool  # they may use any program of the default build, as a script may


class Needs:
    """Tells what the tests of one build folder need."""

    def __init__(self, model: Codemodel, folder: BuildFolder) -> None:
        self._model = model
        self._folder = folder
        self._by_file_name = defaultdict(list)
        for target in model.targets.values():
            for artifact in target.artifacts:
                self._by_file_name[artifact.name].append((artifact, target.name))

    def of(self, entries: Iterable[Entry]) -> Need:
        """Return what these tests use together."""
        words: set[tuple[Path, str]] = set()  # many discovered cases name one program
        is_open = False
        for entry in entries:
            if entry.is_disabled:
                continue
            start = self._folder.working_directory(entry)
            texts = [text for name in _NAMING_PROPERTIES for text in entry.values(name)]
            for text in (*entry.command, *texts):
                words.update((start, word) for word in (text, *_BETWEEN_PATHS.split(text)) if word)
            is_open |= self._is_open(entry, start)
        targets: set[str] = set()
        files = set()
        for start, word in words:
            targets.update(self.targets_named(word, start))
            path = Path(os.path.realpath(start / word))
            if os.path.isfile(path) and self._is_source(path):
                files.add(path)
            elif os.path.isdir(path) and self._is_source(path) and os.sep in word:
                is_open |= path == self._model.sources
                files.update(self._files_below(path))
        return Need(frozenset(targets), frozenset(files), is_open)

    def targets_named(self, word: str, start: Path) -> list[str]:
        """Return the targets whose program or library a word names, from the folder `start`."""
        candidates = self._by_file_name.get(os.path.basename(word), [])
        if not candidates:
            return []
        path = os.path.realpath(start / word)
        exact = [name for artifact, name in candidates if os.path.realpath(artifact) == path]
        # A bare name may be looked up on a PATH that the test sets.
        if exact or os.path.isabs(word):
            return exact
        return [name for _, name in candidates]

    def _is_open(self, entry: Entry, start: Path) -> bool:
        """Return whether a test runs a project's script, or gives a tool one of its folders."""
        for position, word in enumerate(entry.command):
            if self.targets_named(word, start):
                if position == 0:  # its arguments are the program's own business
                    return False
                continue
            path = Path(os.path.realpath(start / word))
            is_ours = any(map(path.is_relative_to, (self._model.sources, self._model.top)))
            is_script = path.suffix in _SCRIPTS or (position == 0 and os.path.isfile(path))
            if is_ours and is_script and not recognition.is_forwarding_script(path):
                return True
            if _BUILD_TOOLS.fullmatch(word) or (is_ours and word and os.path.isdir(path)):
                return True
        return False

    def _is_source(self, path: Path) -> bool:
        model = self._model
        is_built = path.is_relative_to(model.top) and model.top != model.sources
        return path.is_relative_to(model.sources) and not is_built

    def _files_below(self, folder: Path) -> list[Path]:
        if folder == self._model.sources:
            return []
        return [path for path in folder.rglob("*") if path.is_file()]
