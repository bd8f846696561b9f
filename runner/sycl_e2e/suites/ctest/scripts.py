"""Writes scripts in CMake's language, for ctest to run."""

import re
from pathlib import Path

TEST_FILE = "CTestTestfile.cmake"
CUSTOM_FILES = ("CTestCustom.cmake", "CTestCustom.ctest")  # ctest reads the first that exists


def quoted(text: str | Path) -> str:
    """Return the text as one argument in CMake's language, with nothing in it expanded."""
    escaped = re.sub(r'([\\"$@])', r"\\\1", str(text))
    return '"' + escaped.replace("\n", r"\n").replace("\r", r"\r") + '"'


def write_script(path: Path, text: str) -> None:
    """Write a script, in which a file's name may have bytes that are not UTF-8."""
    path.write_text(text, encoding="utf-8", errors="surrogateescape")
