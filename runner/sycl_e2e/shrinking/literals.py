"""Writes numpy's types and values as C++."""

import textwrap
from typing import Any

import numpy as np

from sycl_e2e import dtypes
from sycl_e2e.oracle import Array

_TYPES = {
    "bfloat16": dtypes.BFLOAT16.cpp,
    "float16": dtypes.HALF.cpp,
    "float32": "float",
    "float64": "double",
    "float128": "long double",
    **{dtype.name: dtype.cpp for dtype in dtypes.INTEGERS},
}
_WIDEST = 100


def plain(values: Array) -> Array:
    """As numbers that C++ can spell. Bytes stand for structs, and bools, which may be poison."""
    flat = np.ascontiguousarray(values).ravel()
    if flat.dtype.kind == "c":
        return flat.view(flat.real.dtype)
    return flat if flat.dtype.name in _TYPES else flat.view(np.uint8)


def type_name(dtype: np.dtype[Any]) -> str:
    return _TYPES[dtype.name]


def is_integer(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "iu"


def number(value: Any) -> str:
    """A literal that gives the very same value."""
    if is_integer(value.dtype):
        if value == -(2**63):
            return "-9223372036854775807 - 1"
        return f"{value}{'u' * (int(value) >= 2**63)}"
    value = np.float32(value) if value.dtype.itemsize < 4 else value
    if not np.isfinite(value):
        return "NAN" if np.isnan(value) else f"{'-' * bool(value < 0)}INFINITY"
    return str(value) + {4: "f", 8: "", 16: "L"}[value.dtype.itemsize]


def braces(values: Array) -> str:
    text = ", ".join(map(number, values))
    if len(text) > _WIDEST - 40:
        text = "\n" + textwrap.indent(textwrap.fill(text, _WIDEST, break_on_hyphens=False), "    ")
    return f"{{{text}}}"


def scalar(value: np.generic) -> str:
    values = plain(np.asarray(value))
    if values.size > 1:
        return f"std::array<{type_name(values.dtype)}, {values.size}>{braces(values)}"
    return f"({type_name(values.dtype)})({number(values[0])})"


def string(text: str) -> str:
    """Its UTF-8 bytes, with those that a literal cannot hold in octal."""
    data = text.encode(errors="surrogateescape")
    spelled = (chr(b) if 32 <= b < 127 and chr(b) not in '"\\' else f"\\{b:03o}" for b in data)
    return f'"{"".join(spelled)}"'
