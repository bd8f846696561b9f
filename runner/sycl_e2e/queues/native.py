"""Calls the functions of native.cpp."""

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path

SOURCE = Path(__file__).with_name("native.cpp")


class NativeError(Exception):
    """The SYCL runtime threw an exception."""


class Native:
    """A shared library that was compiled from native.cpp, and so is tied to one SYCL runtime."""

    def __init__(self, path: str | Path) -> None:
        self._library = ctypes.CDLL(str(path))
        self._library.e2e_text.restype = ctypes.c_char_p

    def call(self, name: str, *args: object) -> None:
        """Call the C function `e2e_NAME`. Raise NativeError if the SYCL runtime throws.

        An int is passed as a size or an address, and a list as an array of strings.
        """
        function = getattr(self._library, f"e2e_{name}")
        failed = function(*map(_to_ctypes, args))
        if failed:
            raise NativeError(self._text())

    def address(self, name: str, *args: object) -> int:
        """Call a C function that writes an address to its last argument. Return that, or 0."""
        result = ctypes.c_void_p()
        self.call(name, *args, ctypes.byref(result))
        return result.value or 0

    def lines(self, name: str, *args: object) -> list[str]:
        """Call a C function that answers in text, and return the lines of the answer."""
        self.call(name, *args)
        return [line.strip() for line in self._text().split("\n")]

    def kernels(self, name: str, *args: object, names: Sequence[str]) -> list[int]:
        """Call a C function that builds or finds the kernels with these `names`.

        Return the address of each kernel, or 0 for a kernel that is missing.
        """
        found = (ctypes.c_void_p * len(names))()
        self.call(name, *args, list(names), len(names), found)
        return [address or 0 for address in found]

    def _text(self) -> str:
        """Return the answer or the error message that the last C function left."""
        text: bytes = self._library.e2e_text()
        return text.decode(errors="replace")


def _to_ctypes(arg: object) -> object:
    """Convert a Python argument to the C type that the functions of native.cpp take."""
    if isinstance(arg, int):
        return ctypes.c_size_t(arg)
    if isinstance(arg, str):
        return os.fsencode(arg)
    if isinstance(arg, list):
        return (ctypes.c_char_p * len(arg))(*map(os.fsencode, arg))
    return arg
