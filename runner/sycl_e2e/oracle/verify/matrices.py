"""`verify_matmul`."""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from sycl_e2e.dtypes import BOOL, DType, FactorFormat
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import Array, format_of, is_integral
from sycl_e2e.oracle.factors import format_of_factors
from sycl_e2e.oracle.verify import exact
from sycl_e2e.oracle.verify.exact import SMALL, Types
from sycl_e2e.oracle.verify.sums import SumProbe

_DISTINCT = 61  # rows of a, and columns of b. So the reference costs next to nothing
_ROUNDS = 2
_UNPAIRED = 5
_LARGE_PAIRS = 2
_LARGEST_FACTOR = 256  # every format of factors holds this power of two
_FORMAT_NAMES = {11: "TF32, or half", 8: "bfloat16", 4: "FP8 E4M3", 3: "FP8 E5M2"}


class _Pair(NamedTuple):
    """The distinct rows of a and columns of b, for a window of K. All other factors are 0."""

    window: range
    a: Array
    b: Array


def verify_matmul(
    function: Callable[[Array, Array], Any],
    dtype: DType,
    m: int,
    n: int,
    k: int,
    *,
    accumulator: DType | None = None,
    factors: FactorFormat | DType | None = None,
    seed: int = 0,
) -> None:
    """Raise AssertionError, with a diagnosis, unless `function(a, b)` gives `a @ b`.

    The function gets numpy arrays of the shapes (m, k) and (k, n). It may use any order, in the
    type `accumulator` or a wider one, and may round its inputs to the format `factors`.
    """
    __tracebackhide__ = True
    types = Types(dtype, accumulator)
    if types.accumulator is BOOL:
        raise BrokenTestError("name the `accumulator` in which these bools are counted")
    if short := format_of_factors(factors):
        types.largest_term = min(types.largest_term, 1 << short.precision)
    sizes = exact.size_of(m, "m"), exact.size_of(n, "n"), exact.size_of(k, "k")
    rng = np.random.default_rng(seed)
    for units in itertools.product(types.units, repeat=2):
        _MatrixProbe(function, types, sizes, units, rng).verify()


