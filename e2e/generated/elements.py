"""The types that a collective may work in, and how a variable gets into one and back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sycl_e2e.oracle import Array

CORE = ("plus", "minimum", "maximum")  # all that OpenCL C has
_BITWISE = (*CORE, "bit_and", "bit_or", "bit_xor")
_WRAPPING = (*_BITWISE, "multiplies")
MOST_ITEMS = 256  # in a work-group. So many signed or float terms still sum exactly.


@dataclass(frozen=True)
class Element:
    """Each conversion is given twice: as C, and for numpy."""

    ops: tuple[str, ...]
    enter_text: str
    enter: Callable[[Array], Array]
    leave_text: str = "(unsigned){}"
    leave: Callable[[Array], Array] = lambda result: result.astype(np.uint32)


def _middle_bits(result: Array) -> Array:
    return (result.astype(np.uint64) >> np.uint64(16)).astype(np.uint32)


ELEMENTS = {
    "unsigned": Element(_WRAPPING, "{}", lambda x: x, "{}"),
    "int": Element(_BITWISE, "(int)({} % 1024) - 512", lambda x: (x % 1024).astype(np.int32) - 512),
    "unsigned long": Element(
        _WRAPPING,
        "{} * 0x100000001ul",
        lambda x: x.astype(np.uint64) * np.uint64(0x100000001),
        "(unsigned)({} >> 16)",
        _middle_bits,
    ),
    "long": Element(
        _BITWISE,
        "((long){} - 0x80000000l) * 65537",
        lambda x: (x.astype(np.int64) - 0x80000000) * 65537,
        "(unsigned)((unsigned long){} >> 16)",
        _middle_bits,
    ),
    # The identities of a float minimum and maximum are infinite, and have no way back.
    "float": Element(("plus",), "(float)({} % 1024)", lambda x: (x % 1024).astype(np.float32)),
    "unsigned char": Element(_WRAPPING, "(unsigned char){}", lambda x: x.astype(np.uint8)),
    "short": Element(
        _BITWISE, "(short)((int)({} % 128) - 64)", lambda x: (x % 128).astype(np.int16) - 64
    ),
}
NARROW = ("unsigned char", "short")  # not in OpenCL C
