"""What a reduction may return in any order of evaluation. Pure numpy; see docs/oracle.md.

The tolerance follows from the inputs and cannot be chosen: it is zero where every partial result
is representable, and a proven worst case otherwise. Inputs for which SYCL promises nothing are
refused.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sycl_e2e.dtypes import BIT_AND, LOGICAL_AND, MAXIMUM, MINIMUM, MULTIPLIES, PLUS, Op, float_info
from sycl_e2e.errors import BrokenTestError

__all__ = ["Expected", "identity", "matmul", "reduce", "scan", "wrong"]

Array = NDArray[Any]


@dataclass(frozen=True)
class Expected:
    """Reference values, and how far each result may be from its own. None means not at all."""

    value: Array
    allowed: Array | None = None

    def __post_init__(self) -> None:
        if self.allowed is not None and np.any(
            (self.allowed != 0) & ~(self.allowed < np.abs(self.value))
        ):
            raise BrokenTestError(
                "this check is blind: its error bound would accept 0 as the answer. "
                "Use exactly summable inputs, fewer terms, or terms of one sign."
            )

    def __getitem__(self, index: Any) -> "Expected":
        return Expected(self.value[index], None if self.allowed is None else self.allowed[index])


def identity(op: Op, dtype: np.dtype[Any]) -> Any:
    """The value that `op` leaves others unchanged by."""
    if op in (MINIMUM, MAXIMUM):
        if dtype.kind in "iu":
            return dtype.type(np.iinfo(dtype).max if op is MINIMUM else np.iinfo(dtype).min)
        lowest = False if dtype.kind == "b" else -np.inf
        return dtype.type(np.inf if op is MINIMUM else lowest)
    return ~dtype.type(0) if op is BIT_AND else dtype.type(op in (MULTIPLIES, LOGICAL_AND))


def reduce(op: Op, values: Array, *, init: Array | None = None, atomic: bool = False) -> Expected:
    """Reduce along the last axis. `init` has a value per row; `atomic` allows truncation."""
    if init is not None or not values.shape[-1]:
        values = _after(identity(op, values.dtype) if init is None else init, values)
    return _fold(op, values, running=False, atomic=atomic)[..., 0]


def scan(op: Op, values: Array, *, init: Array | None = None, exclusive: bool = False) -> Expected:
    """Scan along the last axis. `init` has a value per row."""
    if init is None and not exclusive:
        return _fold(op, values, running=True)
    terms = _after(identity(op, values.dtype) if init is None else init, values)
    if exclusive:
        return _fold(op, terms[..., :-1], running=True)
    return _fold(op, terms, running=True)[..., 1:]


def matmul(a: Array, b: Array) -> Expected:
    """The product of finite float matrices, summed in any order, with any rounding."""
    form = _format(a.dtype)
    wide_a, wide_b = a.astype(np.float64), b.astype(np.float64)
    magnitude = np.abs(wide_a) @ np.abs(wide_b)
    _require(magnitude <= form.largest, "some order of this product overflows")
    whole = (wide_a == np.rint(wide_a)).all() and (wide_b == np.rint(wide_b)).all()
    if whole and (magnitude < 2.0**form.precision).all():
        return Expected(wide_a @ wide_b)
    terms = a.shape[-1]
    relative = np.expm1(terms * np.log1p(2 * form.roundoff + form.wide_roundoff))
    allowed = relative * magnitude + 2 * terms * form.tiny
    return Expected(a.astype(form.wide) @ b.astype(form.wide), allowed)


def wrong(got: Array, expected: Expected) -> NDArray[np.bool_]:
    """Which results are wrong. NaN is right only where the reference is NaN."""
    value = expected.value
    if got.dtype.kind in "biu":
        # A bool that holds neither 0 nor 1 is wrong, though numpy would call it True.
        return np.asarray((got.view(np.uint8) if got.dtype.kind == "b" else got) != value)
    with np.errstate(invalid="ignore", over="ignore"):
        got = got.astype(np.result_type(value.dtype, np.float64))
        right = got == value
        if not right.all():
            right |= np.isnan(got) & np.isnan(value)
            if expected.allowed is not None:
                right |= np.abs(got - value) <= expected.allowed
    return np.asarray(~right)


@dataclass(frozen=True)
class _Format:
    precision: int
    roundoff: float
    tiny: float
    largest: float
    wide: Any
    wide_roundoff: float


@cache
def _format(dtype: np.dtype[Any]) -> _Format:
    info = float_info(dtype)
    wide = np.longdouble if dtype.itemsize == 8 else np.float64
    precision = info.nmant + 1
    return _Format(
        precision,
        2.0**-precision,
        float(info.tiny),
        float(info.max),
        wide,
        float(np.finfo(wide).eps),
    )


def _after(first: Any, values: Array) -> Array:
    terms = np.empty((*values.shape[:-1], values.shape[-1] + 1), values.dtype)
    terms[..., 0], terms[..., 1:] = first, values
    return terms


def _require(holds: Any, otherwise: str) -> None:
    if not np.all(holds):
        raise BrokenTestError(f"no result can be asserted: {otherwise}. Choose other inputs.")


def _apply(function: np.ufunc, terms: Array, running: bool) -> Array:
    if running:
        return function.accumulate(terms, axis=-1, dtype=terms.dtype)
    return np.asarray(function.reduce(terms, axis=-1, dtype=terms.dtype, keepdims=True))


def _fold(op: Op, terms: Array, *, running: bool, atomic: bool = False) -> Expected:
    if terms.dtype.kind in "biu":
        _refuse_overflow(op, terms)
        return Expected(_apply(op.numpy, terms, running))
    form = _format(terms.dtype)
    # 16-bit floats and float atomics may round toward zero, which doubles the error of a step.
    step = form.roundoff * (2 if atomic or terms.dtype.itemsize == 2 else 1) + form.wide_roundoff
    terms = terms.astype(np.float64)
    with np.errstate(invalid="ignore"):
        if op is PLUS:
            return _sum(terms, form, step, running)
        if op is MULTIPLIES:
            return _product(terms, form, step, running)
    _require(~np.isnan(terms), "minimum and maximum are unspecified for NaN")
    return Expected(_apply(op.numpy, terms, running))


def _refuse_overflow(op: Op, terms: Array) -> None:
    dtype = terms.dtype
    promoted = op is MULTIPLIES and dtype == np.uint16  # C++ multiplies these as signed int
    if op not in (PLUS, MULTIPLIES) or not (dtype.kind == "i" or promoted):
        return
    limit = 2**31 - 1 if promoted else np.iinfo(dtype).max
    wide = np.longdouble if dtype.itemsize == 8 else np.float64
    if op is PLUS:
        positive = np.maximum(terms, 0).sum(-1, dtype=wide)
        reach = np.maximum(positive, -np.minimum(terms, 0).sum(-1, dtype=wide) - 1)
    else:
        with np.errstate(over="ignore"):
            reach = np.abs(np.where(terms, terms, 1).prod(-1, dtype=wide))
    _require(reach <= limit, f"some order of this {op} overflows a signed integer")


def _sum(terms: Array, form: _Format, step: float, running: bool) -> Expected:
    is_finite = np.isfinite(terms)
    finite = terms if is_finite.all() else np.where(is_finite, terms, 0)
    magnitude = np.abs(finite)
    # The larger of the positive and the negative part bounds every partial sum.
    reach = (magnitude.sum(-1, keepdims=True) + np.abs(finite.sum(-1, keepdims=True))) / 2
    _require(reach <= form.largest, "some order of this sum overflows")
    mantissa, exponent = np.frexp(reach)
    # In double, `reach` is itself rounded, so one on the limit may really be above it.
    on_limit = (mantissa == 0.5) & (form.precision < 53)
    quantum = np.maximum(np.ldexp(1.0, exponent - on_limit - form.precision), form.tiny)
    multiples = finite / quantum
    exact = (multiples == np.rint(multiples)).all(-1, keepdims=True)
    if exact.all():
        return Expected(_apply(np.add, terms, running))
    value = _apply(np.add, terms.astype(form.wide, copy=False), running)
    # Jeannerod and Rump (2018). Adding zero is exact; a denormal partial sum may be flushed.
    steps = np.maximum(_apply(np.add, np.sign(magnitude), running) - 1, 0)
    allowed = steps * (step * _apply(np.add, magnitude, running) + form.tiny)
    _require((magnitude >= form.tiny) | (magnitude == 0), "denormal inputs may be flushed")
    return Expected(value, np.where(exact | ~np.isfinite(value), 0, allowed))


def _product(terms: Array, form: _Format, step: float, running: bool) -> Expected:
    magnitude = np.abs(np.where(terms, terms, 1))
    in_range = (np.maximum(magnitude, 1).prod(-1) <= form.largest / 2) & (
        np.minimum(magnitude, 1).prod(-1) >= form.tiny * 2
    )
    _require(in_range, "some order of this product overflows or underflows")
    inexact = np.frexp(magnitude)[0] != 0.5  # multiplying by a power of two is exact
    if not inexact.any():
        return Expected(_apply(np.multiply, terms, running))
    value = _apply(np.multiply, terms.astype(form.wide, copy=False), running)
    steps = np.maximum(_apply(np.add, inexact.astype(np.float64), running) - 1, 0)
    return Expected(value, np.expm1(steps * np.log1p(step)) * np.abs(value).astype(np.float64))
