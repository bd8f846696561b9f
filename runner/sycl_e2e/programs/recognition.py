"""Tells from a file's bytes what kind of program it is. To run an unknown program has effects."""

import contextlib
import mmap
import re
from collections.abc import Iterator
from pathlib import Path

# A symbol that a program takes from a shared library, and a text that a static program holds.
_SIGNS = {
    "gtest": (b"_ZN7testing8internal23MakeAndRegisterTestInfo", b"tests written using Google Test"),
    "catch2": (b"_ZN5Catch7AutoReg", b"list all/matching test cases"),
}
_NAMESPACES = (b"N7testing", b"N5Catch")  # of the two frameworks, as a program spells them
_PASSES_ARGUMENTS_ON = re.compile(rb"\$\{?@|sys\.argv\[\d+:\]")


def framework_of(path: Path) -> str | None:
    """Return "gtest" or "catch2" if a file is a program that is written in just one of those."""
    with _content(path) as content:
        if content[:4] != b"\x7fELF":
            return None
        found = [name for name, signs in _SIGNS.items() if _has_any(content, signs)]
    if len(found) == 1:
        return found[0]
    return None


def is_test_program(path: Path) -> bool:
    """Return whether a file is a program with any trace of GoogleTest or Catch2, or of both."""
    with _content(path) as content:
        return content[:4] == b"\x7fELF" and _has_any(content, _NAMESPACES)


def is_forwarding_script(path: Path) -> bool:
    """Return whether a file is a script that passes all its arguments on, as with "$@"."""
    with _content(path) as content:
        return content[:4] != b"\x7fELF" and bool(_PASSES_ARGUMENTS_ON.search(content))


def may_know_flag(path: Path, flag: str) -> bool:
    """Return whether a file is a script, or a program that holds the text of a flag."""
    with _content(path) as content:
        return content[:2] == b"#!" or _has_any(content, (f"{flag}\0".encode(),))


def _has_any(content: bytes | mmap.mmap, texts: tuple[bytes, ...]) -> bool:
    return any(content.find(text) >= 0 for text in texts)


@contextlib.contextmanager
def _content(path: Path) -> Iterator[bytes | mmap.mmap]:
    """Yield the bytes of a file, or no bytes if it is empty, unreadable or not a plain file."""
    with contextlib.ExitStack() as stack:
        content: bytes | mmap.mmap = b""
        with contextlib.suppress(OSError, ValueError):
            if path.is_file():
                file = stack.enter_context(path.open("rb"))
                content = stack.enter_context(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))
        yield content
