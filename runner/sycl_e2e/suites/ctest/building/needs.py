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
from sycl_e2e.suites.ctest.listing import Entry, possible_paths

_BUILD_TOOLS = re.compile(r"--build|--build-and-test|--install|(.*/)?(ninja|g?make)")
_RUNS_NOTHING = re.compile(r"(\S*/)?(cmake -E )?(true|false|echo|sleep)( .*)?")
_NAMING_PROPERTIES = ("ENVIRONMENT", "ENVIRONMENT_MODIFICATION", "REQUIRED_FILES")
_VERSION = re.compile(r"[.-]\d+(\.\d+)*$")  # as in libplug.so.1.2


class Need(NamedTuple):
    """The CMake targets and the source files that some tests need."""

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
            for file in (*target.artifacts, *target.generated):
                self._by_file_name[file.name].append((os.path.realpath(file.parent), target.name))

    def of(self, entries: Iterable[Entry]) -> Need:
        """Return what these tests use together."""
        words: set[tuple[Path, str]] = set()  # many discovered cases name one program
        is_open = False
        for entry in entries:
            if entry.is_disabled:
                continue
            start = self._folder.working_directory(entry)
            texts = [text for name in _NAMING_PROPERTIES for text in entry.values(name)]
            words.update((start, word) for word in possible_paths([*entry.command, *texts]))
            is_open |= self._is_open(entry, start)
        targets: set[str] = set()
        files = set()
        for start, word in words:
            targets.update(self.targets_named(word, start))
            path = Path(os.path.realpath(start / word))
            if os.path.isfile(path) and self._model.is_source(path):
                files.add(path)
            elif os.path.isdir(path) and self._model.is_source(path) and os.sep in word:
                is_open |= self._model.sources.is_relative_to(path)
                files.update(self._files_below(path))
        return Need(frozenset(targets), frozenset(files), is_open)

    def targets_named(self, word: str, start: Path) -> list[str]:
        """Return the targets that make the file which a word names, from the folder `start`."""
        name = os.path.basename(word)
        candidates = self._by_file_name.get(name) or self._by_file_name.get(_VERSION.sub("", name))
        if not candidates:
            return []
        folder = os.path.realpath((start / word).parent)
        exact = [target for its_folder, target in candidates if its_folder == folder]
        if exact or os.sep in word:
            return exact
        return [target for _, target in candidates]  # the test may set a PATH to one of them

    def _is_open(self, entry: Entry, start: Path) -> bool:
        """Return whether a test may use built files that it does not name."""
        for file in entry.values("REQUIRED_FILES"):
            is_built = Path(os.path.realpath(start / file)).is_relative_to(self._model.top)
            if is_built and not self.targets_named(file, start):
                return True
        if not entry.command or self.targets_named(entry.command[0], start):
            return False
        if _RUNS_NOTHING.fullmatch(" ".join(entry.command)):
            return False
        # Some other tool runs. It is taken for a launcher if it is given only targets.
        words = possible_paths(entry.command)
        others = [word for word in words if not self.targets_named(word, start)]
        if len(others) == len(words):
            return True
        for word in others:
            path = Path(os.path.realpath(start / word))
            is_own = self._model.is_source(path) and os.path.exists(path)
            if _BUILD_TOOLS.fullmatch(word) or path == self._model.top:
                return True
            if is_own and not recognition.is_forwarding_script(path):
                return True
        return False

    def _files_below(self, folder: Path) -> list[Path]:
        if self._model.sources.is_relative_to(folder):
            return []
        return [path for path in folder.rglob("*") if path.is_file()]
