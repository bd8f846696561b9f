"""The bounds that follow from a stated order, and those of the statistics, against exact arithmetic."""

import itertools
import math
from decimal import Decimal
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oracle.test_bounds import SEEDS, Machine, normal, stored
from sycl_e2e import dtypes as t
from sycl_e2e import inputs, oracle
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle import Order

DRAWS = st.sampled_from(["standard_normal", "random", "standard_exponential"])
TYPES = st.sampled_from([t.FLOAT, t.DOUBLE])


def machine(rng, dtype, truncates=False):
    made = Machine(rng, dtype)
    made.truncates = truncates
    return made


def tree(terms, chain, combine):
    """Chains of some length, and then pairs. Returns the result and the tree's height."""
    parts = []
    for start in range(0, len(terms), chain):
        parts.append(terms[start])
        for term in terms[start + 1 : start + chain]:
            parts[-1] = combine(parts[-1], term)
    height = chain - 1 + math.ceil(math.log2(len(parts)))
    while len(parts) > 1:
        pairs = [combine(a, b) for a, b in zip(parts[::2], parts[1::2], strict=False)]
        parts = pairs + parts[2 * len(pairs) :]
    return parts[0], max(height, 1)


def truncated_chains(terms, chain):
    """The same in numpy, for long rows of floats, with every addition rounded toward zero."""

    def add(a, b):
        exact = a.astype(np.longdouble) + b
        near = exact.astype(np.float32)
        return np.where(np.abs(near) > np.abs(exact), np.nextafter(near, np.float32(0)), near)

    parts = terms.reshape(*terms.shape[:-1], -1, chain)
    total = parts[..., 0]
    for step in range(1, chain):
        total = add(total, parts[..., step])
    while total.shape[-1] > 1:
        total = add(total[..., ::2], total[..., 1::2])
    return total[..., 0]


@given(SEEDS, TYPES, DRAWS, st.integers(2, 300), st.integers(1, 300), st.booleans(), st.booleans())
def test_a_sum_of_stated_height(rng, dtype, draw, length, chain, fixed, truncates):
    row = getattr(rng, draw)(length).astype(dtype.numpy)
    m = machine(rng, dtype, truncates)
    total, height = tree(m.read(row), min(chain, length), lambda a, b: m.round(a + b))
    order = Order(height=height, fixed=fixed, unbiased=not truncates)
    expected = oracle.reduce(t.PLUS, row, atomic=truncates, order=order)
    oracle.assert_matches(stored(dtype, total), expected)
    assert (
        expected.allowed is None
        or expected.allowed <= oracle.reduce(t.PLUS, row, atomic=True).allowed
    )
    assert oracle.wrong(stored(dtype, total - max(m.read(row), key=abs)), expected)


def test_the_bound_of_a_height_is_reached():
    """Each addition loses a term that is just below one ulp."""
    row = np.array([1, *[2**-23 * 0.999] * 63] * 64, np.float32)
    expected = oracle.reduce(t.PLUS, row, atomic=True, order=Order(height=69))
    assert 0.9 < abs(truncated_chains(row, 64) - expected.value) / expected.allowed <= 1


@settings(max_examples=12)
@given(SEEDS, DRAWS, st.sampled_from([1, 64, 4096]), st.sampled_from([0, 0.01, 1]))
def test_a_fixed_order_holds_for_a_long_truncating_accumulator(rng, draw, chain, centre):
    rows = getattr(rng, draw)((16, 16384))
    rows = (rows - centre * rows.mean()).astype(np.float32)
    order = Order(height=chain + 14, fixed=True)
    expected = oracle.reduce(t.PLUS, rows, atomic=True, order=order)
    oracle.assert_matches(truncated_chains(rows, chain), expected)
    oracle.assert_matches(
        truncated_chains(rows * rows[0], chain), oracle.matmul(rows, rows[0], order=order)
    )


