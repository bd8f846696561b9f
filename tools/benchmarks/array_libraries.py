"""The libraries that the oracle is measured on, with what a test of each would state."""

import importlib
import importlib.util
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sycl_e2e import dtypes as t
from sycl_e2e.dtypes import DType
from sycl_e2e.oracle import Array, Order
from sycl_e2e.queues import bundled

FORMATS = {"float": t.FLOAT, "TF32": t.FLOAT, "half": t.HALF, "bfloat16": t.BFLOAT16}


class Library(NamedTuple):
    """Functions from numpy arrays to the library's own. Every sum gives a float."""

    name: str
    sum: Callable[[Array], Any]
    sum_order: Callable[[int, DType], Order]
    sum_formats: tuple[str, ...]
    cumsum: Callable[[Array], Any]
    matmul: Callable[[Array, Array, str], Any]
    matmul_order: Callable[[int, str], Order]
    matmul_formats: tuple[str, ...]


def _nearest(height: int | None) -> Order:
    return Order(height=height, fixed=True, unbiased=True)


def _blas_order(depth: int, form: str) -> Order:
    return _nearest(512 + depth // 128)  # chains of a few hundred terms, added one after another


def _cublas_order(depth: int, form: str) -> Order:
    if form == "float":
        return _nearest(None)
    return Order(height=depth // 8 + 64, fixed=True)  # a tensor core adds 8 or 16 terms at once


def _numpy() -> Library:
    def order(length: int, dtype: DType) -> Order:
        if dtype is t.FLOAT:
            return _nearest(48)  # pairs, above blocks of 128 in 8 chains
        return _nearest(48 + length // 8192)  # it converts one buffer after another

    return Library(
        "numpy",
        lambda x: x.sum(dtype=np.float32),
        order,
        ("float", "half", "bfloat16"),
        lambda x: np.cumsum(x, dtype=np.float32),
        lambda a, b, form: a @ b,
        _blas_order,
        ("float",),  # it has no BLAS for the others
    )


def _dpnp() -> Library:
    os.environ.update(bundled.driver_variables(os.environ))
    dpnp: Any = importlib.import_module("dpnp")
    return Library(
        "dpnp",
        lambda x: dpnp.asarray(x).sum(dtype="float32"),
        lambda length, dtype: _nearest(2048),  # a work-group may add its items one by one
        ("float", "half"),
        lambda x: dpnp.cumsum(dpnp.asarray(x), dtype="float32"),
        lambda a, b, form: dpnp.asarray(a) @ dpnp.asarray(b),
        _blas_order,
        ("float",),
    )


def as_tensor(array: Array) -> Any:
    import torch

    if array.dtype.name == "bfloat16":
        return torch.from_numpy(np.array(array, copy=None).view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(np.asarray(array))


def _torch() -> Library | None:
    import torch

    if not torch.cuda.is_available():
        return None
    settings = torch.backends.cuda.matmul
    # By default, partial products may be rounded to 16 bits.
    settings.allow_fp16_reduced_precision_reduction = False
    settings.allow_bf16_reduced_precision_reduction = False

    def matmul(a: Array, b: Array, form: str) -> Any:
        settings.allow_tf32 = form == "TF32"
        return as_tensor(a).cuda() @ as_tensor(b).cuda()

    return Library(
        "PyTorch",
        lambda x: as_tensor(x).cuda().sum(dtype=torch.float32),
        lambda length, dtype: _nearest(128),  # up to 256 terms for each thread, in 4 chains
        ("float", "half", "bfloat16"),
        lambda x: as_tensor(x).cuda().cumsum(0, dtype=torch.float32),
        matmul,
        _cublas_order,
        tuple(FORMATS),
    )


def _cupy() -> Library:
    import cupy

    def matmul(a: Array, b: Array, form: str) -> Any:
        linalg = cupy._core._routines_linalg  # the only public switch is a variable, read once
        kind = linalg.COMPUTE_TYPE_TF32 if form == "TF32" else linalg.COMPUTE_TYPE_DEFAULT
        linalg.set_compute_type(np.float32, kind)
        return cupy.asarray(a) @ cupy.asarray(b)

    return Library(
        "CuPy",
        lambda x: cupy.asarray(x).sum(dtype=np.float32),
        lambda length, dtype: _nearest(64 + length // 512),  # one block of threads may do it all
        ("float", "half", "bfloat16"),
        lambda x: cupy.cumsum(cupy.asarray(x), dtype=np.float32),
        matmul,
        _cublas_order,
        tuple(FORMATS),
    )


def installed() -> list[Library]:
    """Return each library that is installed, but only those for a GPU if there is one."""
    makers = {"torch": _torch, "cupy": _cupy}
    on_gpu = [make() for name, make in makers.items() if importlib.util.find_spec(name)]
    if any(on_gpu):
        return list(filter(None, on_gpu))
    if importlib.util.find_spec("dpnp"):
        return [_numpy(), _dpnp()]
    return [_numpy()]
