"""The bound of a matrix product. docs/oracle.md derives it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.dtypes import MULTIPLIES, DType
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import Array, format_of, growth, joined, parts, require, widened
from sycl_e2e.oracle.expected import Expected, accumulated, bounded
from sycl_e2e.oracle.terms import operand, terms_of


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    *,
    alpha: ArrayLike | None = None,
    beta: ArrayLike | None = None,
    c: ArrayLike | None = None,
    accumulator: DType | None = None,
) -> Expected:
    """alpha * a @ b + beta * c in the type of `a`, summed in any order, with any rounding."""
    (a, a_tiny), (b, b_tiny) = (terms_of(MULTIPLIES, m, accumulator) for m in (a, b))
    rounds = a.dtype.kind == "c" or (a.dtype.kind not in "biu" and b.dtype.kind != "c")
    if not (rounds or np.can_cast(b.dtype, a.dtype)):
        raise BrokenTestError(f"cast {a.dtype} and {b.dtype} to the type that the kernel sums in")
    try:
        counts = (a != 0).astype(np.float64) @ (b != 0).astype(np.float64)
    except ValueError:
        raise BrokenTestError(f"shapes {a.shape} and {b.shape} cannot be multiplied") from None
    if (c is None and beta is not None and np.any(beta)) or (beta is None and c is not None):
        raise BrokenTestError("give `beta` and `c` together")
    alpha = operand(np.ones((), a.dtype) if alpha is None else alpha, a.dtype, (), "`alpha`")
    beta = operand(np.zeros((), a.dtype) if beta is None else beta, a.dtype, (), "`beta`")
    # As in BLAS, c is not read when beta is 0.
    c = operand(c, a.dtype, counts.shape, "`c`") if c is not None and beta else beta
    if a.dtype.kind in "biu":
        return _of_integers(a, b.astype(a.dtype, copy=False), alpha, beta, c)
    expected = _of_floats([a, b, alpha, beta, c], counts, max(a_tiny, b_tiny))
    return accumulated(expected, a.dtype) if accumulator else expected


def _of_floats(operands: list[Array], counts: Array, tiny: float) -> Expected:
    """`counts` are of the products that are not 0. An input below `tiny` may be read as 0."""
    form, is_complex = format_of(operands[0].dtype), operands[0].dtype.kind == "c"
    a, b, alpha, beta, c = operands = [widened(array) for array in operands]
    every = np.concatenate(operands, axis=None).view(np.float64)  # each real or imaginary part
    require(np.isfinite(every), "a factor is not finite")
    size_a, size_b, scale = np.abs(a), np.abs(b), float(abs(alpha.real) + abs(alpha.imag))
    products, added = size_a @ size_b, abs(beta) * np.abs(c)
    reach = (max(scale, 1) * products + added).max(initial=0)
    # alpha may multiply a factor, a product or a sum.
    largest = 1.0 if alpha == 1 else float(max(size_a.max(initial=1), size_b.max(initial=1)))
    require(max(reach, scale * largest) <= form.largest, "some order of this product overflows")
    if reach < 2.0**form.precision and (every == np.rint(every)).all():
        return Expected._of(alpha * (a @ b) + beta * c)
    counts, magnitude = counts + (added != 0), scale * products + added
    # A part of a complex result has two real products for each, or four under a complex alpha.
    roundings = counts * ((1 + is_complex) * (1 + bool(alpha.imag))) + (alpha != 1) * (counts > 0)
    allowed = growth(form.step(truncating=True), roundings) * magnitude
    allowed += roundings * (2 * form.tiny * max(scale, 1.0) * largest)
    if ((np.abs(every) < tiny) & (every != 0)).any():
        lost_a, lost_b, lost_c = (_denormal(array, tiny) for array in (a, b, c))
        allowed += scale * (lost_a @ size_b + size_a @ lost_b) + abs(beta) * lost_c
    a, b, alpha, beta, c = (widened(array, form.wide) for array in operands)
    value, term = alpha * (a @ b) + beta * c, magnitude / np.maximum(counts, 1)
    return bounded(value, joined(allowed, allowed) if is_complex else allowed, term)


def _denormal(array: Array, tiny: float) -> Any:
    return sum(np.where(np.abs(part) < tiny, np.abs(part), 0) for part in parts(array))


def _of_integers(a: Array, b: Array, alpha: Array, beta: Array, c: Array) -> Expected:
    wide = np.longdouble if a.dtype.itemsize == 8 else np.float64
    problem = "some order of this product overflows a signed integer"
    promoted = a.dtype == np.uint16  # C++ multiplies these as signed int
    if (alpha != 1 or beta) and (promoted or a.dtype.kind == "i"):
        size_a, size_b, scale, *added = (np.abs(x.astype(wide)) for x in (a, b, alpha, beta, c))
        reach = np.maximum(scale, 1) * (size_a @ size_b) + added[0] * added[1]
        require(reach <= np.iinfo(np.int32 if promoted else a.dtype).max, problem)
    elif promoted:
        rows = b if b.ndim == 1 else b.max(-1, initial=0)
        columns = a if a.ndim == 1 else a.max(-2, initial=0)
        require(columns.astype(wide) * rows < 2**31, problem)
    elif a.dtype.kind == "i":
        a_up, a_down, b_up, b_down = (
            np.maximum(sign * factor.astype(wide), 0) for factor in (a, b) for sign in (1, -1)
        )
        positive, negative = a_up @ b_up + a_down @ b_down, a_up @ b_down + a_down @ b_up
        require(np.maximum(positive, negative - 1) <= np.iinfo(a.dtype).max, problem)
    with np.errstate(over="ignore"):
        return Expected._of(alpha * (a @ b) + beta * c)
