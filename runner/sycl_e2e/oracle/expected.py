"""Reference values with their error bounds. A bound so loose that it proves nothing is refused."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.dtypes import DType
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import (
    POWER_OF_TWO_MANTISSA,
    Array,
    format_of,
    is_complex,
    is_integral,
    joined,
    numbers,
    parts,
    require,
    stretched,
    widened,
)

_BLIND = 1  # the vote of a result whose bound would accept the loss of most of its terms
_SEES = -1
_BLIND_CHECK = (
    "this check is blind: its error bound would accept the loss of most terms. Name a wider "
    "`accumulator`, state what the library does with `order=oracle.Order(height=..., fixed=True)`, "
    "or let `oracle.verify_reduce`, `verify_scan` or `verify_matmul` choose exact inputs."
)
_DOUBLE_OR_WIDER = "dgDG"  # numpy's codes for double and long double, real and complex


@dataclass(frozen=True)
class Expected:
    """Reference values, and the absolute error that is allowed for each result.

    If `allowed` is None, the results must be exact. A complex `allowed` holds one bound for the
    real part and one for the imaginary part.
    """

    value: Array
    allowed: Array | None = None

    def __post_init__(self) -> None:
        """Convert both fields to arrays, and refuse a bound that is too loose to catch a fault."""
        object.__setattr__(self, "value", numbers(self.value, "the expected value"))
        if self.allowed is None:
            return
        allowed = numbers(self.allowed, "`allowed`")
        allowed = stretched(allowed, self.value.shape, "`allowed`")
        object.__setattr__(self, "allowed", allowed)
        accepts_zero = _accepts_zero(self.value, allowed)
        if accepts_zero.sum() > accepts_zero.size / 2 or not np.isfinite(allowed).all():
            raise BrokenTestError(
                "this check is blind: `allowed` is not finite, or would accept 0 for most results. "
                "Give a tighter bound, or other inputs."
            )

    def __getitem__(self, index: Any) -> Self:
        """Return the values at a numpy index, with their bounds, as a new `Expected`."""
        return self._rearranged(lambda array: array[index])

    @property
    def _votes(self) -> Array | None:
        """Return 1 for each result that is blind, -1 for one that is not, and 0 with no terms."""
        return vars(self).get("votes")

    def _rearranged(self, rearrange: Callable[[Array], Array]) -> Self:
        """Return a new instance with `rearrange` applied to the values, bounds and votes."""
        fields = dict(vars(self))
        for name in ("value", "allowed", "votes"):
            if fields.get(name) is not None:
                fields[name] = rearrange(fields[name])
        return self._of(**fields)

    def _unless_blind(self) -> Self:
        """Return this instance, or raise if at least half of its results are blind."""
        votes = self._votes
        if votes is not None and votes.sum(dtype=np.int64) >= 0 and votes.any():
            raise BrokenTestError(_BLIND_CHECK)
        return self

    @classmethod
    def _of(cls, value: Any, allowed: Any = None, **more: Any) -> Self:
        """Make an instance without checking that its bound is tight enough.

        `more` gives the extra fields of a subclass.
        """
        instance = object.__new__(cls)
        if allowed is not None:
            allowed = np.asarray(allowed)
        vars(instance).update(value=np.asarray(value), allowed=allowed, **more)
        return instance

    def _against(self, got: Array) -> "Expected":
        """Return the values and bounds to compare `got` with. A subclass adapts them to `got`."""
        return self


class Accumulated(Expected):
    """Expected results of an accumulator, which may be stored in a narrower float type."""

    precision: int  # the significant bits of the accumulator

    def _against(self, got: Array) -> Expected:
        """Return the values with bounds widened by one rounding, if `got` has a narrower type."""
        if is_integral(got.dtype) or got.dtype.char in _DOUBLE_OR_WIDER:
            return self
        if format_of(got.dtype).precision >= self.precision:
            return self
        allowed = self.allowed
        if allowed is None:
            allowed = np.asarray(0)
        real_bound = _bound_after_storing(self.value.real, allowed.real, got)
        if not is_complex(self.value.dtype):
            return Expected._of(self.value, real_bound)
        imag_allowed = allowed  # a real bound applies to both parts
        if is_complex(allowed.dtype):
            imag_allowed = allowed.imag
        imag_bound = _bound_after_storing(self.value.imag, imag_allowed, got)
        return Expected._of(self.value, joined(real_bound, imag_bound))


def _bound_after_storing(value: Array, allowed: Array, got: Array) -> Any:
    """Return `allowed` plus the error of rounding the real `value` to the type of `got`."""
    form = format_of(got.dtype)
    largest_result = np.where(np.isfinite(value), np.abs(value) + allowed, 0)
    require(largest_result <= form.largest, f"a result overflows {got.dtype}")
    is_representable = value.astype(got.real.dtype) == value
    stays_exact = (allowed == 0) & (largest_result >= form.tiny) & is_representable
    rounding = form.step() * largest_result + form.tiny
    return allowed + np.where(stays_exact | (largest_result == 0), 0, rounding)


class Tied(Expected):
    """Expected positions of a minimum or maximum, where any of several equal values is right."""

    winners: Array  # a row of flags for each result, true at every position that is right
    rows: Array  # for each result, the number of its row in `winners`

    def __getitem__(self, index: Any) -> Self:
        """Return the expected positions at a numpy index, as a new `Tied`."""
        return self._of(self.value[index], winners=self.winners, rows=self.rows[index])

    def _against(self, got: Array) -> Expected:
        """Return exact positions to expect: the one in `got` if it is right, else the first tie."""
        if got.dtype.kind not in "iu":
            raise BrokenTestError(f"the result is {got.dtype}, but a position is an integer")
        in_range = (got >= 0) & (got < self.winners.shape[1])
        position = np.where(in_range, got, 0).astype(np.intp)
        is_winner = self.winners[self.rows, position]
        return Expected._of(np.where(is_winner, position, self.value))


def bounded(value: Array, allowed: Array, loss: Any = None, *, is_blind: Any = None) -> Expected:
    """Return `value` and `allowed` as an `Expected` that knows which of its results are blind.

    A result is blind if its bound would accept `loss`, the effect of losing most of its terms. A
    `loss` of 0 says that there is nothing to lose. Give `is_blind` if that is known in another way.
    """
    if is_blind is None:
        is_blind = allowed.real >= loss
    votes = np.where(is_blind, np.int8(_BLIND), np.int8(_SEES))
    if loss is not None:
        votes = votes * (loss != 0)
    shape = np.shape(value)
    return Expected._of(value, np.broadcast_to(allowed, shape), votes=np.broadcast_to(votes, shape))


def combined(
    parts: Sequence[Expected],
    join: Callable[[list[Array]], Array],
    join_votes: Callable[[list[Array]], Array],
) -> Expected:
    """Make one `Expected` of several. `join` combines their values, and then their bounds."""
    value = join([part.value for part in parts])
    if all(part.allowed is None for part in parts):
        return Expected._of(value)
    bounds = []
    votes = []
    for part in parts:
        bounds.append(np.zeros(part.value.shape) if part.allowed is None else part.allowed)
        votes.append(_SEES * (part.value != 0) if part._votes is None else part._votes)
    return Expected._of(value, join(bounds), votes=join_votes(votes))


def finished(expected: Expected, accumulator: np.dtype[Any] | None) -> Expected:
    """Refuse a blind result. If an `accumulator` was named, allow a narrower result type."""
    expected._unless_blind()
    if accumulator is None or is_integral(accumulator):
        return expected
    return Accumulated._of(**vars(expected), precision=format_of(accumulator).precision)


def within_ulps(reference: ArrayLike, ulps: float, dtype: DType) -> Expected:
    """Return an `Expected` that accepts results within `ulps` units in the last place of `dtype`.

    Use this for a bound that a specification gives. Compute `reference` in a wider type.
    """
    value = numbers(reference, "the reference")
    if not isinstance(dtype, DType) or dtype.numpy.kind in "biuc" or is_complex(value.dtype):
        raise BrokenTestError("ulps need a real reference, and a float type of sycl_e2e.dtypes")
    form = format_of(dtype.numpy)
    fraction_bits = form.precision - 1
    if not 0 <= ulps < 2**fraction_bits:
        raise BrokenTestError(f"ulps must be from 0 to below 2^{fraction_bits} for {dtype}")
    value = widened(value, np.longdouble)
    magnitude = np.where(np.isfinite(value), np.abs(value), 0)
    require(magnitude <= form.largest, f"the reference overflows {dtype}")

    # An ulp is the gap between two neighbouring floats. At a power of two, use the gap below.
    mantissa, exponent = np.frexp(magnitude)
    exponent = np.where(mantissa == POWER_OF_TWO_MANTISSA, exponent - 1, exponent)
    normal_gap = np.ldexp(np.longdouble(1), exponent - form.precision)
    denormal_gap = np.longdouble(form.tiny) / 2**fraction_bits
    gap = np.where(magnitude > form.tiny, normal_gap, denormal_gap)
    return Expected._of(value, np.where(np.isfinite(value), ulps * gap, 0))


def _accepts_zero(value: Array, allowed: Array) -> Array:
    """Return a mask of the results whose bound is not 0, and is wide enough to accept 0.

    The mask has an extra first axis, with one entry for a real bound and two for a complex one.
    """
    values: tuple[Array, ...] = (value,)
    if is_complex(allowed.dtype):
        values = (value.real, value.imag)
    masks = []
    for part, bound in zip(values, parts(allowed), strict=True):
        masks.append((bound != 0) & (bound >= np.abs(part)))
    return np.array(masks)
