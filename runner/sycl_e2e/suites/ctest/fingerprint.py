"""Says what decides a test's result, in a form that does not depend on the machine."""

import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from sycl_e2e.store import sources
from sycl_e2e.suites.ctest import cache
from sycl_e2e.suites.ctest.folder import BuildFolder
from sycl_e2e.suites.ctest.listing import Entry, possible_paths
from sycl_e2e.suites.ctest.properties import EXPRESSIONS

_SCRIPTS = (".sh", ".bash", ".py", ".cmake", ".pl", ".rb", ".lua", ".tcl", ".js")
_DECIDE_THE_VERDICT = (*EXPRESSIONS, "WILL_FAIL", "SKIP_RETURN_CODE", "DISABLED", "TIMEOUT")
_SOURCE = re.compile(
    r"(?i)CMakeLists\.txt|.*\.([ch](c|h|pp|xx|\+\+)?|cuh?|hip|cl|in[cl]?|[it]pp|def|s|f(90)?|cmake)"
)
_OF_A_HOST = ("SITE", "BUILDNAME")
_COMPILER = re.compile(r"set\(CMAKE_\w+_COMPILER_(?:ID|VERSION) .*")
_FOLDER_OF_A_PATH = re.compile(r"""(?<![\w.>])/[^\s=;:,"']*/""")


def fingerprint(
    folder: BuildFolder, entries: Mapping[str, Entry], *, is_built_later: bool
) -> Iterator[Path | str]:
    """Yield the tests' commands and rules, and the project's files that the commands name.

    If some programs are missing, or `is_built_later`, the sources and flags stand for them all.
    """
    is_unbuilt = is_built_later or _lacks_a_program(folder)
    if is_unbuilt:
        yield _sources_and_flags(folder)
    named: dict[tuple[str, str], Entry] = {}  # many discovered cases name one program
    for name, entry in entries.items():
        if is_unbuilt:
            entry = replace(entry, command=folder.written_commands.get(name, entry.command))
        yield _without_folders(folder, _settings(entry))
        start = entry.properties.get("WORKING_DIRECTORY", "")
        for word in possible_paths(entry.command):
            named.setdefault((start, word), entry)
    for (_, word), entry in named.items():
        path = Path(os.path.normpath(folder.working_directory(entry) / word))
        may_be_built = is_unbuilt and path.is_relative_to(folder.top)
        if os.path.isfile(path) and _is_part_of_a_test(folder, path) and not may_be_built:
            yield path


def built_programs(folder: BuildFolder, entries: Iterable[Entry]) -> dict[str, Path]:
    """Return the tests' programs that are here, by name, if `fingerprint` has left them out."""
    if not _lacks_a_program(folder):
        return {}
    paths = {Path(entry.command[0]) for entry in entries if entry.command}
    return {str(p.relative_to(folder.top)): p for p in paths if p.is_relative_to(folder.top)}


@functools.cache
def _lacks_a_program(folder: BuildFolder) -> bool:
    entries = folder.entries.values()
    return any(not (entry.command or entry.defect or entry.is_disabled) for entry in entries)


@functools.cache
def _sources_and_flags(folder: BuildFolder) -> str:
    """Return a digest of a project's sources, commit, options and compilers' versions."""
    options = cache.read(folder.top, "BOOL|STRING|UNINITIALIZED")
    texts = [f"{name}={value}" for name, value in sorted(options.items()) if name not in _OF_A_HOST]
    texts.append(sources.commit(folder.sources, [folder.sources], all_edits=True))
    for file in sorted(folder.top.glob("CMakeFiles/*/CMake*Compiler.cmake")):
        texts += _COMPILER.findall(file.read_text(errors="replace"))
    parts: list[Path | str] = [_without_folders(folder, "\n".join(dict.fromkeys(texts)))]
    for parent, folders, names in os.walk(folder.sources):
        folders[:] = [name for name in sorted(folders) if _holds_sources(Path(parent, name))]
        for name in sorted(filter(_SOURCE.fullmatch, names)):
            parts += [os.path.relpath(Path(parent, name), folder.sources), Path(parent, name)]
    return sources.digest([parts])


def _holds_sources(folder: Path) -> bool:
    is_generated = folder.name == "CMakeFiles" or os.path.exists(folder / cache.NAME)
    return not (is_generated or folder.name.startswith("."))


def _settings(entry: Entry) -> str:
    """Return a test's command, variables and rules as one text, without lists of search paths."""
    words = list(entry.command)
    for assignment in entry.values("ENVIRONMENT") + entry.values("ENVIRONMENT_MODIFICATION"):
        if not assignment.partition("=")[0].endswith("PATH"):
            words.append(assignment)
    words += [f"{name}={entry.properties.get(name)}" for name in _DECIDE_THE_VERDICT]
    return "\n".join(words)


def _without_folders(folder: BuildFolder, text: str) -> str:
    """Remove from a text where the build, the sources and the machine's own tools are."""
    text = text.replace(str(folder.top), "<build>").replace(str(folder.sources), "<sources>")
    return _FOLDER_OF_A_PATH.sub("", text)


def _is_part_of_a_test(folder: BuildFolder, file: Path) -> bool:
    """Return whether a file that a command names is the project's, and is no test's output."""
    if file.is_relative_to(folder.top):
        return file.suffix in _SCRIPTS or os.access(file, os.X_OK)
    return file.is_relative_to(folder.sources)