@given(
    SEEDS,
    st.integers(1, 200),
    st.integers(1, 40),
    st.sampled_from([None, t.TF32, t.BFLOAT16]),
    st.booleans(),
)
def test_a_product_with_rounded_factors(rng, depth, chain, factors, fixed):
    a, b = normal(rng, t.FLOAT, depth), normal(rng, t.FLOAT, depth)
    depth = min(depth, 200 if factors is not t.BFLOAT16 else 100)
    a, b, m, short = a[:depth], b[:depth], machine(rng, t.FLOAT, True), machine(rng, t.FLOAT, fixed)
    short.bits = {None: 24, t.TF32: 11, t.BFLOAT16: 8}[factors]
    terms = [m.round(x * y) for x, y in zip(short.read(a), short.read(b), strict=True)]
    total, height = tree(terms, min(chain, depth), lambda x, y: m.round(x + y))
    expected = oracle.matmul(a, b, factors=factors, order=Order(height=height, fixed=fixed))
    oracle.assert_matches(stored(t.FLOAT, total), expected)


@pytest.mark.parametrize(
    ("form", "name"),
    [(t.FP8_E4M3, "float8_e4m3fn"), (t.FP8_E5M2, "float8_e5m2"), (t.BFLOAT16, "bfloat16")],
)
def test_rounding_to_a_short_format_is_that_of_ml_dtypes(form, name):
    import ml_dtypes

    a = np.random.default_rng(0).standard_normal((8, 256)).astype(np.float32)
    short = a.astype(getattr(ml_dtypes, name)).astype(np.float32)
    assert np.array_equal(oracle.rounded(a, form), short)
    oracle.assert_matches(short @ short.T, oracle.matmul(a, a.T, factors=form))
    assert oracle.wrong(short @ short.T, oracle.matmul(a, a.T)).any()
    assert (
        oracle.wrong(short[:, 1:] @ short.T[1:], oracle.matmul(a, a.T, factors=form)).any()
        or form is t.BFLOAT16
    )


def exp(m, x):
    """Through a power of two, and up to 2 ulps off."""
    power = m.round(x * m.round(F(math.log2(math.e))))
    exact = F(Decimal(2) ** (Decimal(power.numerator) / power.denominator))
    return m.round(exact + int(m.rng.integers(-2, 3)) * m.ulp(exact)) if x else F(1)


def root(m, x):
    exact = F((Decimal(x.numerator) / x.denominator).sqrt())
    return m.round(exact + int(m.rng.integers(-2, 3)) * m.ulp(exact))


@given(SEEDS, TYPES, st.integers(1, 40), st.sampled_from([0.1, 1, 8]), st.booleans())
def test_softmax_and_log_sum_exp(rng, dtype, length, spread, online):
    row = np.sort(normal(rng, dtype, length) * spread + 30)  # rising, so each term is a new maximum
    m = machine(rng, dtype)
    xs = m.read(row)
    terms = [exp(m, m.round(x - xs[-1])) for x in xs]
    total = m.sum(terms)
    if online:
        total = F(1)
        for before, x in itertools.pairwise(xs):
            total = m.round(m.round(total * exp(m, m.round(before - x))) + 1)
    got = np.array([stored(dtype, m.divide(term, total)) for term in terms])
    oracle.assert_matches(got, oracle.softmax(row, online=online))
    logarithm = m.round(F((Decimal(total.numerator) / total.denominator).ln()))
    expected = oracle.logsumexp(row, online=online)
    oracle.assert_matches(stored(dtype, m.round(xs[-1] + logarithm)), expected)
    assert oracle.wrong(got * dtype.numpy.type(1.001), oracle.softmax(row, online=online)).any()
    assert oracle.wrong(stored(dtype, xs[-1] + logarithm + F(1, 1000)), expected)


@given(SEEDS, TYPES, st.integers(1, 200), st.booleans())
def test_dot_products_and_norms(rng, dtype, length, truncates):
    a, b, m = normal(rng, dtype, length), normal(rng, dtype, length), machine(rng, dtype, truncates)
    total = m.sum(m.round(x * y) for x, y in zip(m.read(a), m.read(b), strict=True))
    oracle.assert_matches(stored(dtype, total), oracle.dot(a, b))
    squares = [m.round(x * x) for x in m.read(a)]
    oracle.assert_matches(stored(dtype, root(machine(rng, dtype), m.sum(squares))), oracle.norm(a))
    assert oracle.wrong(stored(dtype, math.sqrt(sum(squares) - max(squares))), oracle.norm(a))
    for power in (1, np.inf):
        oracle.assert_matches(np.linalg.norm(a, power), oracle.norm(a, ord=power))


