"""Compiles host functions into a shared library, and calls them."""

import ctypes
import os
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from sycl_e2e.errors import BuildError
from sycl_e2e.queues.base import HostFunction
from sycl_e2e.queues.compiler import Compiler

_CALLS = Path(__file__).with_name("host_calls.cpp")
_UNIT = """\
{source}#include "{calls}"
extern "C" [[gnu::visibility("default")]] void e2e_entries(sycl_e2e::Entry *entries) {{
{entries}}}
"""
_ENTRY = "  {{ constexpr auto e2e = &{0}; *entries++ = sycl_e2e::entry<e2e>(e2e); }}\n"
_WRAP = "-Wl,--wrap=__sycl_register_lib,--wrap=__sycl_unregister_lib"
_DID_NOT_BUILD = 2


class _Entry(ctypes.Structure):
    _fields_ = (
        ("signature", ctypes.c_char_p),
        ("count", ctypes.c_size_t),
        ("sizes", ctypes.POINTER(ctypes.c_size_t)),
        ("call", ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 3)),
    )


def build(
    compiler: Compiler, source: str, names: list[str], options: list[str]
) -> dict[str, HostFunction]:
    text = _UNIT.format(source=source, calls=_CALLS, entries="".join(map(_ENTRY.format, names)))
    with tempfile.TemporaryDirectory(prefix="sycl-e2e-") as folder:
        unit, path = Path(folder, "functions.cpp"), Path(folder, "functions.so")
        unit.write_bytes(os.fsencode(text))
        compiler.link([_WRAP, *options], unit, path)
        library = _Library(path.read_bytes(), len(names))
    return {
        name: HostFunction(
            entry.signature.decode(), entry.sizes[: entry.count], partial(library.call, place)
        )
        for place, (name, entry) in enumerate(zip(names, library.entries(), strict=True))
    }


class _Library:
    """The runtime knows kernels by name alone, so it holds those of one library at a time.

    None is ever unloaded, as the runtime frees a reduction's workspace late, with its code.
    """

    _current: ClassVar[tuple["_Library", ctypes.CDLL] | None] = None
    _loads: ClassVar[int] = 0

    def __init__(self, contents: bytes, count: int) -> None:
        self._contents, self._entries = contents, (_Entry * count)()

    def entries(self) -> Sequence[_Entry]:
        if current := _Library._current:
            if current[0] is self:
                return self._entries[:]
            current[1].e2e_withdraw()
        _Library._current, _Library._loads = None, _Library._loads + 1
        with tempfile.NamedTemporaryFile(prefix="sycl-e2e-", suffix=f"-{self._loads}.so") as file:
            Path(file.name).write_bytes(self._contents)
            try:
                loaded = ctypes.CDLL(file.name)
            except OSError as error:
                raise BuildError(str(error).removeprefix(f"{file.name}: ")) from None
        _Library._current = self, loaded
        loaded.e2e_entries(self._entries)
        return self._entries[:]

    def call(self, place: int, queue: int, arguments: Sequence[bytes]) -> None:
        copies = [np.frombuffer(argument, np.uint8).copy() for argument in arguments]
        table, error = np.array([copy.ctypes.data for copy in copies], np.uintp), ctypes.c_char_p()
        if ending := self.entries()[place].call(queue, table.ctypes.data, ctypes.byref(error)):
            text = (error.value or b"").decode(errors="replace")
            if ending == _DID_NOT_BUILD:
                raise BuildError(text)
            raise AssertionError(f"the host function threw: {text}")
