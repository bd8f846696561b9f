"""The bounds of sums and products along the last axis. docs/oracle.md derives them."""

import math
from typing import Any, NamedTuple

import numpy as np

from sycl_e2e.dtypes import MULTIPLIES, PLUS, Op
from sycl_e2e.oracle.arrays import Array, Format, format_of, growth, joined, parts, require, widened
from sycl_e2e.oracle.expected import Expected, bounded

# A division may be off by 2.5 ulps, which is 5 roundings. The divisor may be rounded before it,
# and it may give a reciprocal to multiply by.
_DIVISION = 7


class Rules(NamedTuple):
    """What a device may do to the terms."""

    tiny: float  # a smaller term may be read as 0
    running: bool = False  # a scan
    atomic: bool = False
    propagate_nan: bool = False


def fold(op: Op, terms: Array, rules: Rules) -> Expected:
    """The last axis stays, with one slot unless the fold is running."""
    if terms.dtype.kind in "biu":
        _refuse_overflow(op, terms)
        return Expected._of(_apply(op.numpy, terms, rules.running))
    if terms.dtype.kind == "c" and op is PLUS:  # the parts of a sum never meet
        return _both(*(fold(op, part, rules) for part in parts(terms)))
    form, terms = format_of(terms.dtype), widened(terms)
    with np.errstate(invalid="ignore"):
        if op is PLUS:
            return _sum(terms, form, rules)
        if op is MULTIPLIES:
            return _product(terms, form, rules)
        if not rules.propagate_nan:
            require(
                ~np.isnan(terms), "an extreme is unspecified for NaN without propagate_nan=True"
            )
        return Expected._of(_apply(op.numpy, terms, rules.running))


def mean(terms: Array, rules: Rules) -> Expected:
    """A sum in any order, and then a division."""
    if terms.dtype.kind == "c":
        return _both(*(mean(part, rules) for part in parts(terms)))
    form, count, total = format_of(terms.dtype), terms.shape[-1], fold(PLUS, terms, rules)
    require(count * form.tiny <= 1, f"{terms.dtype} cannot hold the reciprocal of the count")
    value = total.value.astype(form.wide) / count
    error = 0 if total.allowed is None else total.allowed / count
    reach = np.where(np.isfinite(value), np.abs(value) + error, 0)
    division = growth(form.step(), _DIVISION) * reach + form.tiny
    return Expected._of(value, np.where(reach, error + division, 0))


def variance(terms: Array, rules: Rules, divisor: float) -> Expected:
    """Two passes: the mean, and then the sum of squared distances from it."""
    form, count, wide = format_of(terms.dtype), terms.shape[-1], widened(terms)
    require(np.isfinite(wide), "a term is not finite")
    centre = mean(terms, rules)
    error: Any = centre.allowed
    distance = np.abs(wide - centre.value)
    squares = np.square(distance).sum(-1, keepdims=True)
    flushed = np.where(np.abs(wide) < rules.tiny, np.abs(wide), 0)
    # About a mean that is off by e, the squares sum to exactly count * e^2 more.
    shift = count * error**2 + (flushed * (2 * (distance + error) + flushed)).sum(-1, keepdims=True)
    relative = growth(form.step(rules.atomic), count + 2 + _DIVISION)
    reach = (squares + shift) * (1 + relative)
    require(reach <= form.largest * min(divisor, 1), "the sum of squares overflows")
    allowed = (shift + relative * (squares + shift) + 2 * count * form.tiny) / divisor + form.tiny
    # Equal terms have nothing to lose.
    varied = (wide != wide[..., :1]).any(-1, keepdims=True)
    return bounded(squares / divisor, allowed, np.where(varied, 0, np.inf))


def _both(real: Expected, imag: Expected) -> Expected:
    bounds = [0.0 if part.allowed is None else part.allowed for part in (real, imag)]
    exact = real.allowed is None and imag.allowed is None
    return Expected._of(joined(real.value, imag.value), None if exact else joined(*bounds))


def _apply(function: np.ufunc, terms: Array, running: bool) -> Array:
    if running:
        return function.accumulate(terms, axis=-1, dtype=terms.dtype)
    return np.asarray(function.reduce(terms, axis=-1, dtype=terms.dtype, keepdims=True))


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
    require(reach <= limit, f"some order of this {op} overflows a signed integer")


def _sum(terms: Array, form: Format, rules: Rules) -> Expected:
    is_finite, running = np.isfinite(terms), rules.running
    finite = terms if is_finite.all() else np.where(is_finite, terms, 0)
    magnitude = np.abs(finite)
    # The larger of the positive and the negative part bounds every partial sum.
    reach = (magnitude.sum(-1, keepdims=True) + np.abs(finite.sum(-1, keepdims=True))) / 2
    require(reach <= form.largest, "some order of this sum overflows")
    mantissa, exponent = np.frexp(reach)
    # In double, `reach` is itself rounded, so one on the limit may really be above it.
    on_limit = (mantissa == 0.5) & (form.precision < 53)
    quantum = np.maximum(np.ldexp(1.0, exponent - on_limit - form.precision), rules.tiny)
    exact = (np.rint(finite / quantum) * quantum == finite).all(-1, keepdims=True)
    if exact.all():
        return Expected._of(_apply(np.add, terms, running))
    value = _apply(np.add, terms.astype(form.wide, copy=False), running)
    # Jeannerod and Rump (2018). Adding zero is exact; a denormal partial sum may be flushed.
    count, total = (_apply(np.add, part, running) for part in (np.sign(magnitude), magnitude))
    allowed = np.maximum(count - 1, 0) * (form.step(rules.atomic) * total + form.tiny)
    if (denormal := (magnitude < rules.tiny) & (magnitude > 0)).any():
        allowed += _apply(np.add, magnitude * denormal, running)
    allowed = np.where(exact | ~np.isfinite(value), 0, allowed)
    # A scan may begin with denormals, which says nothing of the slots after them.
    sharp_below = np.maximum(total / np.maximum(count, 1), 2 * rules.tiny * (count < 2))
    return bounded(value, allowed, sharp_below)


def _product(terms: Array, form: Format, rules: Rules) -> Expected:
    magnitude, running = np.abs(np.where(terms, terms, 1)), rules.running
    lowest = np.minimum(magnitude, 1).prod(-1, keepdims=True)
    in_range = np.maximum(magnitude, 1).prod(-1, keepdims=True) <= form.largest / 2
    in_range &= (lowest >= form.tiny * 2) & (magnitude >= rules.tiny).all(-1, keepdims=True)
    require(in_range, "some order of this product overflows or underflows")
    inexact = np.frexp(magnitude)[0] != 0.5  # multiplying by a power of two is exact
    step: Any = form.step(rules.atomic)
    if terms.dtype.kind == "c":
        inexact |= (terms.real != 0) & (terms.imag != 0)
        # Each part is two products and a sum, and any of the three may be flushed.
        step = math.sqrt(2) * (growth(step, 2) + 3 * form.tiny / lowest)
    if not inexact.any():
        return Expected._of(_apply(np.multiply, terms, running))
    value = _apply(np.multiply, widened(terms, form.wide), running)
    steps = np.maximum(_apply(np.add, inexact.astype(np.float64), running) - 1, 0)
    return bounded(value, growth(step, steps) * np.abs(value).astype(np.float64))
