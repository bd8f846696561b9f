"""Sorts the files under a path between pytest and the other kinds of test.

pytest is started unless it is sure to find nothing. A file's text is never proof of that: it only
shows which files are worth importing as kernel tests, whose real objects then decide.
"""

import contextlib
import os
import re
from pathlib import Path
from types import ModuleType

from sycl_e2e.errors import UsageError
from sycl_e2e.model.suite import SuiteSetup
from sycl_e2e.suites.pytest import settings

_IMPORTED = re.compile(rb"(?m)^(?:from|import) (\w+)")
_USES_THE_DECORATOR = re.compile(
    rb"(?m)^from sycl_e2e import (\([^)]*|.*)(\btest\b|\*)|\bsycl_e2e\.test\(|^import sycl_e2e as"
)
_NOT_SOURCES = ("__pycache__", "node_modules", "site-packages")


class Scan:
    """What pytest has to do under one path."""

    def __init__(self, path: Path, setup: SuiteSetup, *, has_arguments: bool) -> None:
        self._path = path
        self._setup = setup
        self._nested: set[Path] = set()  # the suites below that own all their files
        self._may_find_more = has_arguments or settings.environment_may_add_tests()
        self._may_find_more |= any(map(settings.folder_may_add_tests, _folders_above(path)))
        files = self._find_files()
        in_lit_suite = bool(setup.enclosing(path))
        others = {file for file in files if in_lit_suite and self._belongs_to_lit(file)}
        if not self._may_find_more:
            others |= {file for file in files if file not in others and self._only_kernels(file)}
        self.ignored = self._nested | others  # what pytest must not touch
        self.needs_pytest = len(files) > len(others) or (self._may_find_more and path.is_dir())

    def covers(self, path: Path) -> bool:
        return path.is_relative_to(self._path) and self._nested.isdisjoint([path, *path.parents])

    def _find_files(self) -> list[Path]:
        """Return the files that pytest looks at by default. Note settings and nested suites."""
        path = self._path
        if path.is_file():
            is_program = path.suffix != ".py" and os.access(path, os.X_OK)
            return [] if is_program else [path]  # any other file may be a plugin's to collect
        files = []
        for folder, subfolders, names in os.walk(path, followlinks=True):
            here = Path(folder)
            if not settings.FILE_NAMES.isdisjoint(names):
                self._may_find_more |= settings.folder_may_add_tests(here)
            files += [here / name for name in sorted(names) if is_named_like_a_test(name)]
            inner = [here / name for name in sorted(subfolders)]
            self._nested.update(child for child in inner if self._setup.enclosing(child) == child)
            inner = [child for child in inner if child not in self._nested]
            subfolders[:] = [child.name for child in inner if _may_hold_sources(child)]
        return files

    def _belongs_to_lit(self, file: Path) -> bool:
        if file.suffix != ".py" or "Inputs" in file.relative_to(self._path).parts:
            return True
        return b"RUN:" in _read(file)

    def _only_kernels(self, file: Path) -> bool:
        """Return whether a file is for kernel tests, and has nothing that pytest would collect."""
        if file.suffix != ".py" or not any(map(_USES_THE_DECORATOR.search, _with_helpers(file))):
            return False
        try:
            module = self._setup.module_of(file)
        except UsageError:
            return True  # listing its kernel tests will report the error
        return module is not None and not _has_ordinary_tests(module)


def is_kernel_test(name: str, value: object) -> bool:
    """Return whether a module's member comes from the `test` decorator, or is its list of tests."""
    return name == "__sycl_e2e_tests__" or type(value).__module__.endswith("kernels.definition")


def is_named_like_a_test(name: str) -> bool:
    if name.endswith(".txt"):  # pytest runs the doctests in such files by default
        return name.startswith("test")
    return name.endswith("_test.py") or (name.startswith("test_") and name.endswith(".py"))


def mentions_us(file: Path) -> bool:
    """Return whether a file, or a helper that it imports from its folder, names this package."""
    return any(b"sycl_e2e" in text for text in _with_helpers(file))


def _has_ordinary_tests(module: ModuleType) -> bool:
    """Return whether pytest, with its default settings, may collect anything from a module."""
    for name, value in vars(module).items():
        if name == "pytest_plugins":
            return True
        if not callable(value) or is_kernel_test(name, value):
            continue
        declared = getattr(value, "__test__", None)
        if declared is False:
            continue
        if declared is True or name.startswith(("test", "Test")):
            return True
        if isinstance(value, type) and any(base.__name__ == "TestCase" for base in value.__mro__):
            return True
    return False


def _with_helpers(file: Path) -> list[bytes]:
    """Return the text of a file, and of each module that it imports from its own folder."""
    text = _read(file)
    helpers = [file.with_name(f"{name.decode()}.py") for name in _IMPORTED.findall(text)]
    return [text, *map(_read, helpers)]


def _may_hold_sources(folder: Path) -> bool:
    is_loop = folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve())
    return not (is_loop or folder.name.startswith(".") or folder.name in _NOT_SOURCES)


def _folders_above(path: Path) -> list[Path]:
    """Return the folders above a path whose pytest settings apply to it, the nearest first.

    Stop below `site-packages`, so that an installed suite gets no settings from a project.
    """
    folders = []
    for folder in path.parents:
        if folder.name == "site-packages":
            break
        folders.append(folder)
    return folders


def _read(file: Path) -> bytes:
    with contextlib.suppress(OSError):
        return file.read_bytes()
    return b""
