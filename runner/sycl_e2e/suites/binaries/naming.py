"""How users name test programs: a path or a glob, which arguments may follow."""

import glob
import os
import shlex
from pathlib import Path
from typing import NamedTuple


class Call(NamedTuple):
    """A file, and the arguments that it is always given."""

    path: Path
    arguments: tuple[str, ...] = ()

    def spelled(self) -> str:
        """Return the text that names this call from the working directory."""
        path = os.path.relpath(self.path)
        if not self.arguments:
            return path
        return shlex.join([path, *self.arguments])


def calls(text: str, folder: Path) -> list[Call]:
    """Return the calls that a text names, from a folder. The list is empty if no file fits.

    A text that fits a file as it stands is not divided into words.
    """
    if paths := _files(text, folder):
        return list(map(Call, paths))
    try:
        pattern, *arguments = shlex.split(text)
    except ValueError:  # a quote is not closed, or there is no word
        return []
    return [Call(path, tuple(arguments)) for path in _files(pattern, folder)]


def _files(pattern: str, folder: Path) -> list[Path]:
    """Return the file that has this very name, or else the executable files that fit the glob."""
    if os.path.isfile(folder / pattern):
        return [folder / pattern]
    paths = [folder / name for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True))]
    return [path for path in paths if path.is_file() and os.access(path, os.X_OK)]