@given(
    SEEDS,
    TYPES,
    st.integers(2, 128),
    st.integers(1, 128),
    st.sampled_from([0, 3, 1000]),
    st.booleans(),
)
def test_welfords_variance_and_a_layer_norm(rng, dtype, length, chain, offset, truncates):
    row, m = normal(rng, dtype, length) + offset, machine(rng, dtype, truncates)
    row[:2] += np.array([1, -1]) * np.sign(row[0] - row[1])

    def merge(a, b):
        (n_a, mean_a, squares_a), (n_b, mean_b, squares_b) = a, b
        step = m.round(mean_b - mean_a)
        mean = m.round(mean_a + m.divide(m.round(step * n_b), n_a + n_b))
        more = m.round(step * m.round(mean_b - mean))
        if n_b > 1:
            more = m.divide(m.round(m.round(step * step) * n_a * n_b), n_a + n_b)
        return n_a + n_b, mean, m.round(m.round(squares_a + squares_b) + more)

    (_, mean, squares), height = tree([(1, x, 0) for x in m.read(row)], min(chain, length), merge)
    order = Order(height=height * (1 + truncates))  # a truncation counts as two roundings
    variance = m.divide(squares, length)
    expected = oracle.variance(row, method="welford", order=order)
    oracle.assert_matches(stored(dtype, variance), expected)
    assert oracle.wrong(stored(dtype, variance * F(11, 10)), expected)
    m.truncates = False
    weight, bias = normal(rng, dtype, length), normal(rng, dtype, length)
    scale = m.divide(1, root(m, m.round(variance + m.round(F(1e-5)))))
    got = [
        m.round(m.round(m.round(m.round(x * scale) - m.round(mean * scale)) * w) + b)
        for x, w, b in zip(m.read(row), m.read(weight), m.read(bias), strict=True)
    ]
    got = np.array([stored(dtype, y) for y in got])
    expected = oracle.layer_norm(row, weight=weight, bias=bias, order=order)
    oracle.assert_matches(got, expected)
    assert oracle.wrong((got - bias) * dtype.numpy.type(1.2) + bias, expected).any()


@pytest.mark.parametrize("axis", [0, 1, -1, (0, 2), None])
def test_the_axes_of_the_statistics_are_numpys(axis):
    x = np.random.default_rng(0).standard_normal((3, 4, 5))
    how = {"axis": axis, "keepdims": True}
    powers = np.exp(x - x.max(**how))
    oracle.assert_matches(powers / powers.sum(**how), oracle.softmax(x, axis=axis))
    oracle.assert_matches(np.log(np.exp(x).sum(axis)), oracle.logsumexp(x, axis=axis))
    oracle.assert_matches(np.linalg.vector_norm(x, **how), oracle.norm(x, **how))
    oracle.assert_matches((x * x[0]).sum(axis), oracle.dot(x, x[0], axis=axis))
    normed = (x - x.mean(**how)) / np.sqrt(x.var(**how) + 1e-5)
    oracle.assert_matches(normed * x[0] + 2, oracle.layer_norm(x, weight=x[0], bias=2, axis=axis))


def test_a_masked_term_of_a_softmax_is_zero():
    expected = oracle.softmax(np.array([0, -np.inf, 0], np.float32))
    assert oracle.wrong(np.array([0.5, 1e-30, 0.5], np.float32), expected).tolist() == [0, 1, 0]


def test_blindness_does_not_depend_on_the_seed():
    for rng in map(np.random.default_rng, range(30)):
        x = normal(rng, t.FLOAT, 100_000)
        oracle.assert_matches(x[:12288].mean(), oracle.mean(x[:12288]))
        oracle.layer_norm(x[:12288])
        with pytest.raises(BrokenTestError, match=r"blind.*order=oracle.Order.*verify_reduce"):
            oracle.reduce(t.PLUS, x)
        expected = oracle.reduce(t.PLUS, x, order=Order(height=40, fixed=True, unbiased=True))
        oracle.assert_matches(x.sum(), expected)
        assert oracle.wrong(x.sum() - np.float32(0.05), expected)


