"""Finds pytest's settings without starting pytest, to tell whether it is worth starting."""

import contextlib
import os
import re
from pathlib import Path
from typing import Any

_OWN_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")
FILE_NAMES = frozenset((*_OWN_FILES, "pyproject.toml", "tox.ini", "setup.cfg", "conftest.py"))
# None of these can make pytest collect anything that it would not collect by default.
_HARMLESS_KEYS = frozenset(
    ("testpaths", "markers", "pythonpath", "norecursedirs", "filterwarnings", "minversion")
)
_HARMLESS_OPTIONS = re.compile(r"(\s*(-p\s*no:\S+|-[qvs]+|-r\w+|--strict-\w+|--tb=\w+)(?!\S))*\s*")


def is_project(folder: Path) -> bool:
    """Return whether a folder has a conftest or a config for pytest."""
    if any((folder / name).is_file() for name in ("conftest.py", *_OWN_FILES)):
        return True
    return any(_section(folder / name) is not None for name in FILE_NAMES)


def folder_may_add_tests(folder: Path) -> bool:
    """Return whether a folder's settings may make pytest collect more than it does by default."""
    if (folder / "conftest.py").is_file():
        return True
    for name in FILE_NAMES:
        section = _section(folder / name) or {}
        if section.keys() - _HARMLESS_KEYS - {"addopts"}:
            return True
        options = section.get("addopts", "")
        if isinstance(options, list):
            options = " ".join(map(str, options))
        if not _HARMLESS_OPTIONS.fullmatch(str(options)):
            return True
    return False


def environment_may_add_tests() -> bool:
    if os.environ.get("PYTEST_PLUGINS"):
        return True
    return not _HARMLESS_OPTIONS.fullmatch(os.environ.get("PYTEST_ADDOPTS", ""))


def _section(file: Path) -> dict[str, Any] | None:
    """Return pytest's keys in a config file, or None if the file is not for pytest."""
    text = ""
    with contextlib.suppress(OSError):
        text = file.read_text(errors="replace")
    if "pytest" not in text or file.suffix == ".py":
        return None
    if file.suffix == ".toml":
        return _toml_section(text)
    return _ini_section(text)


def _toml_section(text: str) -> dict[str, Any] | None:
    import tomllib

    try:
        tables = tomllib.loads(text)
        section = tables.get("tool", tables).get("pytest")
        if section is None:
            return None
        return dict(section.get("ini_options", section))
    except (ValueError, AttributeError, TypeError):
        return {"unreadable": True}  # pytest will say what is wrong


def _ini_section(text: str) -> dict[str, Any] | None:
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error:
        return {"unreadable": True}
    for name in ("pytest", "tool:pytest"):
        if parser.has_section(name):
            return dict(parser[name])
    return None
