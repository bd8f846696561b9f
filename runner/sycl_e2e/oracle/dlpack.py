"""Copies an array of any library that has DLPack to the host, even in a type that numpy lacks."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

# From dlpack.h.
_CPU = (1, 0)
_UNSIGNED = 1
_BFLOAT = 4
_FLOAT8_TYPES = {
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
}
_TYPE_CODE_OFFSET = 20  # in a DLTensor
_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}  # by the capsule's name

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Exported:
    """Hands numpy a capsule that has been made already."""

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **options: object) -> Any:
        return self._capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU


def to_numpy(given: Any) -> NDArray[Any]:
    """Return the values of an array on any device. FP8 values become floats."""
    if getattr(given, "requires_grad", False):  # PyTorch refuses to export such a tensor
        given = given.detach()
    if tuple(given.__dlpack_device__()) == _CPU:
        capsule = given.__dlpack__()
    else:
        capsule = given.__dlpack__(max_version=(1, 0), dl_device=_CPU, copy=True)
    name = _capsule_name(capsule)
    tensor = _capsule_pointer(capsule, name) + _TENSOR_OFFSETS[name]
    type_code = ctypes.c_uint8.from_address(tensor + _TYPE_CODE_OFFSET)
    code = type_code.value
    if code != _BFLOAT and code not in _FLOAT8_TYPES:
        return np.from_dlpack(_Exported(capsule))
    import ml_dtypes

    type_code.value = _UNSIGNED  # of the same size, which numpy can take
    bits: NDArray[Any] = np.from_dlpack(_Exported(capsule))
    if code == _BFLOAT:
        return np.asarray(bits.view(ml_dtypes.bfloat16))
    return np.asarray(bits.view(getattr(ml_dtypes, _FLOAT8_TYPES[code])), np.float32)
