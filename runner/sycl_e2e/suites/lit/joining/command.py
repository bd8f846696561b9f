"""Reads a test's RUN lines: the build that a unit could replace, and the lines that would stay."""

import itertools
import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.model.joins import NotJoinableError
from sycl_e2e.suites.lit import phases

# Without this flag, the kernels of all members would be in one image, and be compiled together.
_OWN_IMAGES = "-fsycl-device-code-split=per_kernel"
_SOURCE = "%s"
# Flags that keep a test alone, by the reason.
_TELLING_FLAGS = {
    "it is about the compiler's driver": (
        r"-[cSEHvx]|-M.*|-x.+|-###|@.*|--?save-temps.*|-fsyntax-only|-fsycl-device-only"
        r"|-fsycl-host-compiler.*|--coverage|-fprofile.*|-ftest-coverage|.*[*?].*"
        r"|-fsycl-targets=.*spir64_(gen|x86_64|fpga).*|-fintelfpga"
    ),
    "it is about linking": (
        r"-shared|-static|-Wl,(?!-rpath).*|-Xlinker|-f(no-)?sycl-.*(link|lib|rdc).*|-flto.*"
        r"|[^-].*\.(o|a|so|dll|c|cc|cpp|cxx|spv|bc)"
    ),
    "it is about device images": r"-f(no-)?sycl-.*(split|image|instrument).*|--offload-compress",
    "it is about diagnostics": r"-w|-verify.*|-R.*|-W(?!no-|error$|all$|extra$|l,).*",
}
_EXPECTS_A_FAILURE = re.compile(r"(^|[\s/:{])(not|!|crashes\.py)\s|\|\||\$\?")
_SHOWS_IMAGES = re.compile(r"\bSYCL_(DUMP_IMAGES|USE_KERNEL_SPV|CACHE_\w+)=")
_LINKED_LIBRARY = re.compile(r"-l.*")
_RELATIVE_FOLDER = re.compile(r"(?:^| )-(?:I|L|isystem|iquote|include) ?[^/ ]")
_OPERATORS = re.compile(r"&&|[|;]")


class BuildCommand(NamedTuple):
    """A compiler's command, without its source and its output."""

    words: tuple[str, ...]
    folder: str  # where the command must run, or "" if that does not matter

    def own_folders(self, of_the_test: Sequence[Path]) -> list[Path]:
        """Return the first -I folders, for as long as they are among the test's own folders."""
        own = {folder.resolve() for folder in of_the_test}
        folders = (Path(self.folder, name) for name in _values_of("-I", self.words))
        return list(itertools.takewhile(lambda folder: folder.resolve() in own, folders))

    def for_files(self, source: str, output: str) -> list[str]:
        """Return the words that build a program from a source."""
        words = list(self.words)
        words[words.index(_SOURCE)] = source
        return [*words, "-o", output]


class DividedScript(NamedTuple):
    """A script whose first command builds the test's source into a program."""

    command: BuildCommand
    program: str
    rest: list[str]


def divide(lines: list[str], source: str, base: str, folder: str) -> DividedScript:
    """Divide a script that runs in `folder`. Raise `NotJoinableError` if no unit could build it."""
    first = phases.first_build(lines, base)
    if not first or first.words.count(source) != 1 or first.words.count("-o") != 1:
        raise NotJoinableError("its first RUN line is not a plain build of the test")
    words = list(first.words)
    del words[words.index("-o") : words.index("-o") + 2]
    words[words.index(source)] = _SOURCE
    words = [word for word in words if word != _OWN_IMAGES]
    for reason, pattern in _TELLING_FLAGS.items():
        for word in words[1:]:
            if re.fullmatch(pattern, word):
                raise NotJoinableError(reason, os.path.basename(word))
    if "-Werror" in words and not {"-Wall", "-Wextra"}.isdisjoint(words):
        # What is unused in one member may be used by another.
        raise NotJoinableError("it is about diagnostics", "-Werror with -Wall")
    if archive := _static_library(words, folder):  # one member would pull in code for all
        raise NotJoinableError("it is about linking", archive)
    if not any(map(_LINKED_LIBRARY.fullmatch, words[: words.index(_SOURCE)])):
        words.remove(_SOURCE)  # its place does not matter, so let more commands be equal
        words.insert(_first_flag(words), _SOURCE)
    if "-fsycl" in words:
        words.append(_OWN_IMAGES)
    if not _RELATIVE_FOLDER.search(" ".join(words)):
        folder = ""
    return DividedScript(BuildCommand(tuple(words), folder), first.product, first.rest)


def check_lines(lines: list[str]) -> None:
    """Raise `NotJoinableError` if a RUN line expects a failure, or asks about device images."""
    for line in lines:
        if _EXPECTS_A_FAILURE.search(line):  # a fault of the unit could then make the test pass
            raise NotJoinableError("it expects a failure")
        if variable := _SHOWS_IMAGES.search(line):
            raise NotJoinableError("it is about device images", variable[0].rstrip("="))


def check_runs(script: DividedScript, launcher: str) -> None:
    """Raise `NotJoinableError` unless the lines after the build do nothing but run the program.

    `launcher` is a command, such as valgrind, that the suite puts before each program.
    """
    for line in script.rest:
        for words in _commands(line):
            if script.program in words and not _runs_or_replaces(words, script.program, launcher):
                raise NotJoinableError("a RUN line looks into its program", words[0])


def _values_of(flag: str, words: Sequence[str]) -> list[str]:
    """Return the value of each use of a flag, whether it is written as `-Ia` or as `-I a`."""
    return re.findall(rf"\0{flag}\0?([^\0]+)", "\0".join(words))


def _static_library(words: list[str], working_folder: str) -> str | None:
    """Return the name of a library that a command links, if its -L folder has only an archive."""
    for name in _values_of("-l", words):
        for folder in _values_of("-L", words):
            if Path(working_folder, folder, f"lib{name}.so").exists():
                break
            if Path(working_folder, folder, f"lib{name}.a").exists():
                return f"lib{name}.a"
    return None


def _first_flag(words: list[str]) -> int:
    """Return the position that follows the compiler's name, which a wrapper may precede."""
    for position, word in enumerate(words):
        if phases.is_compiler([word]):
            return position + 1
    return 1


def _commands(line: str) -> list[list[str]]:
    """Return the words of each simple command in a line."""
    commands: list[list[str]] = [[]]
    for word in phases.words_of_line(line):
        if _OPERATORS.fullmatch(word):
            commands.append([])
        else:
            commands[-1].append(word)
    return list(filter(None, commands))


def _runs_or_replaces(words: list[str], program: str, launcher: str) -> bool:
    """Return whether a command that names the program only runs it, or replaces it."""
    before = words[: words.index(program)]
    if words[0] in ("true", "echo"):  # older suites switch a line off in this way
        return True
    if before[-1:] == ["-o"]:
        return phases.is_compiler(words)
    allowed = {"env", "-u", *shlex.split(launcher)}
    for previous, word in zip(["", *before], before, strict=False):
        if word not in allowed and previous != "-u" and "=" not in word:
            return False
    return True
