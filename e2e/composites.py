"""Types whose values are made of several numbers: vec, marray and structs."""

from dataclasses import dataclass

from sycl_e2e.dtypes import DType


@dataclass(frozen=True)
class Element:
    """A C++ type that holds `count` numbers of one `dtype`, with no padding."""

    name: str
    cpp: str
    dtype: DType
    count: int = 1

    def __str__(self) -> str:
        return self.name

    @property
    def needs(self) -> list[str]:
        """Return the aspects that a device needs for this type."""
        return [self.dtype.aspect] if self.dtype.aspect else []


def scalar(dtype: DType) -> Element:
    return Element(dtype.name, dtype.cpp, dtype)


def vec(dtype: DType, count: int) -> Element:
    return Element(f"vec_{dtype}x{count}", f"sycl::vec<{dtype.cpp}, {count}>", dtype, count)


def marray(dtype: DType, count: int) -> Element:
    return Element(f"marray_{dtype}x{count}", f"sycl::marray<{dtype.cpp}, {count}>", dtype, count)


def struct(dtype: DType, count: int) -> Element:
    return Element(f"struct_{dtype}x{count}", f"Struct<{dtype.cpp}, {count}>", dtype, count)