class _MatrixProbe:
    """Tries a matrix product. The real factors are multiplied by `units` before each call."""

    def __init__(
        self,
        function: Callable[[Array, Array], Any],
        types: Types,
        sizes: tuple[int, int, int],
        units: tuple[complex, ...],
        rng: Generator,
    ) -> None:
        self._function = function
        self._types = types
        self._m, self._n, self._k = sizes
        self._units = units
        self._rng = rng
        self._distinct = min(self._m, _DISTINCT), min(self._n, _DISTINCT)
        self._got: Array = np.zeros(0)
        self._expected: Array = np.zeros(0)

    def verify(self) -> None:
        largest = min(SMALL, self._types.largest_term)
        if self._types.limit < self._k * SMALL**2:
            largest = 1  # so that it takes the fewest calls
        elements = self._k * (self._m + self._n)
        windows = self._types.windows(self._k, 2 * largest**2, elements)
        for window in windows:
            for _ in range(_ROUNDS if len(windows) == 1 else 1):
                pair = self._cancelling(window, largest)
                if (is_wrong := self._try(pair)).any():
                    seen = self._seen(is_wrong)
                    raise AssertionError(f"{self._diagnose(pair, is_wrong)} ({seen})")
        if (is_wrong := self._try(self._with_large_partial_sums(windows[0]))).any():
            raise AssertionError(f"{exact.blame_accumulator(self._types)} ({self._seen(is_wrong)})")
        if (is_wrong := self._try(self._with_long_factors())).any():
            raise AssertionError(
                f"{self._blame_factors(self._got[is_wrong])} ({self._seen(is_wrong)})"
            )

    def _cancelling(self, window: range, largest: int) -> _Pair:
        """Return factors that are not 0. Most terms cancel in pairs, so the results are small."""
        rows, columns = self._distinct
        signed = self._types.is_signed
        a = exact.nonzero(self._rng, (rows, len(window)), largest, signed=signed).astype(np.int64)
        b = exact.nonzero(self._rng, (len(window), columns), largest, signed=signed).astype(
            np.int64
        )
        if signed:
            pairs = max(len(window) - _UNPAIRED + 1, 0) // 2
            first, second = self._rng.permutation(len(window))[: 2 * pairs].reshape(2, pairs)
            a[:, second] = a[:, first]
            b[second] = -b[first]
        return _Pair(window, a, b)

    def _with_large_partial_sums(self, window: range) -> _Pair:
        """Return short factors, some of whose partial sums need most of the accumulator's bits."""
        types = self._types
        pair = self._cancelling(window, 1)
        if is_integral(types.accumulator.numpy):
            large = min(math.isqrt(types.limit // len(window)), types.largest_term)
            return _Pair(window, np.full_like(pair.a, large), np.full_like(pair.b, large))
        pairs = min(_LARGE_PAIRS, (len(window) - 1) // 2)
        room = math.isqrt(types.limit // (8 * _LARGE_PAIRS))
        if types.largest_term < exact.exact_limit(types.numpy) or types.numpy.itemsize < 4:
            room = min(room, _LARGEST_FACTOR)
        large = 1 << max(room.bit_length() - 1, 0)
        places = self._rng.choice(len(window), 2 * pairs, replace=False)
        pair.a[:, places] = large
        pair.b[places] = np.array([large, -large] * pairs, np.int64)[:, None]
        return pair

    def _with_long_factors(self) -> _Pair:
        """Return factors that use every bit, in a and in b. Each result has one term, or none."""
        rows, columns = self._distinct
        largest = min(self._types.largest_term, exact.exact_limit(self._got.dtype)) - 1
        odd_numbers = self._rng.integers(largest // 2, largest + 1, max(rows, columns)) | 1
        a = np.zeros((rows, min(self._k, 2)), np.int64)
        b = np.zeros((min(self._k, 2), columns), np.int64)
        a[:, 0] = odd_numbers[:rows]
        b[0, ::2] = 1
        if self._k > 1:
            a[:, 1] = 1
            b[1, 1::2] = odd_numbers[1:columns:2]
        return _Pair(range(len(b)), a, b)

    def _blame_factors(self, wrong: Array) -> str:
        """Name the format that has as many significant bits as these wrong results."""
        wholes = np.abs(wrong[np.isfinite(wrong)].astype(np.int64))
        lowest_bits = np.maximum(wholes & -wholes, 1)
        bits = int((wholes // lowest_bits).max(initial=0)).bit_length()
        if is_integral(wrong.dtype) or bits >= format_of(wrong.dtype).precision or not bits:
            return "a product with a long factor is wrong"
        name = _FORMAT_NAMES.get(bits, f"{bits} bits")
        return f"the factors were rounded to {name}; if that is meant, say so with `factors`"

    def _diagnose(self, pair: _Pair, is_wrong: Array) -> str:
        row, column = map(int, np.unravel_index(is_wrong.argmax(), is_wrong.shape))

        def one_result(terms: Array) -> Array:
            a = np.zeros((self._m, self._k), self._types.numpy)
            b = np.zeros((self._k, self._n), self._types.numpy)
            a[row] = terms
            b[:, column] = 1
            return np.asarray(self._call(a, b)[row, column])

        probe = SumProbe(one_result, self._types, self._k, self._rng)
        probe.latest = self._got[row, column]
        if why := probe.blame_start():
            return why
        if why := probe.blame_terms(pair.window, noun="k"):
            if why.endswith(f"from 0 to {self._k - 1} is lost"):
                why += ": it is never written, or rows or columns are mixed up"
            return f"in result [{row}, {column}], {why}"
        if not self._try(pair).any():
            return exact.AT_TIMES
        if not self._try(self._cancelling(pair.window[:_UNPAIRED], 1)).any():
            return exact.blame_accumulator(self._types)
        return "single terms count once, so rows or columns may be mixed up"

    def _seen(self, is_wrong: Array) -> str:
        rows, columns = np.nonzero(is_wrong)
        first = rows[0], columns[0]
        return (
            f"{len(rows)} of {is_wrong.size} results are wrong, "
            f"in rows {rows.min()} to {rows.max()} and columns {columns.min()} to {columns.max()}; "
            f"the first is {self._got[first]}, expected {self._expected[first]:.0f}"
        )

    def _try(self, pair: _Pair) -> Array:
        """Call the function on copies of the pair's rows and columns. Return where it is wrong."""
        rows = self._rng.permutation(self._m) % self._distinct[0]
        columns = self._rng.permutation(self._n) % self._distinct[1]
        some = slice(pair.window.start, pair.window.stop)
        a = np.zeros((self._distinct[0], self._k), self._types.numpy)
        a[:, some] = pair.a
        b = np.zeros((self._k, self._n), self._types.numpy)
        np.take(pair.b.astype(b.dtype), columns, axis=1, out=b[some], mode="clip")
        self._got = self._call(a[rows], b)
        product = pair.a.astype(np.float64) @ pair.b.astype(np.float64)
        self._expected = product.astype(np.int64)[rows][:, columns]
        return exact.differs(self._got, self._expected)

    def _call(self, a: Array, b: Array) -> Array:
        inputs = [exact.times(a, self._units[0]), exact.times(b, self._units[1])]
        return exact.call(self._function, inputs, (self._m, self._n), math.prod(self._units))
