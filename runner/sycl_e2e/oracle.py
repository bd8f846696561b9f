"""What a reduction may return in any order of evaluation. Pure numpy; see docs/oracle.md.

The tolerance follows from the inputs and cannot be chosen: it is zero where every partial result
is representable, and a proven worst case otherwise. Inputs for which SYCL promises nothing are
refused, and so is whatever the oracle cannot judge.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sycl_e2e.dtypes import (
    BIT_AND,
    LOGICAL_AND,
    LOGICAL_OR,
    MAXIMUM,
    MINIMUM,
    MULTIPLIES,
    PLUS,
    Op,
    float_info,
)
from sycl_e2e.errors import BrokenTestError

__all__ = ["Expected", "identity", "matmul", "reduce", "scan", "wrong"]

Array = NDArray[Any]
_INEXACT = ("bfloat16", "float16", "float32", "float64", "complex64", "complex128")


@dataclass(frozen=True)
class Expected:
    """Reference values, and how far each result may be from its own. None means not at all.

    A complex `allowed` holds a bound for the real part and one for the imaginary part.
    """

    value: Array
    allowed: Array | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", _numbers(self.value, "the expected value"))
        if self.allowed is None:
            return
        allowed = _stretched(_numbers(self.allowed, "`allowed`"), self.value.shape, "`allowed`")
        object.__setattr__(self, "allowed", allowed)
        parts = (np.real, np.imag) if allowed.dtype.kind == "c" else (np.asarray,)
        if any(np.any((f(allowed) != 0) & ~(f(allowed) < np.abs(f(self.value)))) for f in parts):
            raise BrokenTestError(
                "this check is blind: its error bound would accept 0 as the answer. "
                "Use exactly summable inputs, fewer terms, or terms of one sign."
            )

    def __getitem__(self, index: Any) -> "Expected":
        return Expected(self.value[index], None if self.allowed is None else self.allowed[index])


def identity(op: Op, dtype: np.dtype[Any]) -> Any:
    """The value that `op` leaves others unchanged by."""
    _refuse_undefined(op, dtype)
    if op in (MINIMUM, MAXIMUM):
        if dtype.kind in "iu":
            return dtype.type(np.iinfo(dtype).max if op is MINIMUM else np.iinfo(dtype).min)
        lowest = False if dtype.kind == "b" else -np.inf
        return dtype.type(np.inf if op is MINIMUM else lowest)
    return ~dtype.type(0) if op is BIT_AND else dtype.type(op in (MULTIPLIES, LOGICAL_AND))


def reduce(
    op: Op, values: ArrayLike, *, init: ArrayLike | None = None, atomic: bool = False
) -> Expected:
    """Reduce along the last axis. `init` has a value per row; `atomic` allows truncation."""
    values = _terms(op, values)
    if init is not None or not values.shape[-1]:
        values = _after(identity(op, values.dtype) if init is None else init, values)
    return _fold(op, values, running=False, atomic=atomic)[..., 0]


def scan(
    op: Op, values: ArrayLike, *, init: ArrayLike | None = None, exclusive: bool = False
) -> Expected:
    """Scan along the last axis. `init` has a value per row."""
    values = _terms(op, values)
    if init is None and not exclusive:
        return _fold(op, values, running=True)
    terms = _after(identity(op, values.dtype) if init is None else init, values)
    if exclusive:
        return _fold(op, terms[..., :-1], running=True)
    return _fold(op, terms, running=True)[..., 1:]


def matmul(a: ArrayLike, b: ArrayLike) -> Expected:
    """The product of real matrices in the type of `a`, summed in any order, with any rounding."""
    a, b = _terms(MULTIPLIES, a), _terms(MULTIPLIES, b)
    rounds = a.dtype.kind not in "biuc" and b.dtype.kind != "c"
    if not (rounds or np.can_cast(b.dtype, a.dtype)):
        raise BrokenTestError(f"cast {a.dtype} and {b.dtype} to the type that the kernel sums in")
    try:
        return _matrix_product(a, b if rounds else b.astype(a.dtype, copy=False))
    except ValueError:
        raise BrokenTestError(f"shapes {a.shape} and {b.shape} cannot be multiplied") from None


def wrong(got: ArrayLike, expected: Expected | ArrayLike) -> NDArray[np.bool_]:
    """Which results are wrong, in the shape of `got`. NaN is right only for a reference of NaN."""
    got = _numbers(got, "the result")
    if not isinstance(expected, Expected):
        expected = Expected(_numbers(expected, "the expected value"))
    value, allowed = expected.value, expected.allowed
    _stretched(value, got.shape, "the expected value")
    if value.dtype.kind == "c" and got.dtype.kind != "c":
        raise BrokenTestError(f"the result is {got.dtype}, but a complex one is expected")
    if got.dtype.kind in "biu" and allowed is not None and np.any(allowed):
        raise BrokenTestError(f"the result is {got.dtype}, but a rounded float is expected")
    if got.dtype.kind == "b":  # one that holds neither 0 nor 1 is wrong, though numpy calls it True
        got = got.view(np.uint8)
    if got.dtype.kind != "c":
        return _differs(got, value, allowed)
    if allowed is None or allowed.dtype.kind == "c":
        real, imag = (
            _differs(part(got), part(value), None if allowed is None else part(allowed))
            for part in (np.real, np.imag)
        )
        return np.asarray(real | imag)
    with np.errstate(invalid="ignore"):  # a real bound is on the distance
        return np.asarray(wrong(got, value) & ~(np.abs(got - value) <= allowed))


def _differs(got: Array, value: Array, allowed: Array | None) -> NDArray[np.bool_]:
    integers = [array.itemsize for array in (got, value) if array.dtype.kind in "biu"]
    if len(integers) == 2:
        return np.asarray(got != value)
    with np.errstate(invalid="ignore", over="ignore"):
        # A double would round a 64-bit integer.
        got = got.astype(np.result_type(got.dtype, np.longdouble if 8 in integers else np.float64))
        right = got == value
        if not right.all():
            right |= np.isnan(got) & np.isnan(value)
            if allowed is not None:
                right |= np.abs(got - value) <= allowed
    return np.asarray(~right)


def _matrix_product(a: Array, b: Array) -> Expected:
    if a.dtype.kind in "biu":
        product = a @ b
        _refuse_matrix_overflow(a, b)
        return Expected(product)
    form = _format(a.dtype)
    wide_a, wide_b = a.astype(np.float64), b.astype(np.float64)
    _require(np.isfinite(wide_a).all() and np.isfinite(wide_b).all(), "a factor is not finite")
    magnitude = np.abs(wide_a) @ np.abs(wide_b)
    _require(magnitude <= form.largest, "some order of this product overflows")
    whole = (wide_a == np.rint(wide_a)).all() and (wide_b == np.rint(wide_b)).all()
    if whole and (magnitude < 2.0**form.precision).all():
        return Expected(wide_a @ wide_b)
    terms = a.shape[-1]
    relative = np.expm1(terms * np.log1p(2 * form.roundoff + form.wide_roundoff))
    allowed = relative * magnitude + 2 * terms * form.tiny
    return Expected(a.astype(form.wide) @ b.astype(form.wide), allowed)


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


def _numbers(given: ArrayLike, what: str) -> Array:
    """An array of plain numbers that has lost nothing of what was given."""
    try:
        array = np.asarray(given)
    except ValueError:
        raise BrokenTestError(f"the rows of {what} differ in length; pad them") from None
    if array.dtype.kind not in "biufc" and array.dtype.name != "bfloat16":
        cure = "take one field at a time" if array.dtype.names else "cast it to a number type"
        raise BrokenTestError(f"{what} has the type {array.dtype}; {cure}")
    if isinstance(given, list | tuple) and array.dtype.kind in "fc":
        pairs = zip(np.array(given, object).flat, array.ravel().tolist(), strict=True)
        if any(isinstance(old, int) and old != new for old, new in pairs):
            raise BrokenTestError(f"numpy would round an integer of {what}; give it a dtype")
    if type(given) is not np.ndarray and hasattr(given, "mask"):
        raise BrokenTestError(f"{what} has a mask, which would be ignored; fill or index it")
    return array


def _stretched(array: Array, shape: tuple[int, ...], what: str) -> Array:
    try:
        return array if array.shape == shape else np.broadcast_to(array, shape)
    except ValueError:
        raise BrokenTestError(f"{what} has the shape {array.shape}, and must fit {shape}") from None


def _terms(op: Op, values: ArrayLike) -> Array:
    terms = _numbers(values, "the input")
    if not terms.ndim:
        raise BrokenTestError("the input is a single number; give an array of terms")
    _refuse_undefined(op, terms.dtype)
    return terms if terms.dtype.isnative else terms.astype(terms.dtype.newbyteorder())


@cache
def _refuse_undefined(op: Op, dtype: np.dtype[Any]) -> None:
    if not (isinstance(op, Op) and isinstance(dtype, np.dtype)):
        raise BrokenTestError("give an operator of sycl_e2e.dtypes, and a numpy dtype")
    if dtype.kind in "biu":
        defined = dtype.kind == "b" or op not in (LOGICAL_AND, LOGICAL_OR)
    else:
        ops = (PLUS,) if dtype.kind == "c" else (PLUS, MULTIPLIES, MINIMUM, MAXIMUM)
        defined = dtype.name in _INEXACT and op in ops
    if not defined:
        raise BrokenTestError(f"the oracle has no {op} on {dtype}; check against a plain array")


def _after(first: ArrayLike, values: Array) -> Array:
    """The rows, each with its initial value in front."""
    init = _stretched(_numbers(first, "`init`"), values.shape[:-1], "`init`")
    terms = np.empty((*values.shape[:-1], values.shape[-1] + 1), values.dtype)
    with np.errstate(all="ignore"):
        terms[..., 0], terms[..., 1:] = init if values.dtype.kind == "c" else init.real, values
    if init.dtype != values.dtype:
        changed = wrong(terms[..., 0] + 0j if init.dtype.kind == "c" else terms[..., 0], init)
        # A float may round to the type of the values, as it does in C++.
        if init.dtype.kind != "c" and values.dtype.kind not in "biu":
            changed &= ~np.isfinite(terms[..., 0])
        if changed.any():
            raise BrokenTestError(f"{values.dtype} cannot hold `init`; cast both to one type")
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
    if terms.dtype.kind == "c":  # the parts of a sum never meet
        real, imag = (
            _fold(op, t, running=running, atomic=atomic) for t in (terms.real, terms.imag)
        )
        bounds = [0.0 if part.allowed is None else part.allowed for part in (real, imag)]
        exact = real.allowed is None and imag.allowed is None
        return Expected(_complex(real.value, imag.value), None if exact else _complex(*bounds))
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


def _complex(real: Any, imag: Any) -> Array:
    """Unlike real + 1j * imag, this keeps an infinite part from making the other NaN."""
    joined = np.empty(np.broadcast(real, imag).shape, np.result_type(real, imag, np.complex128))
    joined.real, joined.imag = real, imag
    return joined


def _refuse_matrix_overflow(a: Array, b: Array) -> None:
    wide = np.longdouble if a.dtype.itemsize == 8 else np.float64
    problem = "some order of this product overflows a signed integer"
    if a.dtype == np.uint16:  # C++ multiplies these as signed int
        rows = b if b.ndim == 1 else b.max(-1, initial=0)
        columns = a if a.ndim == 1 else a.max(-2, initial=0)
        _require(columns.astype(wide) * rows < 2**31, problem)
    elif a.dtype.kind == "i":
        a_up, a_down, b_up, b_down = (
            np.maximum(sign * factor.astype(wide), 0) for factor in (a, b) for sign in (1, -1)
        )
        positive, negative = a_up @ b_up + a_down @ b_down, a_up @ b_down + a_down @ b_up
        _require(np.maximum(positive, negative - 1) <= np.iinfo(a.dtype).max, problem)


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
    exact = (np.rint(finite / quantum) * quantum == finite).all(-1, keepdims=True)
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
