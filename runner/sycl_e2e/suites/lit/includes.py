"""Finds the files that a test's RUN lines give to the compiler, besides the test itself."""

import glob
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_DIRECTIVE = re.compile(r"(?:RUN|RUN-IF|REDEFINE|DEFINE):.*|\bEND\.")
_CONTINUATION = re.compile(r"\\\n[A-Z-]+:")
_DEFINITION = re.compile(r"(?m)^(?:RE)?DEFINE:\s*(%\{[^}]+\})\s*=\s*(.*)")
_DEEPEST_DEFINITION = 4  # of substitutions that use other substitutions
_PATH = r"""("[^"\n]+"|'[^'\n]+'|[^\s"']+)"""
_FOLDER_FLAG = re.compile(rf"(?<![\w/-])(?:-I|-iquote|-isystem|-idirafter)[ \t]*{_PATH}")
_FORCED_HEADER = re.compile(rf"(?<![\w/-])--?(?:include|imacros)[ \t=]+{_PATH}")
_OTHER_SOURCE = re.compile(r"""%/?[Sp]/[^\s"']+\.(?:c|cc|cpp|cxx|h|hpp)\b""")
_SOURCE_FOLDER = re.compile(r"%/?[Sp](?![A-Za-z_])|%\{/?[Sp]:real\}")
_BELOW_SOURCE_FOLDER = re.compile(r"""%/?[Sp]/([^\s"';|&<>()]+)""")
_INCLUDE = re.compile(rb'(?m)^[ \t]*#[ \t]*include[ \t]*(["<])([^">\0\n]+)')


def directives(source: str) -> list[str]:
    """Return the RUN, DEFINE and END lines of a test, each with single spaces."""
    return [" ".join(line.split()) for line in _DIRECTIVE.findall(source)]


@dataclass(frozen=True)
class HeaderSearch:
    """Where the compiler looks for the headers of one test."""

    folders: tuple[Path, ...] = ()
    # Those of the folders that belong to the suite. In any other, `<a.h>` is a library under test.
    own_folders: tuple[Path, ...] = ()
    other_sources: tuple[Path, ...] = ()  # forced headers, and files that are compiled too

    def find(self, includer: Path, name: str, *, quoted: bool) -> list[Path]:
        """Return each file that an #include may mean, as RUN lines can differ in their folders."""
        if not quoted:
            return _existing(folder / name for folder in self.own_folders)
        beside = _existing([includer.parent / name])
        return beside or _existing(folder / name for folder in self.folders)

    def included_by(self, file: Path) -> list[list[Path]]:
        """Return, for each #include in a file, the list of the headers that it may mean."""
        return [
            self.find(file, os.fsdecode(name), quoted=bracket == b'"')
            for bracket, name in _INCLUDE.findall(file.read_bytes())
        ]

    def with_headers(self, files: Iterable[Path]) -> list[Path]:
        """Return the files, and after them the headers that they include, however indirectly."""
        found = list(files)
        for file in found:  # the list grows as headers are found
            for headers in self.included_by(file):
                found += [header for header in headers if header not in found]
        return found


def header_search(test: Path, lines: list[str], working_folder: Path) -> HeaderSearch:
    """Return a `HeaderSearch` over the include folders that a test's RUN and DEFINE `lines` name.

    Those commands run in `working_folder`.
    """
    commands = _with_definitions(_CONTINUATION.sub("", "\n".join(lines)))

    def paths(word: str) -> list[Path]:
        """Return the paths that a word of a RUN line may mean.

        A relative path may start at the working folder, or at the test's folder after a `cd %S`.
        """
        word = _SOURCE_FOLDER.sub(lambda _: os.path.abspath(test.parent), word.strip("\"'"))
        return [working_folder / word, test.parent / word]

    folders: list[Path] = []
    own_folders: list[Path] = []
    for word in _FOLDER_FLAG.findall(commands):
        folders += paths(word)
        if not os.path.isabs(word.strip("\"'")):
            own_folders += paths(word)
    others: list[Path] = []
    for word in _FORCED_HEADER.findall(commands) + _OTHER_SOURCE.findall(commands):
        others += paths(word)
        others += [folder / word for folder in folders]
    return HeaderSearch(tuple(folders), tuple(own_folders), tuple(_existing(others)))


def files_of(test: Path) -> list[Path]:
    """Return a test's file, and after it all the suite's files that the test compiles."""
    if not (test.is_file() and os.access(test, os.R_OK)):
        return [test]
    search = header_search(test, directives(test.read_text(errors="replace")), test.parent)
    return search.with_headers([test, *search.other_sources])


def named_files(test: Path) -> list[Path]:
    """Return the files that a test's RUN lines name from its folder, also by a folder or a glob."""
    if not os.access(test, os.R_OK):
        return []
    commands = _with_definitions("\n".join(directives(test.read_text(errors="replace"))))
    found = []
    for pattern in _BELOW_SOURCE_FOLDER.findall(_FOLDER_FLAG.sub("", commands)):
        for name in glob.glob(pattern, root_dir=test.parent):
            found += [test.parent / name, *(test.parent / name).rglob("*")]
    return _existing(found)


def _with_definitions(commands: str) -> str:
    """Return the commands, followed by copies in which the test's own DEFINEs are substituted."""
    definitions = _DEFINITION.findall(commands)
    versions = [commands]
    for ordered in (definitions, definitions[::-1]):  # with the first values, and with the last
        expanded = commands
        for _ in range(_DEEPEST_DEFINITION):
            for name, value in ordered:
                expanded = expanded.replace(name, value.replace(name, ""))
        versions.append(expanded)
    return "\n".join(dict.fromkeys(versions))


def _existing(paths: Iterable[Path]) -> list[Path]:
    """Return the real path of each that is a file, once."""
    real_paths = (Path(os.path.realpath(path)) for path in paths if os.path.isfile(path))
    return list(dict.fromkeys(real_paths))
