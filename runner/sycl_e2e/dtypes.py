"""Element types and operators as axis values, with their SYCL, OpenCL C and numpy spellings."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class DType:
    """An element type, with the aspect that a device needs for it."""

    name: str
    _numpy: str
    cpp: str
    cl: str
    aspect: str | None = None

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self._numpy == "bfloat16":
            import ml_dtypes  # noqa: F401  # teaches numpy the name; too slow to import always
        return np.dtype(self._numpy)

    def __str__(self) -> str:
        return self.name


BOOL = DType("bool", "bool", "bool", "bool")
INT8 = DType("int8", "int8", "signed char", "char")
UINT8 = DType("uint8", "uint8", "unsigned char", "uchar")
INT16 = DType("int16", "int16", "short", "short")
UINT16 = DType("uint16", "uint16", "unsigned short", "ushort")
INT32 = DType("int32", "int32", "int", "int")
UINT32 = DType("uint32", "uint32", "unsigned int", "uint")
INT64 = DType("int64", "int64", "long", "long")
UINT64 = DType("uint64", "uint64", "unsigned long", "ulong")
HALF = DType("half", "float16", "sycl::half", "half", "fp16")
BFLOAT16 = DType("bfloat16", "bfloat16", "sycl::ext::oneapi::bfloat16", "ushort")
FLOAT = DType("float", "float32", "float", "float")
DOUBLE = DType("double", "float64", "double", "double", "fp64")
COMPLEX64 = DType("complex64", "complex64", "std::complex<float>", "float2")
COMPLEX128 = DType("complex128", "complex128", "std::complex<double>", "double2", "fp64")

INTEGERS = (INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64)
FLOATS = (HALF, FLOAT, DOUBLE)


@dataclass(frozen=True, eq=False)
class Op:
    """One of SYCL's function objects."""

    name: str
    numpy: np.ufunc
    cl: str

    def __str__(self) -> str:
        return self.name

    @property
    def cpp(self) -> str:
        return f"sycl::{self.name}"

    def accepts(self, dtype: DType) -> bool:
        """Whether SYCL's group algorithms take this operator on this type."""
        if dtype.numpy.kind == "c":
            return self.name in ("plus", "multiplies")
        if self.name.startswith("logical_"):
            return dtype is BOOL
        return not self.name.startswith("bit_") or dtype.numpy.kind in "biu"


PLUS = Op("plus", np.add, "add")
MULTIPLIES = Op("multiplies", np.multiply, "mul")
MINIMUM = Op("minimum", np.minimum, "min")
MAXIMUM = Op("maximum", np.maximum, "max")
BIT_AND = Op("bit_and", np.bitwise_and, "and")
BIT_OR = Op("bit_or", np.bitwise_or, "or")
BIT_XOR = Op("bit_xor", np.bitwise_xor, "xor")
LOGICAL_AND = Op("logical_and", np.logical_and, "logical_and")
LOGICAL_OR = Op("logical_or", np.logical_or, "logical_or")

OPS = (PLUS, MULTIPLIES, MINIMUM, MAXIMUM, BIT_AND, BIT_OR, BIT_XOR, LOGICAL_AND, LOGICAL_OR)


@cache
def float_info(dtype: np.dtype[Any]) -> Any:
    """`numpy.finfo`, for bfloat16 too."""
    if dtype.name != "bfloat16":
        return np.finfo(dtype)
    import ml_dtypes

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
