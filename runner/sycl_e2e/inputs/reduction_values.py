"""Chooses the values that expose a faulty reduction, for each operator and pattern.

In `values[index] = draw()`, Python calls `draw()` before it computes `index`. Keep that order if
both use random numbers, or every seed will give other inputs.
"""

import math
from typing import Any

import numpy as np

from sycl_e2e import oracle
from sycl_e2e.dtypes import (
    BIT_AND,
    BIT_XOR,
    DOUBLE,
    FLOAT,
    MAXIMUM,
    MINIMUM,
    MULTIPLIES,
    PLUS,
    Op,
    float_info,
)
from sycl_e2e.inputs.rows import TURNS, Rows
from sycl_e2e.oracle.arrays import DOUBLE_PRECISION, Array, is_complex

LARGEST_DRAW = 2**62  # integers are drawn as int64, so keep them well within its range

# The most non-zero terms in a "full" sum, by the bytes of its type. With more, the error bound
# would be useless.
_MOST_FULL_TERMS = {2: 16, 4: 4096, 8: 2**24}
_MOST_SCALING = 3  # a row of an "exact" float sum is scaled by 2^n, for n from -3 to 3
_SPECIAL_ADDEND_BY_TURN = np.array([np.nan, np.inf, np.inf, -np.inf])

# Besides its decisive value, a row has up to this many of each of these.
_TIES = 3
_FULL_FACTORS = 7
_EXACT_FACTORS = 6

# The input of a minimum or maximum is drawn as ranks from 0 to 1. The highest rank wins.
_HIGHEST_LOSING_RANK = 0.875
_LOWEST_WINNING_RANK = 0.89
_WINNING_RANK_SPREAD = 0.1
_ONE_SIDED_SCALE = 0.49  # keeps every rank below 0.5, which stands for the value 0
_TOP_RANK = 0.999  # below 1, so that a rank never overflows an integer type
_FLOAT_SPREAD = 2000  # the width of the range of floats that the ranks stand for
_LOW_BITS = 0xFFF  # the bits of a 64-bit integer that a rank, being a double, cannot fill


def exact_limit(dtype: np.dtype[Any]) -> int:
    """Return the largest total up to which whole numbers of this type add up exactly."""
    if dtype.kind in "iu":
        return int(np.iinfo(dtype).max)
    precision = float_info(dtype).nmant + 1
    limit = int(2**precision)
    if precision == DOUBLE_PRECISION:
        return limit - 1  # the oracle computes in double, and cannot tell 2^53 from 2^53 + 1
    return limit


def values_for(rows: Rows, op: Op, dtype: np.dtype[Any], pattern: str) -> Array:
    """Return random rows of this type and pattern, each the input of one reduction with `op`."""
    if is_complex(dtype):
        values = _complex_values(rows, op, dtype, pattern)
    elif pattern == "ties":
        values = _with_ties(rows, op, dtype)
    elif pattern == "nan":
        values = _with_nans(rows, op, dtype)
    elif op is BIT_XOR or (op is PLUS and dtype.kind == "u"):
        values = rows.any_integers(dtype)  # every bit of every value counts, and nothing overflows
    elif dtype.kind == "b":
        values = _flags(rows) ^ oracle.identity(op, dtype)
    elif op is PLUS:
        values = _addends(rows, dtype, pattern)
    elif op is MULTIPLIES:
        values = _factors(rows, dtype, pattern)
    elif op in (MINIMUM, MAXIMUM):
        values = _extremes(rows, op, dtype, pattern)
    elif op is BIT_AND:
        values = ~_bits(rows, dtype)
    else:
        values = _bits(rows, dtype)
    return values.astype(dtype, copy=False)


def _complex_values(rows: Rows, op: Op, dtype: np.dtype[Any], pattern: str) -> Array:
    """Return rows of complex terms for a sum, or of complex factors for a product."""
    part_type = DOUBLE.numpy
    if dtype.itemsize == 2 * FLOAT.numpy.itemsize:
        part_type = FLOAT.numpy
    real = values_for(rows, op, part_type, pattern)
    if op is PLUS:
        return real + 1j * values_for(rows, op, part_type, pattern)

    # Multiplying by i is exact. Any other rotation rounds, so only "full" uses one, and only for
    # the few factors that round anyway.
    angles = rows.rng.random(rows.shape)
    times_i = rows.integers_below(2, *rows.shape)
    values: Array = real * np.where(times_i, 1j, 1)
    rotation: Any = 1
    if pattern == "full":
        may_round = np.abs(real) != 1
        rotation = np.exp(1j * angles * may_round)
    values *= rotation
    return values