def test_a_product_of_normal_values_at_a_real_size():
    rng = np.random.default_rng(0)
    a, b = normal(rng, t.FLOAT, 64, 4096), normal(rng, t.FLOAT, 4096, 64)
    a[5, 7] = 0
    expected = oracle.matmul(a, b)
    oracle.assert_matches(a @ b, expected)
    assert oracle.wrong(a[:, 1:] @ b[1:], expected).any()
    in_double = 4096 * 2.0**-23 * (np.abs(a.astype(float)) @ np.abs(b))
    assert np.all(in_double <= expected.allowed) and np.all(expected.allowed < 1.01 * in_double)


def test_a_check_that_would_accept_the_loss_of_most_terms_is_refused():
    halves = np.random.default_rng(0).random(1000).astype(np.float16)
    with pytest.raises(BrokenTestError, match="blind"):
        oracle.reduce(t.PLUS, halves)
    running = oracle.scan(t.PLUS, halves[:900])  # its first slots see, and its last does not
    with pytest.raises(BrokenTestError, match="blind"):
        oracle.assert_matches(halves.sum(), running[-1])
    with pytest.raises(BrokenTestError, match="empty"):
        oracle.assert_matches(halves[:0], oracle.reduce(t.PLUS, halves[:9]))


@pytest.mark.parametrize("nudge", [0, 0x1000])
def test_full_matrices_show_factors_that_are_rounded_to_tf32(nudge):
    a, b = inputs.matrices(np.random.default_rng(0), t.FLOAT, 8, 8, 1024, "full")
    short_a, short_b = (((x.view(np.uint32) + nudge) & 0xFFFFE000).view(np.float32) for x in (a, b))
    assert oracle.wrong(short_a @ short_b, oracle.matmul(a, b)).all()
    oracle.assert_matches(short_a @ short_b, oracle.matmul(a, b, factors=t.TF32))


def test_long_rows_are_summed_in_blocks_to_the_same_bounds():
    rows = normal(np.random.default_rng(0), t.FLOAT, 3, 2, 40_000)
    rows[0, 0, -1], rows[1, 0, ::2], rows[2, 1] = np.inf, 0, 1
    rows[1, 1, 35_000] = 1e-40
    whole, running = oracle.reduce(t.PLUS, rows), oracle.scan(t.PLUS, rows)
    np.testing.assert_allclose(whole.value, running.value[..., -1], rtol=1e-9)
    np.testing.assert_allclose(whole.allowed, running.allowed[..., -1], rtol=1e-9)
    assert (
        whole.allowed[0, 0]
        == whole.allowed[2, 1]
        == 0
        < whole.allowed[1, 0]
        < whole.allowed[1, 1] / 3
    )


class Foreign:
    """An array of another library. It has only DLPack, and says which type its bits have."""

    def __init__(self, array, code, device=1):
        self._bits, self._code, self._device = array.view(f"u{array.itemsize}"), code, device

    def __dlpack_device__(self):
        return self._device, 0

    def __dlpack__(self, **how):
        import ctypes

        assert self._device == 1 or how["dl_device"] == (1, 0)
        capsule = self._bits.__dlpack__(**how)
        name = b"dltensor_versioned" if how else b"dltensor"
        prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        address = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
        ctypes.memset(address + (52 if how else 20), self._code, 1)
        return capsule


@pytest.mark.parametrize("device", [1, 2])
@pytest.mark.parametrize(("dtype", "code"), [(t.BFLOAT16, 4), (t.FLOAT, 2), (t.INT16, 0)])
def test_any_array_with_dlpack_is_read(dtype, code, device):
    values = np.arange(-6, 6).reshape(3, 4).astype(dtype.numpy)
    expected = oracle.reduce(t.PLUS, Foreign(values.T, code, device))
    assert expected.value.tolist() == [-6, -3, 0, 3]
    oracle.assert_matches(Foreign(values.sum(0).astype(dtype.numpy), code, device), expected)
