"""Each bound against exact arithmetic, rounded step by step in random orders."""

from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sycl_e2e import dtypes as t
from sycl_e2e import inputs, oracle
from sycl_e2e.errors import BrokenTestError

SEEDS = st.integers(0, 2**32).map(np.random.default_rng)
FLOATS = st.sampled_from([*t.FLOATS, t.BFLOAT16])
COMPLEX = st.sampled_from([t.COMPLEX64, t.COMPLEX128])
WIDER = st.sampled_from([(t.HALF, t.FLOAT), (t.BFLOAT16, t.FLOAT), (t.FLOAT, t.DOUBLE)])
ORDERS = range(5)


class Machine:
    """Arithmetic on fractions with all the freedom of a device: order, FMA, flushing."""

    def __init__(self, rng, dtype):
        info = t.float_info(dtype.numpy)
        self.rng, self.bits, self.tiny = rng, info.nmant + 1, F(float(info.tiny))
        self.flushes, self.truncates = rng.random() < 0.5, self.bits < 16 and rng.random() < 0.5

    def ulp(self, x):
        x = max(abs(x), self.tiny)
        power = F(2) ** (x.numerator.bit_length() - x.denominator.bit_length())
        return (power if power <= x else power / 2) / 2 ** (self.bits - 1)

    def round(self, x):
        if self.flushes and abs(x) < self.tiny:
            return F(0)
        return (int if self.truncates else round)(x / self.ulp(x)) * self.ulp(x)

    def read(self, array):
        return [self.round(F(float(x))) for x in np.ravel(array)]

    def fold(self, terms, combine):
        terms = list(terms)
        if self.rng.random() < 0.5:  # a chain, which errs most
            terms = [terms[n] for n in self.rng.permutation(len(terms))]
            while terms[1:]:
                terms.append(combine(terms.pop(), terms.pop()))
        while terms[1:]:
            terms.append(combine(*(terms.pop(self.rng.integers(len(terms))) for _ in "ab")))
        return terms[0]

    def sum(self, terms):
        return self.round(self.fold(terms, lambda a, b: self.round(a + b)))

    def times(self, a, b):
        """Of complex numbers, as pairs. One product of each part may be fused."""
        fused = (lambda x: x) if self.rng.random() < 0.5 else self.round
        real = fused(a[0] * b[0]) - self.round(a[1] * b[1])
        return self.round(real), self.round(fused(a[0] * b[1]) + self.round(a[1] * b[0]))

    def pairs(self, array):
        return list(zip(self.read(np.real(array)), self.read(np.imag(array)), strict=True))

    def divide(self, x, n):
        """By a reciprocal that is up to 2.5 ulps off."""
        reciprocal = self.round(1 / self.round(F(n)))
        return self.round(x * (reciprocal + int(self.rng.choice((-2, 2))) * self.ulp(reciprocal)))


def stored(dtype, real, imag=0):
    return np.array(complex(real, imag) if dtype.numpy.kind == "c" else float(real), dtype.numpy)


def normal(rng, dtype, *shape):
    values = rng.normal(size=shape) + 1j * rng.normal(size=shape)
    return (values if dtype.numpy.kind == "c" else values.real).astype(dtype.numpy)


@given(SEEDS, WIDER, st.integers(1, 100))
def test_a_sum_in_a_wider_accumulator_stored_in_either_type(rng, types, length):
    (narrow, wide), row = types, normal(rng, types[0], length)
    row[2::9] = t.float_info(narrow.numpy).tiny / 2
    expected = oracle.reduce(t.PLUS, row, accumulator=wide)
    for _ in ORDERS:
        outer = Machine(rng, narrow)
        total = Machine(rng, wide).sum(outer.read(row))
        oracle.assert_matches(stored(wide, total), expected)
        oracle.assert_matches(stored(narrow, outer.round(total)), expected)
    assert oracle.wrong(stored(wide, total - max(outer.read(row), key=abs)), expected)


