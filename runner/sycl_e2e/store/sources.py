"""Says which version of some tests is on this machine."""

import contextlib
import functools
import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from sycl_e2e.process.commands import run_tool

_INCLUDE = re.compile(rb'(?m)^[ \t]*#[ \t]*include[ \t]*(["<])([^">\0\n]+)')


def with_headers(source: Path, folders: Sequence[Path] = ()) -> list[Path]:
    """Return a source file, with every header that it may include from beside it or `folders`."""
    found = [source]
    for file in found:  # the list grows as headers are found
        with contextlib.suppress(OSError):
            for bracket, name in _INCLUDE.findall(file.read_bytes()):
                searched = [file.parent, *folders] if bracket == b'"' else folders
                for folder in searched:
                    header = Path(os.path.realpath(folder / os.fsdecode(name)))
                    if header not in found:
                        found.append(header)
    return found


def digest(tests: Iterable[Iterable[Path | str]]) -> str:
    """Return one digest of the tests' texts and files. A file's content counts, not its path."""

    @functools.cache
    def content(path: Path) -> bytes:
        with contextlib.suppress(OSError), path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
        return b""

    whole = hashlib.sha256()
    for parts in tests:
        whole.update(repr([content(p) if isinstance(p, Path) else p for p in parts]).encode())
    return whole.hexdigest()[:16]


def commit(folder: Path, paths: Sequence[Path], *, all_edits: bool = False) -> str:
    """Return the git commit, with a digest of any edits under the paths, or "" outside git."""
    git = functools.partial(_git, folder)
    inside: list[str | Path] = [path.absolute() for path in paths[:100]]  # a command has limits
    if not git("ls-files", "--", *inside):
        return ""
    if all_edits:
        inside = [":/"]
    if edits := git("diff-index", "--patch", "--full-index", "HEAD", "--", *inside):
        return f"{head(folder)} with edits {hashlib.sha256(edits).hexdigest()[:8]}"
    return head(folder)


def head(folder: Path) -> str:
    """Return the git commit that is checked out at a folder, or "" outside git."""
    return _git(folder, "rev-parse", "--verify", "--quiet", "HEAD").decode()[:12]


def checkout_of(folder: Path) -> Path | None:
    """Return the top of the git checkout that holds a folder, or None if there is none."""
    top = os.fsdecode(_git(folder, "rev-parse", "--show-toplevel")).rstrip("\n")
    return Path(top).resolve() if top else None


def is_ignored(path: Path) -> bool:
    return bool(_git(path.parent, "check-ignore", "--", path))


def _git(folder: Path, *words: str | Path) -> bytes:
    with contextlib.suppress(OSError):
        return run_tool(["git", "-C", folder, *words]).output
    return b""
