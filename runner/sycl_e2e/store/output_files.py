"""Prepares the files that a command is to write, and refuses to lose any other file to that."""

import functools
import os
import re
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.store import files


class FileKind(StrEnum):
    """A kind of file that a command reads or writes."""

    RECORD = "a record"
    LIT_JSON = "a file of lit's JSON"
    JUNIT = "a JUnit report"
    TRACE = "a timeline"
    CTS_RESULTS = "a file of OpenCL-CTS's results"
    PAGE = "a report's page"
    MARKDOWN = "a report in Markdown"
    BASELINE = "a baseline"
    CONFIG = "a config or a file of costs"
    EVIDENCE = "evidence"
    CPP = "a C++ source"
    TEST = "a test or a program"


Output = tuple[Path | None, FileKind]  # None if the file is not wanted

_HEAD_BYTES = 400
_BY_CONTENT = {
    FileKind.RECORD: rb'\{.*"format":\s*"sycl-e2e record"',
    FileKind.LIT_JSON: rb'\{\s*"(elapsed|__version__)":',
    FileKind.JUNIT: rb"(<\?xml.*?>)?\s*<testsuites",
    FileKind.TRACE: rb'\{\s*"traceEvents"',
    FileKind.PAGE: rb"<!doctype html>.*<title>sycl-e2e",
    FileKind.MARKDOWN: rb"## sycl-e2e: ",
    FileKind.BASELINE: rb"(#.*\n)*# sycl-e2e baseline",
    FileKind.TEST: rb"\x7fELF|#!",
}
_BY_NAME = {
    FileKind.CONFIG: r"shard_(config\.yaml|costs\.json|builds\.json)",
    FileKind.EVIDENCE: r".*\.npz",
    FileKind.CPP: r".*\.(cpp|cc|cxx)",
    FileKind.TEST: r".*\.(py|c|cl|cu|h|hpp|test|cmake)|CMakeLists\.txt",
}


def refuse_to_lose(outputs: Iterable[Output], inputs: Iterable[Path | None] = ()) -> None:
    """Raise a UsageError if an output would replace an input, or a file of another kind."""
    read = _real_paths(inputs)
    files.for_each(functools.partial(_check, path, kind, read) for path, kind in outputs if path)


def reserve(outputs: Iterable[Output], inputs: Iterable[Path | None] = ()) -> None:
    """Delete what an earlier run left at some output paths, and check that each can be written.

    Raise a UsageError, and leave the file, where `refuse_to_lose` would do so.
    """
    read = _real_paths(inputs)
    targets = set()

    def clear(path: Path, kind: FileKind) -> None:
        _check(path, kind, read)
        if files.is_stream(path):
            return
        target = Path(os.path.realpath(path))
        if target in targets:
            raise UsageError(f"{path} is named for two outputs; give each its own file")
        targets.add(target)
        files.check_writable(path)
        try:
            target.unlink(missing_ok=True)
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None

    files.for_each(functools.partial(clear, path, kind) for path, kind in outputs if path)


def _real_paths(paths: Iterable[Path | None]) -> set[str]:
    return {os.path.realpath(path) for path in paths if path}


def _check(path: Path, wanted: FileKind, read: set[str]) -> None:
    if os.path.isdir(path):
        raise UsageError(f"{path} is a folder; name a file to write")
    if files.is_stream(path):
        return
    if os.path.realpath(path) in read:
        raise UsageError(f"{path} is an input of this command; write to another file")
    found = _kind_of(Path(os.path.realpath(path)))
    if found and found is not wanted:
        raise UsageError(
            f"{path} is {found}, and would be replaced by {wanted}; name another file, or "
            "delete that one first"
        )


def _kind_of(path: Path) -> FileKind | None:
    """Return the kind of an existing file, or None if there is no file or its kind is unknown."""
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).removeprefix(b"\xef\xbb\xbf").lstrip()
    except OSError:
        return None
    for kind, start in _BY_CONTENT.items():
        if re.match(start, head, re.DOTALL if kind is not FileKind.BASELINE else 0):
            return kind
    for kind, name in _BY_NAME.items():
        if head and re.fullmatch(name, path.name):
            return kind
    return None