@given(SEEDS, WIDER, st.integers(1, 30))
def test_a_product_in_a_wider_accumulator(rng, types, length):
    (narrow, wide), row = types, rng.uniform(0.7, 1.4, length).astype(types[0].numpy)
    expected = oracle.reduce(t.MULTIPLIES, row, accumulator=wide)
    for m in (Machine(rng, wide) for _ in ORDERS):
        product = m.fold(m.read(row), lambda a, b, m=m: m.round(a * b))
        oracle.assert_matches(stored(wide, product), expected)
        oracle.assert_matches(stored(narrow, Machine(rng, narrow).round(product)), expected)
    assert oracle.wrong(stored(wide, product * F(1001, 1000)), expected)


@given(SEEDS, COMPLEX, st.integers(1, 20))
def test_a_complex_product(rng, dtype, length):
    row = normal(rng, dtype, length)
    expected = oracle.reduce(t.MULTIPLIES, row)
    for m in (Machine(rng, dtype) for _ in ORDERS):
        got = stored(dtype, *m.fold(m.pairs(row), m.times))
        oracle.assert_matches(got, expected)
    assert oracle.wrong(got * dtype.numpy.type(1 + 1e-4j), expected)


@given(SEEDS, FLOATS | COMPLEX, st.integers(1, 6), st.booleans())
def test_a_matrix_product_with_alpha_and_beta(rng, dtype, depth, scales_first):
    depth *= 1 if dtype.numpy.itemsize == 2 else 4
    a, b, (alpha, beta, c) = (normal(rng, dtype, n) for n in (depth, depth, 3))
    expected = oracle.matmul(a, b, alpha=alpha, beta=beta, c=c)
    for m in (Machine(rng, dtype) for _ in ORDERS):
        (scale, *added), left = m.pairs([alpha, beta, c]), m.pairs(a)
        terms = list(
            map(m.times, [m.times(scale, x) for x in left] if scales_first else left, m.pairs(b))
        )
        if not scales_first:
            terms = [m.times(scale, list(map(m.sum, zip(*terms, strict=True))))]
        got = stored(dtype, *map(m.sum, zip(*terms, m.times(*added), strict=True)))
        oracle.assert_matches(got, expected)
    lost = max(
        *(complex(alpha) * a.astype(complex) * b.astype(complex)), complex(beta * c), key=abs
    )
    assert oracle.wrong(got - stored(dtype, lost.real, lost.imag), expected)


@given(SEEDS, WIDER, st.integers(1, 100))
def test_a_matrix_product_in_a_wider_accumulator(rng, types, depth):
    (narrow, wide), a, b = types, normal(rng, types[0], depth), normal(rng, types[0], depth)
    a[2::9] = t.float_info(narrow.numpy).tiny / 2
    expected = oracle.matmul(a, b, accumulator=wide)
    for _ in ORDERS:
        outer, m = Machine(rng, narrow), Machine(rng, wide)
        factors = zip(outer.read(a), outer.read(b), strict=True)
        total = m.sum(m.round(x * y) for x, y in factors)
        oracle.assert_matches(stored(wide, total), expected)
        oracle.assert_matches(stored(narrow, outer.round(total)), expected)


@given(SEEDS, st.sampled_from(t.FLOATS), st.integers(2, 16), st.integers(0, 1), st.booleans())
def test_mean_and_variance(rng, dtype, length, ddof, offset):
    length *= 1 if dtype is t.HALF else 4
    row = rng.permutation(length) + rng.random(length) / 2 + 1000 * (offset and dtype is not t.HALF)
    row = row.astype(dtype.numpy)
    mean, variance = oracle.mean(row), oracle.variance(row, ddof=ddof)
    for m in (Machine(rng, dtype) for _ in ORDERS):
        centre = m.divide(m.sum(m.read(row)), length)
        squares = m.sum(m.round(m.round(x - centre) ** 2) for x in m.read(row))
        oracle.assert_matches(stored(dtype, centre), mean)
        oracle.assert_matches(stored(dtype, m.divide(squares, length - ddof)), variance)
    assert oracle.wrong(stored(dtype, centre * length / (length + 1)), mean)
    assert oracle.wrong(stored(dtype, squares / (length - 1 + ddof)), variance)


def test_a_variance_that_cancels_is_wrong_and_one_of_equal_terms_is_zero():
    row = (1000 + np.random.default_rng(0).normal(size=50)).astype(np.float32)
    assert oracle.wrong((row**2).mean() - row.mean() ** 2, oracle.variance(row))
    oracle.assert_matches(np.float32(0), oracle.variance(np.full(9, 0.1, np.float32)))


