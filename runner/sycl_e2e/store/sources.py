"""Says which version of some tests is on this machine."""

import contextlib
import functools
import hashlib
import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from sycl_e2e.model.config import Config

_INCLUDE = re.compile(rb'(?m)^[ \t]*#[ \t]*include[ \t]*(["<])([^">\0\n]+)')


def with_headers(source: Path, folders: Sequence[Path] = ()) -> list[Path]:
    """The file, and those that it includes from beside itself or `folders`, however indirectly."""
    found = [source]
    for file in found:
        with contextlib.suppress(OSError):
            headers = dict.fromkeys(
                Path(os.path.realpath(folder / os.fsdecode(name)))  # resolve() minds a loop
                for bracket, name in _INCLUDE.findall(file.read_bytes())
                for folder in [file.parent] * (bracket == b'"') + list(folders)
            )
            found += [header for header in headers if header not in found]
    return found


def digest(tests: Iterable[Iterable[Path | str]]) -> str:
    """Of the files' content alone, so that it is the same in any folder."""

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
    """The commit, with a mark for any edits under the paths. Empty if git does not track them."""
    git = functools.partial(_git, folder)
    inside = [path.absolute() for path in paths[:100]]  # a command line has its limits
    if not git("ls-files", "--", *inside):
        return ""
    head = git("rev-parse", "--verify", "--quiet", "HEAD").decode()[:12]
    edits = git(
        "diff-index", "--patch", "--full-index", "HEAD", "--", *[":/"] if all_edits else inside
    )
    return f"{head} with edits {hashlib.sha256(edits).hexdigest()[:8]}" if edits else head


def is_ignored(path: Path) -> bool:
    return bool(_git(path.parent, "check-ignore", "--", path))


def _git(folder: Path, *words: str | Path) -> bytes:
    with contextlib.suppress(OSError):
        return subprocess.run(["git", "-C", folder, *words], capture_output=True).stdout
    return b""


def include_folders(root: Path, config: Config) -> list[Path]:
    return [root / os.path.expanduser(os.path.expandvars(folder)) for folder in config.include]
