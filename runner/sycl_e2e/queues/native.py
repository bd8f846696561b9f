"""Calls the functions of native.cpp."""

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path

SOURCE = Path(__file__).with_name("native.cpp")


class NativeError(Exception):
    """The SYCL runtime threw an exception."""


class Native:
    """One compiled copy of native.cpp, and so one SYCL runtime."""

    def __init__(self, path: str | Path) -> None:
        self._library = ctypes.CDLL(str(path))
        self._library.e2e_text.restype = ctypes.c_char_p

    def call(self, name: str, *args: object) -> None:
        """An int is passed as a size or an address, and a list as an array of strings."""
        if getattr(self._library, f"e2e_{name}")(*map(_convert, args)):
            raise NativeError(self._text())

    def address(self, name: str, *args: object) -> int:
        """Call a function that leaves an address in its last argument. Null is 0."""
        result = ctypes.c_void_p()
        self.call(name, *args, ctypes.byref(result))
        return result.value or 0

    def lines(self, name: str, *args: object) -> list[str]:
        """Call a function that answers in text."""
        self.call(name, *args)
        return [line.strip() for line in self._text().split("\n")]

    def kernels(self, name: str, *args: object, names: Sequence[str]) -> list[int]:
        """Call a function that gets kernels: the address of each, or 0."""
        found = (ctypes.c_void_p * len(names))()
        self.call(name, *args, list(names), len(names), found)
        return [address or 0 for address in found]

    def _text(self) -> str:
        text: bytes = self._library.e2e_text()
        return text.decode(errors="replace")


def _convert(arg: object) -> object:
    if isinstance(arg, int):
        return ctypes.c_size_t(arg)
    if isinstance(arg, str):
        return os.fsencode(arg)
    if isinstance(arg, list):
        return (ctypes.c_char_p * len(arg))(*map(os.fsencode, arg))
    return arg
