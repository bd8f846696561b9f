"""Reference values with their bounds, and the refusal of bounds that prove nothing."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.dtypes import DType
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import (
    Array,
    format_of,
    joined,
    numbers,
    parts,
    require,
    stretched,
    widened,
)


@dataclass(frozen=True)
class Expected:
    """Reference values, and how far each result may be from its own. None means not at all.

    A complex `allowed` holds a bound for the real part and one for the imaginary part.
    """

    value: Array
    allowed: Array | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", numbers(self.value, "the expected value"))
        if self.allowed is None:
            return
        allowed = stretched(numbers(self.allowed, "`allowed`"), self.value.shape, "`allowed`")
        object.__setattr__(self, "allowed", allowed)
        loose = _accepts_zero(self.value, allowed)
        if 2 * loose.sum() > loose.size or not np.isfinite(allowed).all():
            raise BrokenTestError(
                "this check is blind: `allowed` is not finite, or would accept 0 for most results. "
                "Give a tighter bound, or other inputs."
            )

    def __getitem__(self, index: Any) -> Self:
        allowed = None if self.allowed is None else self.allowed[index]
        return self._of(**{**vars(self), "value": self.value[index], "allowed": allowed})

    @classmethod
    def _of(cls, value: Any, allowed: Any = None, **more: Any) -> Self:
        """One whose bound has been found sharp enough already."""
        made = object.__new__(cls)
        allowed = None if allowed is None else np.asarray(allowed)
        vars(made).update(value=np.asarray(value), allowed=allowed, **more)
        return made

    def _against(self, got: Array) -> "Expected":
        """The plain values and bounds that these results must meet."""
        return self


class Accumulated(Expected):
    """Results of an accumulator, which may have been rounded once more to be stored."""

    precision: int  # of the accumulator

    def _against(self, got: Array) -> Expected:
        if got.dtype.kind in "biu" or got.dtype.char in "dgDG":
            return self
        if (form := format_of(got.dtype)).precision >= self.precision:
            return self
        values = parts(self.value)
        given = parts(np.asarray(0 if self.allowed is None else self.allowed))
        bounds = []
        for value, allowed in zip(values, given * 2, strict=False):
            reach = np.where(np.isfinite(value), np.abs(value) + allowed, 0)
            require(reach <= form.largest, f"a result overflows {got.dtype}")
            fits = (allowed == 0) & (reach >= form.tiny) & (value.astype(got.real.dtype) == value)
            rounding = np.where(fits | (reach == 0), 0, form.step() * reach + form.tiny)
            bounds.append(allowed + rounding)
        return Expected._of(self.value, joined(*bounds) if bounds[1:] else bounds[0])


class Tied(Expected):
    """Positions of extremes, where any of several is right."""

    winners: Array  # a row of flags for each result
    rows: Array  # which row that is

    def __getitem__(self, index: Any) -> Self:
        return self._of(self.value[index], winners=self.winners, rows=self.rows[index])

    def _against(self, got: Array) -> Expected:
        if got.dtype.kind not in "iu":
            raise BrokenTestError(f"the result is {got.dtype}, but a position is an integer")
        position = np.where((got >= 0) & (got < self.winners.shape[1]), got, 0).astype(np.intp)
        return Expected._of(np.where(self.winners[self.rows, position], position, self.value))


def bounded(value: Array, allowed: Array, term: Any = 0) -> Expected:
    """Refuses a result whose bound would accept both 0 and the loss of `term`, an average one."""
    if any(
        (loose & ~(bound < term)).any()
        for loose, bound in zip(_accepts_zero(value, allowed), parts(allowed), strict=True)
    ):
        raise BrokenTestError(
            "this check is blind: its error bound would accept a lost term, and 0 as the answer. "
            "Use the patterns of `inputs` or fewer terms, or name a wider `accumulator`."
        )
    return Expected._of(value, allowed)


def accumulated(expected: Expected, dtype: np.dtype[Any]) -> Expected:
    if dtype.kind in "biu":
        return expected
    return Accumulated._of(expected.value, expected.allowed, precision=format_of(dtype).precision)


def within_ulps(reference: ArrayLike, ulps: float, dtype: DType) -> Expected:
    """A bound that a specification gives, in units in the last place of `dtype`.

    Compute `reference` in a wider type.
    """
    value = numbers(reference, "the reference")
    if not isinstance(dtype, DType) or dtype.numpy.kind in "biuc" or value.dtype.kind == "c":
        raise BrokenTestError("ulps need a real reference, and a float type of sycl_e2e.dtypes")
    form = format_of(dtype.numpy)
    if not 0 <= ulps < 2 ** (form.precision - 1):
        raise BrokenTestError(f"ulps must be from 0 to below 2^{form.precision - 1} for {dtype}")
    value = widened(value, np.longdouble)
    magnitude = np.where(np.isfinite(value), np.abs(value), 0)
    require(magnitude <= form.largest, f"the reference overflows {dtype}")
    mantissa, exponent = np.frexp(magnitude)
    # At a power of two the gap is the one below it. Denormals all have the same.
    gap = np.ldexp(np.longdouble(1), exponent - (mantissa == 0.5) - form.precision)
    gap = np.where(magnitude > form.tiny, gap, np.longdouble(form.tiny) / 2 ** (form.precision - 1))
    return Expected._of(value, np.where(np.isfinite(value), ulps * gap, 0))


def _accepts_zero(value: Array, allowed: Array) -> Array:
    """For each part that has a bound of its own."""
    values = (value.real, value.imag) if allowed.dtype.kind == "c" else (value,)
    pairs = zip(values, parts(allowed), strict=True)
    return np.array([(bound != 0) & (bound >= np.abs(part)) for part, bound in pairs])
