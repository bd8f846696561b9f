"""Checks that a test printed the same lines, and launched the same kernels, joined and alone."""

import ctypes
import functools
import re
from collections import Counter
from collections.abc import Callable

from sycl_e2e.model.joins import NotJoinableError, OutputDiffersError
from sycl_e2e.suites.lit.joining.unit import NAMESPACE
from sycl_e2e.suites.lit.observation import Observer
from sycl_e2e.text import counted

_NUMBER = re.compile(r"-?\b(0x[0-9a-f]+|\d[\d.]*(e[-+]?\d+)?)", re.IGNORECASE)
# What a namespace changes in a kernel's name. Only the real `main` has no parameters there.
_NAMESPACE = re.compile(rf"{NAMESPACE}\d+::")
_MAIN = re.compile(r"\bmain\([^()]*\)")


def compare(test: str, alone: list[str], joined: str) -> None:
    """Raise `NotJoinableError` if the joined run's observation differs from the first alone one.

    If two runs alone print different numbers, as of times or addresses, no number is compared.
    """
    kernels = [_renamed(Observer(f, test).seen("kernel"), _plain_name) for f in (alone[0], joined)]
    if difference := _difference(*kernels):
        raise NotJoinableError("it launches other kernels in a unit", difference)
    lines_alone = [Observer(folder, test).seen("line") for folder in alone]
    lines = [lines_alone[0], Observer(joined, test).seen("line")]
    if lines_alone[0] != lines_alone[-1]:
        lines = [_renamed(counts, _without_numbers) for counts in lines]
    if difference := _difference(*lines):
        raise OutputDiffersError("it prints other lines in a unit", difference)


def _difference(alone: Counter[str], joined: Counter[str]) -> str:
    for name in alone | joined:
        if alone[name] != joined[name]:
            return f"`{name[:200]}` {counted(alone[name], 'time')} alone, and {joined[name]} joined"
    return ""


def _renamed(counts: Counter[str], rename: Callable[[str], str]) -> Counter[str]:
    renamed = Counter[str]()
    for name, count in counts.items():
        renamed[rename(name)] += count
    return renamed


def _without_numbers(line: str) -> str:
    return " ".join(_NUMBER.sub("0", line).split())


def _plain_name(kernel: str) -> str:
    """Return a kernel's C++ name, as it would be outside a unit."""
    return _MAIN.sub("main", _NAMESPACE.sub("", _demangled(kernel)))


def _demangled(symbol: str) -> str:
    library = _cxx_library()
    address = library["__cxa_demangle"]
    address.restype = ctypes.c_void_p
    if not (text := address(symbol.encode(), None, None, None)):
        return "a kernel whose name cannot be read"
    try:
        return ctypes.string_at(text).decode(errors="replace")
    finally:
        library.free(ctypes.c_void_p(text))


@functools.cache
def _cxx_library() -> ctypes.CDLL:
    return ctypes.CDLL("libstdc++.so.6")
