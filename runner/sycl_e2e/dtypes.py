"""Element types and operators as axis values, with their SYCL, OpenCL C and numpy spellings."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np


@dataclass(frozen=True)
class DType:
    name: str
    numpy: np.dtype[Any]
    cpp: str
    cl: str
    aspect: str | None = None

    def __str__(self) -> str:
        return self.name


BOOL = DType("bool", np.dtype("bool"), "bool", "bool")
INT8 = DType("int8", np.dtype("int8"), "signed char", "char")
UINT8 = DType("uint8", np.dtype("uint8"), "unsigned char", "uchar")
INT16 = DType("int16", np.dtype("int16"), "short", "short")
UINT16 = DType("uint16", np.dtype("uint16"), "unsigned short", "ushort")
INT32 = DType("int32", np.dtype("int32"), "int", "int")
UINT32 = DType("uint32", np.dtype("uint32"), "unsigned int", "uint")
INT64 = DType("int64", np.dtype("int64"), "long", "long")
UINT64 = DType("uint64", np.dtype("uint64"), "unsigned long", "ulong")
HALF = DType("half", np.dtype("float16"), "sycl::half", "half", "fp16")
BFLOAT16 = DType("bfloat16", np.dtype(ml_dtypes.bfloat16), "sycl::ext::oneapi::bfloat16", "ushort")
FLOAT = DType("float", np.dtype("float32"), "float", "float")
DOUBLE = DType("double", np.dtype("float64"), "double", "double", "fp64")

INTEGERS = (INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64)
FLOATS = (HALF, FLOAT, DOUBLE)


@dataclass(frozen=True)
class Op:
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