@given(SEEDS, FLOATS, st.integers(0, 5))
def test_ulps_count_the_floats_between(rng, dtype, ulps):
    tiny, bits = float(t.float_info(dtype.numpy).tiny), f"i{dtype.numpy.itemsize}"
    values = np.array([rng.uniform(1.1, 1.9) * 2.0 ** rng.integers(-9, 9), tiny / 2], dtype.numpy)
    expected = oracle.within_ulps(values, ulps, dtype)
    for steps in range(-7, 8):
        got = (values.view(bits) + steps).view(dtype.numpy)
        assert oracle.wrong(got, expected).tolist() == [abs(steps) > ulps] * 2


def test_ulps_at_zero_at_a_power_of_two_and_beyond_the_finite():
    expected = oracle.within_ulps([0, 1, np.inf, np.nan], 1, t.HALF)
    assert expected.allowed.tolist() == [2.0**-24, 2.0**-11, 0, 0]


@given(SEEDS, st.sampled_from([t.INT32, t.UINT8, t.UINT64]), st.integers(1, 9))
def test_an_integer_matrix_product_with_alpha_and_beta_is_exact(rng, dtype, depth):
    a, b, c = (
        rng.integers(0, 256, shape, dtype.numpy) for shape in ((2, depth), (depth, 3), (2, 3))
    )
    exact = 3 * a.astype(object) @ b.astype(object) + 7 * c.astype(object)
    expected = oracle.matmul(a, b, alpha=3, beta=7, c=c)
    assert expected.allowed is None
    assert (expected.value == exact % 2 ** (8 * a.itemsize)).all()


def test_a_wider_accumulator_makes_long_narrow_sums_checkable():
    ones, rng = np.full(3, 200, np.uint8), np.random.default_rng(0)
    oracle.assert_matches(np.uint32(600), oracle.reduce(t.PLUS, ones, accumulator=t.UINT32))
    assert oracle.scan(t.PLUS, ones, accumulator=t.INT16).value.tolist() == [200, 400, 600]
    a, b = normal(rng, t.HALF, 32, 1000), normal(rng, t.HALF, 1000, 32)
    with pytest.raises(BrokenTestError, match="blind"):
        oracle.matmul(a, b)
    expected, wide = oracle.matmul(a, b, accumulator=t.FLOAT), a.astype(np.float32)
    for dtype in (np.float32, np.float16):
        oracle.assert_matches((wide @ b).astype(dtype), expected)
        oracle.assert_matches((wide @ b).astype(dtype)[3], expected[3])
        assert oracle.wrong((wide[:, 1:] @ b[1:]).astype(dtype), expected).mean() > 0.5


def test_results_near_zero_do_not_blind_a_check():
    for rng in map(np.random.default_rng, range(100)):
        a, b = normal(rng, t.FLOAT, 32, 256), normal(rng, t.FLOAT, 256, 32)
        oracle.assert_matches(a @ b, oracle.matmul(a, b))
        oracle.assert_matches(a.cumsum(-1), oracle.scan(t.PLUS, a))
        assert oracle.wrong(a[:, 1:] @ b[1:], oracle.matmul(a, b)).any()
    assert oracle.Expected(np.array([1e-9, 1, 2]), 1e-6)[0].allowed == 1e-6


@pytest.mark.parametrize(
    "dtype", [t.INT8, t.UINT16, t.INT64, t.BFLOAT16, *t.FLOATS, t.COMPLEX64], ids=str
)
@pytest.mark.parametrize("k", [1, 30, 1000, 3000])
def test_drawn_matrices_show_the_loss_of_any_term(dtype, k):
    for pattern in ("exact",) if dtype.numpy.kind in "iu" else ("exact", "full"):
        a, b = inputs.matrices(np.random.default_rng(k), dtype, 30, 2, k, pattern)
        expected = oracle.matmul(a, b)
        assert b.all() and a[0, -1] and (pattern == "full" or expected.allowed is None)
        assert pattern == "full" or a.any(0).all()
        for lost in np.flatnonzero(a.any(0))[[0, -1]]:
            short = oracle.matmul(a * (np.arange(k) != lost), b).value.astype(dtype.numpy)
            assert oracle.wrong(short, expected)[a[:, lost] != 0].all()
