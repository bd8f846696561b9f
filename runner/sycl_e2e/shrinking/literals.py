"""Writes numpy's types and values as C++."""

import textwrap
from typing import Any

import numpy as np

from sycl_e2e import dtypes
from sycl_e2e.oracle import Array

_CPP_TYPES = {
    "bfloat16": dtypes.BFLOAT16.cpp,
    "float16": dtypes.HALF.cpp,
    "float32": "float",
    "float64": "double",
    "float128": "long double",
    **{dtype.name: dtype.cpp for dtype in dtypes.INTEGERS},
}
_FLOAT_SUFFIXES = {4: "f", 8: "", 16: "L"}  # by the size in bytes
_INT64_MIN = -(2**63)
_INT64_MAX = 2**63 - 1
_LINE_WIDTH = 100
_LONGEST_INLINE_LIST = 60  # characters; the rest of the line holds the statement


def as_plain_numbers(values: Array) -> Array:
    """Return the values as a flat array of a type for which C++ has literals.

    A complex number becomes two reals. Structs become bytes. So do bools, because a poisoned
    bool is neither true nor false.
    """
    flat = np.ascontiguousarray(values).ravel()
    if flat.dtype.kind == "c":
        return flat.view(flat.real.dtype)
    if flat.dtype.name in _CPP_TYPES:
        return flat
    return flat.view(np.uint8)


def type_name(dtype: np.dtype[Any]) -> str:
    """Return the C++ name of a numpy type."""
    return _CPP_TYPES[dtype.name]


def is_integer(dtype: np.dtype[Any]) -> bool:
    """Return whether the numpy type is a signed or unsigned integer."""
    return dtype.kind in "iu"


def number(value: Any) -> str:
    """Return a C++ literal that has exactly the value of a numpy integer or float."""
    if is_integer(value.dtype):
        if value == _INT64_MIN:  # C++ has no literal for this value
            return f"-{_INT64_MAX} - 1"
        if int(value) > _INT64_MAX:
            return f"{value}u"
        return f"{value}"
    if value.dtype.itemsize < np.dtype(np.float32).itemsize:
        value = np.float32(value)
    if np.isfinite(value):
        return str(value) + _FLOAT_SUFFIXES[value.dtype.itemsize]
    if np.isnan(value):
        return "NAN"
    if value < 0:
        return "-INFINITY"
    return "INFINITY"


def braces(values: Array) -> str:
    """Return the values as a C++ list such as `{1, 2, 3}`. Wrap a long list over several lines."""
    text = ", ".join(map(number, values))
    if len(text) > _LONGEST_INLINE_LIST:
        wrapped = textwrap.fill(text, _LINE_WIDTH, break_on_hyphens=False)
        text = "\n" + textwrap.indent(wrapped, "    ")
    return "{" + text + "}"


def scalar(value: np.generic) -> str:
    """Return a C++ expression that has the size and the bytes of a numpy scalar.

    A complex number or a struct becomes a `std::array`.
    """
    values = as_plain_numbers(np.asarray(value))
    element = type_name(values.dtype)
    if values.size > 1:
        return f"std::array<{element}, {values.size}>{braces(values)}"
    return f"({element})({number(values[0])})"


def string(text: str) -> str:
    """Return the text as a C++ string literal, with octal escapes for any special UTF-8 bytes."""
    characters = []
    for byte in text.encode(errors="surrogateescape"):
        character = chr(byte)
        if " " <= character <= "~" and character not in '"\\':
            characters.append(character)
        else:
            characters.append(f"\\{byte:03o}")
    return '"' + "".join(characters) + '"'
