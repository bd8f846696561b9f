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
_DID_NOT_BUILD = 2  # the status of a call whose kernel the driver could not build


class _FunctionEntry(ctypes.Structure):
    """The description of one host function: `sycl_e2e::Entry` in host_calls.cpp."""

    _fields_ = (
        ("signature", ctypes.c_char_p),
        ("count", ctypes.c_size_t),
        ("sizes", ctypes.POINTER(ctypes.c_size_t)),
        ("call", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)),
    )


def build(
    compiler: Compiler, source: str, names: list[str], options: list[str]
) -> dict[str, HostFunction]:
    """Compile C++ source into a library, and return the host functions with these `names`."""
    entries = "".join(_ENTRY.format(name) for name in names)
    text = _UNIT.format(source=source, calls=_CALLS, entries=entries)
    with tempfile.TemporaryDirectory(prefix="sycl-e2e-") as folder:
        unit = Path(folder, "functions.cpp")
        built = Path(folder, "functions.so")
        unit.write_bytes(os.fsencode(text))
        compiler.link([_WRAP, *options], unit, built)
        library = _Library(built.read_bytes(), len(names))
    functions = {}
    for index, entry in enumerate(library.activate()):
        sizes = entry.sizes[: entry.count]
        call = partial(library.call, index)
        functions[names[index]] = HostFunction(entry.signature.decode(), sizes, call)
    return functions


class _Library:
    """A compiled library of host functions.

    The SYCL runtime knows kernels by name alone, so only one library at a time is active: its
    kernels are the ones that the runtime holds. No library is ever unloaded, since the runtime
    frees a reduction's workspace late, and uses the library's code to do so.
    """

    _active: ClassVar["_Library | None"] = None
    _load_count: ClassVar[int] = 0

    def __init__(self, contents: bytes, function_count: int) -> None:
        self._contents = contents
        self._entries = (_FunctionEntry * function_count)()
        self._loaded: ctypes.CDLL  # set by `activate`

    def activate(self) -> Sequence[_FunctionEntry]:
        """Give the runtime this library's kernels in place of any other's. Return the functions."""
        if _Library._active is not self:
            if _Library._active:
                _Library._active._loaded.e2e_withdraw()
            _Library._active = None
            self._loaded = self._load_new_copy()
            _Library._active = self
            self._loaded.e2e_entries(self._entries)
        return self._entries[:]

    def call(self, index: int, queue: int, arguments: Sequence[bytes]) -> None:
        """Call the library's function number `index`. `queue` is the address of a `sycl::queue`."""
        copies = [np.frombuffer(argument, np.uint8).copy() for argument in arguments]
        addresses = np.array([copy.ctypes.data for copy in copies], np.uintp)
        error = ctypes.c_char_p()
        entry = self.activate()[index]
        status = entry.call(queue, addresses.ctypes.data, ctypes.byref(error))
        if status == 0:
            return
        text = (error.value or b"").decode(errors="replace")
        if status == _DID_NOT_BUILD:
            raise BuildError(text)
        raise AssertionError(f"the host function threw: {text}")

    def _load_new_copy(self) -> ctypes.CDLL:
        """Load this library under a new file name, which makes it register its kernels again."""
        _Library._load_count += 1
        suffix = f"-{_Library._load_count}.so"
        with tempfile.NamedTemporaryFile(prefix="sycl-e2e-", suffix=suffix) as file:
            Path(file.name).write_bytes(self._contents)
            try:
                return ctypes.CDLL(file.name)
            except OSError as error:
                raise BuildError(str(error).removeprefix(f"{file.name}: ")) from None
