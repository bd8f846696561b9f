"""Asks git which files have changed since a revision."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.errors import UsageError
from sycl_e2e.process.commands import ToolResult, run_tool
from sycl_e2e.store import build_file, cost_file, files, records
from sycl_e2e.store.sources import checkout_of

_USE = r"^\s*(#\s*include|import|from)\b.*\b%s\b"
_OUR_FILES = (cost_file.NAME, build_file.NAME, ".lit_test_times.txt")
# Folders that running tests leaves, in a checkout that does not ignore them.
_LEFT_BY_RUNS = frozenset((files.STATE.name, "Output", "__pycache__", ".pytest_cache"))


class Changes(NamedTuple):
    """The files of a checkout that differ from a commit, with those that are not committed."""

    top: Path
    commit: str
    paths: list[Path]


def since(revision: str, folder: Path) -> Changes:
    """Return the changes in the checkout that holds the folder, or raise a `UsageError`."""
    top = checkout_of(folder)
    if not top:
        raise UsageError(f"--changed-since: {folder} is not in a git checkout that git can read")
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


def with_users(top: Path, changed: Iterable[Path]) -> set[str]:
    """Return the names of some files, and of those that include or import one, however indirectly.

    A Python module also has its name without `.py`.
    """
    found: set[str] = set()
    new = {name for path in changed for name in _names_of(path)}
    while new:
        found |= new
        patterns = "\n".join(_USE % re.sub(r"[^\w-]", ".", name) for name in new)
        words = ["grep", "--untracked", "-lzIE", "-f", "-"]
        output = _git(top, *words, given=os.fsencode(patterns)).output
        users = [Path(os.fsdecode(path)) for path in output.split(b"\0")[:-1]]
        new = {name for path in users for name in _names_of(path)} - found
    return found


def _names_of(path: Path) -> list[str]:
    if path.name == "__init__.py":
        return [path.parent.name]
    if path.suffix == ".py":
        return [path.name, path.stem]
    return [path.name]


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
