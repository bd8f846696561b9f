"""Element types and operators as axis values, with their SYCL, OpenCL C and numpy spellings."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class DType:
    """An element type, with its name in each language and the aspect that a device needs for it."""

    name: str
    _numpy: str  # the name in numpy
    cpp: str  # the name in SYCL C++
    cl: str  # the name in OpenCL C
    aspect: str | None = None  # such as "fp64"; None if every device has the type

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """Return the numpy dtype of this element type."""
        if self._numpy == "bfloat16":
            # This import teaches numpy the name. It is slow, so it happens only when needed.
            import ml_dtypes  # noqa: F401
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
class FactorFormat:
    """A short format to which a library rounds the factors of a matrix product."""

    name: str
    precision: int  # significant bits
    tiny: float  # the smallest normal number
    largest: float
    always_nearest: bool = False  # if not, a factor may also be truncated, or not be rounded

    def __str__(self) -> str:
        return self.name


TF32 = FactorFormat("TF32", 11, 2.0**-126, 3.4e38)
FP8_E4M3 = FactorFormat("FP8 E4M3", 4, 2.0**-6, 448, always_nearest=True)
FP8_E5M2 = FactorFormat("FP8 E5M2", 3, 2.0**-14, 57344, always_nearest=True)


@dataclass(frozen=True, eq=False)
class Op:
    """A binary operator: one of SYCL's function objects, such as `sycl::plus`."""

    name: str
    numpy: np.ufunc  # the numpy function that does the same
    cl: str  # the name in OpenCL C's group functions, such as "add" in `work_group_reduce_add`

    def __str__(self) -> str:
        return self.name

    @property
    def cpp(self) -> str:
        """Return the operator's name in C++, such as "sycl::plus"."""
        return f"sycl::{self.name}"

    def accepts(self, dtype: DType) -> bool:
        """Return whether SYCL's group algorithms accept this operator on this type."""
        if dtype.numpy.kind == "c":
            return self.name in ("plus", "multiplies")
        if self.name.startswith("logical_"):
            return dtype is BOOL
        if self.name.startswith("bit_"):
            return dtype.numpy.kind in "biu"  # bool, signed or unsigned
        return True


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
    """Return the limits of a float type as `numpy.finfo` does, but also for bfloat16."""
    if dtype.name != "bfloat16":
        return np.finfo(dtype)
    import ml_dtypes

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
