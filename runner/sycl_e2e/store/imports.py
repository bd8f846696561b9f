"""Finds the project's modules that a test imports."""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_IMPORT = re.compile(r"\bimport[ \t]+(\([^)]*|[^\n#;]*)")
_FROM = re.compile(r"\bfrom[ \t]+(\.*)([\w.]*)[ \t]+$")


class Imports:
    """Follows import statements, including those inside functions, through some folders."""

    def __init__(self, folders: Iterable[str]) -> None:
        self._folders = list(map(Path, folders))
        self._direct = functools.cache(self._find_direct)
        self._module_file = functools.cache(_module_file)

    def closure(self, files: Iterable[Path]) -> list[Path]:
        """Return the files, with every module of the project that they may import, sorted."""
        found = set(files)
        waiting = list(found)
        while waiting:
            new = self._direct(waiting.pop()) - found
            found |= new
            waiting += new
        return sorted(found)

    def _find_direct(self, file: Path) -> set[Path]:
        found = set()
        for level, name in _imported_names(file):
            folders = [file.parent, *self._folders]
            if level:
                folders = list(file.parents)[level - 1 : level]
            parts = name.split(".")
            for folder in folders:
                for length in range(1, len(parts) + 1):  # each package on the way is imported too
                    found.add(self._module_file(folder, *parts[:length]))
        return {module for module in found if module}


def _imported_names(file: Path) -> Iterator[tuple[int, str]]:
    """Yield each dotted name that a file may import, after the number of its leading dots."""
    text = ""
    with contextlib.suppress(OSError):
        text = file.read_text(errors="replace")
    for statement in _IMPORT.finditer(text):
        names = re.findall(r"\w[\w.]*", statement[1])
        line_start = text.rfind("\n", 0, statement.start()) + 1
        source = _FROM.search(text[line_start : statement.start()])
        if not source:
            yield from ((0, name) for name in names)
            continue
        dots, module = source.groups()
        for name in ["__init__", *names]:
            yield len(dots), f"{module}.{name}".lstrip(".")


def _module_file(folder: Path, *parts: str) -> Path | None:
    stem = folder.joinpath(*parts)
    for file in (Path(f"{stem}.py"), stem / "__init__.py"):
        with contextlib.suppress(OSError):  # a word in a text can be too long for a file's name
            if file.is_file():
                return file
    return None
