"""Asks git which files have changed since a revision."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.errors import UsageError
from sycl_e2e.process.commands import ToolResult, run_tool
from sycl_e2e.store import build_file, cost_file, files, records

_OUR_FILES = (cost_file.NAME, build_file.NAME, ".lit_test_times.txt")
# Folders that running tests leaves, in a checkout that does not ignore them.
_LEFT_BY_RUNS = frozenset((files.STATE.name, "Output", "__pycache__", ".pytest_cache"))
_HEADERS = ("*.h", "*.hpp", "*.hh", "*.hxx", "*.inc", "*.def", "*.inl", "*.cl", "*.cuh")


class Changes(NamedTuple):
    """The files of a checkout that differ from a commit, with those that are not committed."""

    top: Path
    commit: str
    paths: list[Path]


def since(revision: str, folder: Path) -> Changes:
    """Return the changes in the checkout that holds the folder, or raise a `UsageError`."""
    found = _git(folder, "rev-parse", "--show-toplevel")
    if not found.ending.succeeded:
        raise UsageError(f"--changed-since: {folder} is not in a git checkout: {found.error_text}")
    top = Path(os.fsdecode(found.output).rstrip("\n")).resolve()
    commit = _git(
        top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
    )
    if not commit.ending.succeeded:
        cure = "fetch it, or check its spelling"
        if _git(top, "rev-parse", "--is-shallow-repository").text.strip() == "true":
            cure = (
                "this is a shallow clone, so run `git fetch --unshallow`, or in GitHub Actions "
                "check out with `fetch-depth: 0`"
            )
        raise UsageError(f"--changed-since: {top} has no revision '{revision}'; {cure}")
    digest = commit.text.strip()
    edited = _paths(
        top, "diff", "--name-only", "--no-renames", "--ignore-submodules=none", "-z", digest
    )
    new = _paths(top, "ls-files", "--others", "--exclude-standard", "-z")
    paths = {*edited, *(path for path in new if not _is_left_by_a_run(path, top))}
    return Changes(top, digest, sorted(path for path in paths if path.name not in _OUR_FILES))


def including_headers(top: Path, names: Iterable[str]) -> set[str]:
    """Return some files' names, and those of the headers that name one, however indirectly."""
    found = set(names)
    new = set(found)
    while new:
        patterns = os.fsencode("\n".join(new))
        words = ["grep", "--untracked", "-lzwF", "-f", "-", "--", *_HEADERS]
        output = _git(top, *words, given=patterns).output
        new = {os.path.basename(os.fsdecode(path)) for path in output.split(b"\0")[:-1]} - found
        found |= new
    return found


def _is_left_by_a_run(path: Path, top: Path) -> bool:
    """Return whether a file that git does not track is a record, or is in a build folder."""
    relative = path.relative_to(top)
    if not _LEFT_BY_RUNS.isdisjoint(relative.parts[:-1]):
        return True
    if any((top / folder / "CMakeCache.txt").exists() for folder in list(relative.parents)[:-1]):
        return True
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open(errors="replace") as file:
                return records.is_record(file.read(200))
    return False


def _paths(top: Path, *words: str) -> list[Path]:
    done = _git(top, *words)
    if not done.ending.succeeded:
        raise UsageError(f"--changed-since: `git {words[0]}` failed: {done.error_text}")
    return [top / os.fsdecode(name) for name in done.output.split(b"\0")[:-1]]


def _git(folder: Path, *words: str, given: bytes = b"") -> ToolResult:
    try:
        return run_tool(["git", "-C", folder, *words], given=given)
    except OSError as error:
        raise UsageError(f"--changed-since needs git: {error.strerror}") from None
