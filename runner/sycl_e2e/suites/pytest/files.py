"""Tells from their text which files are worth starting pytest for."""

import ast
import contextlib
import os
import re
from collections.abc import Callable
from pathlib import Path

_INI_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "tox.ini", "setup.cfg")
_SETTINGS = (*_INI_FILES, "pyproject.toml", "conftest.py")
_OTHER_FILES = re.compile(rb"python_files|--doctest|pytest_collect_file")
_OTHER_NAMES = re.compile(rb"python_functions|python_classes|pytest_pycollect_makeitem")
_TEST_LIKE = re.compile(rb"\btest[_A-Z0-9]|\bTest|TestCase|import \*|def test")
_IMPORTED = re.compile(rb"(?m)^(?:from|import) (\w+)")
_NOT_SOURCES = ("__pycache__", "node_modules", "site-packages")


class Scan:
    """The files under a path, sorted between pytest and the other kinds of test."""

    def __init__(self, path: Path, enclosing: Callable[[Path], Path | None]) -> None:
        self._path, self._nested = path, set[Path]()
        self._settings = b"".join(map(_settings, _above(path)))
        # Any file may be a plugin's to collect, but for a program.
        named = path.is_file() and (path.suffix == ".py" or not os.access(path, os.X_OK))
        files = [path] if named else []
        for folder, folders, names in os.walk(path, followlinks=True):
            here = Path(folder)
            self._settings += _settings(here) if set(names) & set(_SETTINGS) else b""
            files += [here / name for name in names if _is_named_like_a_test(name)]
            self._nested |= {here / n for n in folders if enclosing(here / n) == here / n}
            inner = (here / name for name in folders)
            folders[:] = [f.name for f in inner if f not in self._nested and _is_source(f)]
        in_lit_suite = bool(enclosing(path))
        theirs = {file for file in files if self._is_anothers(file, in_lit_suite=in_lit_suite)}
        self.ignored = self._nested | theirs  # what pytest must not touch
        self._found = len(files) > len(theirs)

    def covers(self, path: Path) -> bool:
        return path.is_relative_to(self._path) and self._nested.isdisjoint([path, *path.parents])

    def needs_pytest(self, *, asked: bool) -> bool:
        """Arguments and settings can make tests of files with any name."""
        unusual = asked or bool(_OTHER_FILES.search(self._settings))
        return self._found or (unusual and self._path.is_dir())

    def _is_anothers(self, file: Path, *, in_lit_suite: bool) -> bool:
        text = _read(file)
        if in_lit_suite:
            script = file.suffix != ".py" or b"RUN:" in text
            if script or "Inputs" in file.relative_to(self._path).parts:
                return True
        return mentions_us(file) and not self._has_ordinary_tests(text)

    def _has_ordinary_tests(self, text: bytes) -> bool:
        """A yes may be wrong, which only costs time."""
        if _OTHER_NAMES.search(self._settings):
            return True
        with contextlib.suppress(SyntaxError, ValueError):  # listing its kernels reports that
            return bool(_TEST_LIKE.search(text)) and any(map(_names_one, ast.walk(ast.parse(text))))
        return False


def _names_one(node: ast.AST) -> bool:
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
            calls = (ast.unparse(d.func) for d in node.decorator_list if isinstance(d, ast.Call))
            return name.startswith("test") and not {"test", "sycl_e2e.test"} & set(calls)
        case ast.ClassDef():
            return node.name.startswith("Test") or bool(node.bases)
        case ast.alias():
            name = node.asname or node.name
            return name != "test" and name.startswith(("test", "Test", "*"))
        case ast.Name(id=name, ctx=ast.Store()) | ast.Constant(value=str(name)):
            return name.startswith(("test", "Test"))
    return False


def mentions_us(file: Path) -> bool:
    """By itself, or through a helper beside it."""
    text = _read(file)
    helpers = (_read(file.with_name(f"{name.decode()}.py")) for name in _IMPORTED.findall(text))
    return b"sycl_e2e" in text or any(b"sycl_e2e" in helper for helper in helpers)


def _is_named_like_a_test(name: str) -> bool:
    return name.endswith(".py") and (name.startswith("test_") or name.endswith("_test.py"))


def _is_source(folder: Path) -> bool:
    loop = folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve())
    return not (loop or folder.name.startswith(".") or folder.name in _NOT_SOURCES)


def _above(path: Path) -> list[Path]:
    """An installed suite does not take the settings of the project that holds the environment."""
    names = [folder.name for folder in path.parents]
    return list(path.parents)[: names.index("site-packages") if "site-packages" in names else None]


def _settings(folder: Path) -> bytes:
    return b"".join(_read(folder / name) for name in _SETTINGS)


def _read(file: Path) -> bytes:
    with contextlib.suppress(OSError):
        return file.read_bytes()
    return b""
