"""The expected sums, and prefix sums, of real terms along the last axis."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sycl_e2e.oracle.arrays import (
    DOUBLE_PRECISION,
    POWER_OF_TWO_MANTISSA,
    Array,
    Format,
    require,
)
from sycl_e2e.oracle.expected import Expected, bounded
from sycl_e2e.oracle.order import (
    ANY_ORDER,
    Order,
    Sums,
    loss_of_most_terms,
    step_of,
    summation_error,
)

_BLOCK = 1 << 15  # elements; a block of doubles stays in the cache
_GLANCE = 16  # terms of each row, among which one will round if the terms are random
_NUMPYS_HEIGHT = 128  # of the reference's own additions, which are pairwise
_SMALLEST_SQUARE = float(np.finfo(np.float64).tiny)


class Rules(NamedTuple):
    """How a device combines the terms, and what it is allowed to do to them."""

    tiny: float  # a term of a smaller magnitude may be read as 0
    running: bool = False  # true for a scan, which gives a result after each term
    atomic: bool = False  # float atomics may round toward zero
    propagate_nan: bool = False  # NaN wins a minimum or maximum
    order: Order = ANY_ORDER

    def step(self, form: Format) -> float:
        return step_of(form, self.order, truncating=self.atomic)


class _Measured(NamedTuple):
    """Sums over the terms of each result. All but `value` leave out terms that are not finite."""

    value: Any
    total: Any
    magnitude: Any
    count: Any
    squares: Any
    denormal: Any  # the magnitude of the terms that may be read as 0


def expected_sum(terms: Array, form: Format, rules: Rules) -> Expected:
    """Return the expected sums of real terms that a device adds in the format `form`."""
    measured = _measure_rows(terms, form, rules)
    # This equals the sum of the positive terms or of the negative terms, whichever is larger.
    largest_partial = ((measured.magnitude + np.abs(measured.total)) / 2).astype(np.float64)
    require(largest_partial <= form.largest, "some order of this sum overflows")
    is_exact = _sums_exactly(terms, largest_partial, form, rules.tiny)
    if is_exact.all():
        if rules.running:
            return Expected._of(np.cumsum(terms.astype(np.float64, copy=False), -1))
        return Expected._of(measured.value.astype(np.float64))

    reference_height: Any = _NUMPYS_HEIGHT
    if rules.running:
        measured = _measure(terms, form, rules, running=True)
        reference_height = measured.count
    count = measured.count
    sums = Sums(measured.total, measured.magnitude, count, measured.squares)
    # The bound of Jeannerod and Rump (2018). Adding zero is exact, so count only the other terms.
    additions = np.maximum(count - 1, 0)
    allowed = (additions * rules.step(form)) * sums.magnitude
    if rules.order != ANY_ORDER:
        stated = summation_error(sums, rules.order, rules.step(form))
        allowed = np.minimum(
            allowed, stated + reference_height * form.wide_roundoff * sums.magnitude
        )
    allowed += additions * form.tiny + measured.denormal  # a partial sum may be flushed to 0, too
    if is_exact.any() or not np.isfinite(measured.value[..., -1]).all():
        allowed = np.where(is_exact | ~np.isfinite(measured.value), 0, allowed)
    allowed = allowed.astype(np.float64, copy=False)
    if rules.running and not rules.order.fixed and _surely_sees(allowed, sums):
        return Expected._of(measured.value, allowed)
    # A single denormal term may be lost, and that is no reason to refuse the check.
    loss = np.where(count > 1, loss_of_most_terms(sums), 0)
    return bounded(measured.value, allowed, loss)


def _surely_sees(allowed: Array, sums: Sums) -> bool:
    """Return True if no result can be blind. This looks at few results, so that a scan is quick.

    Along a scan the bound and the terms' magnitude only grow. So it is enough to compare the end
    of each stretch with its beginning.
    """
    length = allowed.shape[-1]
    if length < _GLANCE**2:
        return False
    starts = np.unique(np.geomspace(1, length, 4 * _GLANCE).astype(int)) - 1
    ends = np.append(starts[1:] - 1, length - 1)
    counts = np.broadcast_to(sums.terms, allowed.shape)[..., ends]
    least_loss = sums.magnitude[..., starts] / (2 * np.sqrt(np.maximum(counts, 1)))
    return bool((allowed[..., ends] < least_loss).all())


def blocks(shape: tuple[int, ...]) -> Iterator[tuple[slice, list[slice]]]:
    """Divide a 2-D shape into blocks. Yield each group of rows, with the groups of columns."""
    rows, columns = shape
    column_groups = [slice(start, start + _BLOCK) for start in range(0, columns, _BLOCK)]
    rows_in_block = max(_BLOCK // columns, 1)
    for start in range(0, rows, rows_in_block):
        yield slice(start, start + rows_in_block), column_groups


def _measure_rows(terms: Array, form: Format, rules: Rules) -> _Measured:
    """Return the sums over each whole row, with a last axis of length 1."""
    if terms.size <= _BLOCK:
        return _measure(terms, form, rules, running=False)
    rows = terms.reshape(-1, terms.shape[-1])
    table = np.empty((len(_Measured._fields), len(rows)), form.wide)
    for some_rows, column_groups in blocks(rows.shape):
        parts = np.empty((*table[:, some_rows].shape, len(column_groups)), form.wide)
        for number, columns in enumerate(column_groups):
            measured = _measure(rows[some_rows, columns], form, rules, running=False)
            for field, value in enumerate(measured):
                parts[field, :, number : number + 1] = value
        table[:, some_rows] = parts.sum(-1)
    return _Measured(*table.reshape(-1, *terms.shape[:-1], 1))


def _measure(terms: Array, form: Format, rules: Rules, *, running: bool) -> _Measured:
    """Return the sums over each row, or if `running` over each prefix of each row."""

    def add_up(array: Array, *, in_place: bool = False) -> Any:
        if running:
            return np.cumsum(array, -1, out=array if in_place else None)
        return array.sum(-1, keepdims=True)

    wide = terms.astype(form.wide, order="C")
    value = total = add_up(wide)
    magnitudes = np.abs(wide, out=wide).astype(np.float64, copy=False)
    if not np.isfinite(value[..., -1:]).all():
        is_finite = np.isfinite(magnitudes)
        total = add_up(np.where(is_finite, terms, 0).astype(form.wide))
        magnitudes[~is_finite] = 0
    count = np.asarray(float(terms.shape[-1]))
    if running:
        count = np.arange(1.0, terms.shape[-1] + 1)
    denormal = 0.0
    if magnitudes.min(initial=np.inf) < rules.tiny:
        is_small = magnitudes < rules.tiny
        count = count - add_up(magnitudes == 0)
        if magnitudes[is_small].any():
            denormal = add_up(magnitudes * is_small)
    squares = 0.0
    if rules.order.fixed:
        squares = add_up(np.square(magnitudes), in_place=True) + count * _SMALLEST_SQUARE
    magnitude = add_up(magnitudes, in_place=True)
    return _Measured(value, total, magnitude, count, squares, denormal)


def _sums_exactly(terms: Array, largest_partial: Array, form: Format, tiny: float) -> Array:
    """Return a flag for each row: whether its terms can be added in any order with no rounding.

    That is so if every term is a multiple of the gap between floats at the largest partial sum.
    """
    mantissa, exponent = np.frexp(largest_partial)
    # A power of two can use the smaller gap below it. Not so for doubles: there `largest_partial`
    # is itself rounded, and the true value may be above the power of two.
    if form.precision < DOUBLE_PRECISION:
        exponent[mantissa == POWER_OF_TWO_MANTISSA] -= 1
    gap = np.maximum(np.ldexp(1.0, exponent - form.precision), tiny)
    if terms.size > _BLOCK and not (at_a_glance := _are_multiples(terms[..., :_GLANCE], gap)).any():
        return at_a_glance
    return _are_multiples(terms, gap)


def _are_multiples(terms: Array, gap: Array) -> Array:
    wide = terms.astype(np.float64, copy=False)
    is_multiple = (np.rint(wide / gap) * gap == wide) | ~np.isfinite(wide)
    return np.asarray(is_multiple.all(-1, keepdims=True))