def _with_ties(rows: Rows, op: Op, dtype: np.dtype[Any]) -> Array:
    """Return rows in which the minimum or maximum appears at several positions."""
    values = values_for(rows, op, dtype, "exact")
    extreme = op.numpy.reduce(values, -1, keepdims=True)
    values[rows.random_positions(_TIES)] = extreme
    return values


def _with_nans(rows: Rows, op: Op, dtype: np.dtype[Any]) -> Array:
    """Return rows for a minimum or maximum, of which three in every four contain NaN."""
    values = values_for(rows, op, dtype, "exact")
    stays_without_nan = rows.numbers() % TURNS == 3
    values[rows.decisive_positions()] = np.where(stays_without_nan, 1, np.nan)
    values[rows.with_turn(2), -1] = np.nan
    return values


def _flags(rows: Rows) -> Array:
    """Return rows of bools that are nearly all false. A row has one, two or no true values."""
    flags = np.zeros(rows.shape, bool)
    # Only rows of turn 2 keep this second flag, which tells `or` from `xor`.
    flags[rows.random_positions(1)] = True
    flags[rows.with_turn(0)] = False
    flags[rows.with_turn(1)] = False
    flags[rows.decisive_positions()] = True
    flags[rows.with_turn(3)] = False
    return flags


def _bits(rows: Rows, dtype: np.dtype[Any]) -> Array:
    """Return rows of integers for a bitwise or.

    In each row, a quarter of the bits are random in every value. Half of the bits are each set in
    only one value. The other bits are never set.
    """
    width = dtype.itemsize * 8
    unsigned = np.dtype(f"u{dtype.itemsize}")
    # Each row goes round the bits from a random one, and has a mask for each bit in that order.
    first_bit = rows.integers_below(width, rows.count, 1)
    bit_numbers = (first_bit + np.arange(width)) % width
    masks = (np.uint64(1) << bit_numbers.astype(np.uint64)).astype(unsigned)

    last_quarter = masks[:, -(width // 4) :]
    noise_mask = np.bitwise_or.reduce(last_quarter, axis=1, keepdims=True)
    values = rows.any_integers(unsigned) & noise_mask
    half = width // 2
    values[rows.random_positions(half - 1)] |= masks[:, 1:half]
    values[rows.decisive_positions()] |= masks[:, 0]
    return np.asarray(values.view(dtype))


def _addends(rows: Rows, dtype: np.dtype[Any], pattern: str) -> Array:
    """Return rows of signed integers or floats to sum. Pad with zeros a row that is too long."""
    most_terms = exact_limit(dtype)
    if pattern == "full":
        most_terms = _MOST_FULL_TERMS.get(dtype.itemsize, _MOST_FULL_TERMS[8])
    stride = math.ceil(rows.length / most_terms)
    terms = math.ceil(rows.length / stride)

    values: Array
    if pattern == "full":
        magnitudes = 1 + rows.rng.random((rows.count, terms))
        values = magnitudes * rows.signs(rows.count, 1)
    else:
        values = _exact_addends(rows, dtype, terms)
    if stride > 1:
        values = _spread_out(rows, values, stride)
    if pattern == "special":
        values[rows.with_turn(2), 0] = -np.inf  # this meets +inf, to give NaN
        values[rows.decisive_positions()] = _SPECIAL_ADDEND_BY_TURN[rows.numbers() % TURNS]
    return values


def _exact_addends(rows: Rows, dtype: np.dtype[Any], terms: int) -> Array:
    """Return rows of `terms` non-zero values that this type can sum exactly in any order."""
    largest_term = min(exact_limit(dtype), LARGEST_DRAW) // terms
    values = 1 + rows.integers_below(largest_term, rows.count, terms)
    # Rows of turns 0 and 2 have mixed signs. Turn 1 stays positive, and turn 3 is negative.
    for turn in (0, 2):
        mixed = values[rows.with_turn(turn)]
        signs = rows.integers_below(2, *mixed.shape) * 2 - 1
        mixed *= signs
    values[rows.with_turn(3)] *= -1
    if dtype.kind != "i":
        exponents = rows.integers_below(2 * _MOST_SCALING + 1, rows.count, 1) - _MOST_SCALING
        values = np.ldexp(values, exponents)
    return values


def _spread_out(rows: Rows, values: Array, stride: int) -> Array:
    """Return full-length rows that have these values at every `stride`-th position, and else 0.

    Each row is shifted by one from the row before it, so `stride` rows cover every position.
    """
    sparse = np.zeros((*values.shape, stride), values.dtype)
    sparse[np.arange(rows.count), :, rows.numbers() % stride] = values
    sparse = sparse.reshape(rows.count, -1)[:, : rows.length]
    # Reverse the rows, so that row 0 has a value at the last position.
    return sparse[:, ::-1].copy()


def _factors(rows: Rows, dtype: np.dtype[Any], pattern: str) -> Array:
    """Return rows to multiply, whose product does not overflow a signed type or become 0."""
    if dtype.kind == "u" and dtype != np.uint16:
        return rows.any_integers(dtype) | 1  # even factors would soon wrap the product to 0
    if dtype.kind in "iu":
        return _small_integer_factors(rows, dtype)
    values = rows.signs(*rows.shape)
    if pattern == "full":
        near_one = 0.75 + rows.rng.random((rows.count, _FULL_FACTORS))
        values[rows.random_positions(_FULL_FACTORS)] = near_one
        clearly_above_one = 1.25 + rows.rng.random(rows.count) / 2
        values[rows.decisive_positions()] = clearly_above_one
    else:
        two_or_half = 2 ** rows.signs(rows.count, _EXACT_FACTORS)
        values[rows.random_positions(_EXACT_FACTORS)] = two_or_half
        four_or_quarter = 4 ** rows.signs(rows.count)
        values[rows.decisive_positions()] = four_or_quarter
    return values


def _small_integer_factors(rows: Rows, dtype: np.dtype[Any]) -> Array:
    """Return rows of 1 and -1, with as many factors of 3 and 5 as cannot overflow the product."""
    if dtype.kind == "u":
        values = np.ones(rows.shape)
        limit = 2**31  # C++ multiplies uint16 values as signed int
    else:
        values = rows.signs(*rows.shape)
        limit = np.iinfo(dtype).max
    count = int(math.log(limit, 5)) - 1  # leave room for the decisive factor
    three_or_five = 3 + 2 * rows.integers_below(2, rows.count, count)
    values[rows.random_positions(count)] = three_or_five
    values[rows.decisive_positions()] = 3
    return values


def _extremes(rows: Rows, op: Op, dtype: np.dtype[Any], pattern: str) -> Array:
    """Return rows for a minimum or maximum, each with one value that clearly wins."""
    ranks = rows.rng.random(rows.shape) * _HIGHEST_LOSING_RANK
    ranks[rows.with_turn(0)].sort()  # so that every slot of a scan changes
    winning_ranks = _LOWEST_WINNING_RANK + rows.rng.random(rows.count) * _WINNING_RANK_SPREAD
    ranks[rows.decisive_positions()] = winning_ranks
    if pattern == "one_sided":
        # Every value loses against 0, which exposes a kernel that starts from 0.
        ranks *= _ONE_SIDED_SCALE
    winning_infinity = np.inf
    if op is MINIMUM:
        ranks = _TOP_RANK - ranks
        winning_infinity = -np.inf

    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        integers = (ranks * 2.0**info.bits + info.min).astype(dtype)
        if info.bits == 64:
            integers ^= rows.any_integers(dtype) & _LOW_BITS
        return integers
    values = (ranks - 0.5) * _FLOAT_SPREAD
    values += np.copysign(1, values)  # move away from zeros and denormals
    if pattern == "special":
        values[rows.with_turn(0), -1] = winning_infinity
        values[rows.with_turn(1)] = -winning_infinity
        values[rows.with_turn(2), : rows.length // 2] = -winning_infinity
    return values
