import doctest
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from conftest import ROOT
from sycl_e2e import dtypes as t
from sycl_e2e import inputs, oracle
from sycl_e2e.errors import BrokenTestError

FLOATS = st.sampled_from([*t.FLOATS, t.BFLOAT16])
SEEDS = st.integers(0, 2**32).map(np.random.default_rng)
TYPES = (t.BOOL, *t.INTEGERS, *t.FLOATS, t.COMPLEX64, t.COMPLEX128)
LEGAL = [(op, d) for op in t.OPS for d in TYPES if op.accepts(d)]


def any_order(rng, op, terms, step=None):
    """Reduce in the terms' own precision, along a random tree."""
    terms = list(terms)
    while len(terms) > 1:
        a, b = (terms.pop(rng.integers(len(terms))) for _ in range(2))
        terms.append((step or op.numpy)(a, b))
    return np.array([terms[0]])


def add_toward_zero(a, b):
    total = a + b
    overshot = abs(Fraction(float(total))) > abs(Fraction(float(a)) + Fraction(float(b)))
    return np.nextafter(total, type(total)(0)) if overshot else total


@pytest.mark.parametrize(("op", "dtype"), LEGAL, ids=str)
def test_every_order_of_every_drawn_input_is_accepted(op, dtype):
    rng = np.random.default_rng(0)
    for pattern in inputs.patterns(op, dtype):
        for length in (1, 2, 7, 130):
            for row in inputs.draw(rng, op, dtype, (4, length), pattern):
                with np.errstate(all="ignore"):
                    got = any_order(rng, op, row).astype(dtype.numpy)
                    running = op.numpy.accumulate(row, dtype=row.dtype)
                assert not oracle.wrong(got, oracle.reduce(op, row)).any()
                assert not oracle.wrong(running, oracle.scan(op, row)).any()


@given(SEEDS, FLOATS, st.integers(1, 3000))
def test_exact_inputs_get_no_tolerance_and_the_true_sum(rng, dtype, length):
    row = inputs.draw(rng, t.PLUS, dtype, (4, length))[rng.integers(4)]
    expected = oracle.reduce(t.PLUS, row)
    assert expected.allowed is None
    assert Fraction(float(expected.value)) == sum(Fraction(float(x)) for x in row)


@given(SEEDS, FLOATS, st.integers(2, 40))
def test_the_bound_holds_for_truncating_atomics(rng, dtype, length):
    row = inputs.draw(rng, t.PLUS, dtype, (1, length), "full")[0]
    got = any_order(rng, t.PLUS, row, add_toward_zero)
    assert not oracle.wrong(got, oracle.reduce(t.PLUS, row, atomic=True)).any()


@given(SEEDS, st.sampled_from([*t.INTEGERS[::2], *t.FLOATS]), st.integers(1, 9000))
def test_enough_rows_make_every_position_count(rng, dtype, length):
    rows = inputs.draw(rng, t.PLUS, dtype, (inputs.rows_needed(t.PLUS, dtype, length), length))
    assert (rows != 0).any(axis=0).all()


@given(SEEDS, FLOATS, st.integers(2, 60))
def test_zero_and_nan_never_pass_for_a_full_precision_sum(rng, dtype, length):
    expected = oracle.reduce(t.PLUS, inputs.draw(rng, t.PLUS, dtype, (4, length), "full"))
    for answer in (0, np.nan, np.inf):
        assert oracle.wrong(np.full(4, answer, dtype.numpy), expected).all()


@given(SEEDS, FLOATS, st.integers(1, 24))
def test_matmul_accepts_its_own_precision_and_not_a_dropped_term(rng, dtype, depth):
    a, b = ((1 + rng.random(shape)).astype(dtype.numpy) for shape in ((1, depth), (depth, 1)))
    expected = oracle.matmul(a, b)
    assert not oracle.wrong(any_order(rng, t.PLUS, a[0] * b[:, 0])[None], expected).any()
    ones = np.ones((1, depth), dtype.numpy)
    assert oracle.wrong(np.full((1, 1), depth - 1, dtype.numpy), oracle.matmul(ones, ones.T)).all()


def test_a_half_sum_that_the_usual_rule_would_let_be_zero_is_an_error():
    values = (np.random.default_rng(0).uniform(0.1, 1, 256) * np.resize([1, -1], 256)).astype(
        np.float16
    )
    with pytest.raises(BrokenTestError, match="blind"):
        oracle.reduce(t.PLUS, values)


def test_one_past_the_exact_range_gets_a_tolerance():
    assert oracle.reduce(t.PLUS, np.array([2047, 1], np.float16)).allowed is None
    assert oracle.reduce(t.PLUS, np.array([2047, 1, 1], np.float16)).allowed > 0
    assert oracle.reduce(t.PLUS, np.array([2.0**53, 1])).allowed > 0


@pytest.mark.parametrize(
    ("op", "values"),
    [
        (t.PLUS, np.array([100, 100, -100], np.int8)),
        (t.PLUS, np.array([2**62, 2**62], np.int64)),
        (t.MULTIPLIES, np.array([0, 2**16, 2**16], np.int32)),
        (t.MULTIPLIES, np.array([65535, 65535], np.uint16)),
        (t.PLUS, np.array([60000, 60000, -60000], np.float16)),
        (t.MINIMUM, np.array([1, np.nan], np.float32)),
        (t.MULTIPLIES, np.array([1e-40, 2], np.float32)),
    ],
)
def test_what_the_specification_leaves_open_is_refused(op, values):
    with pytest.raises(BrokenTestError, match="no result can be asserted"):
        oracle.reduce(op, values)


def test_scans_count_the_initial_value_once_and_start_from_the_identity():
    values, init = np.array([[3, 1, 2]], np.float32), np.array([10], np.float32)
    assert oracle.scan(t.PLUS, values, init=init).value.tolist() == [[13, 14, 16]]
    assert oracle.scan(t.MINIMUM, values, exclusive=True).value.tolist() == [[np.inf, 3, 1]]
    assert oracle.reduce(t.BIT_AND, np.empty((1, 0), np.int8)).value.tolist() == [-1]


def test_nan_is_required_of_a_sum_of_both_infinities():
    expected = oracle.reduce(t.PLUS, np.array([np.inf, 1, -np.inf], np.float32))
    assert oracle.wrong(np.array([np.nan, np.inf, 1], np.float32), expected).tolist() == [0, 1, 1]


def test_a_complex_sum_is_judged_part_by_part():
    expected = oracle.reduce(t.PLUS, [[1 + 2j, 3 + 4j]])
    assert expected.value.tolist() == [4 + 6j] and expected.allowed is None
    assert oracle.wrong([4 + 6j, 4 + 99j, 4, 6j], expected).tolist() == [0, 1, 1, 1]
    assert oracle.scan(t.PLUS, [1j, 2], init=1 + 1j).value.tolist() == [1 + 2j, 3 + 2j]
    # The error that the large real part may have must not excuse the small imaginary one.
    expected = oracle.reduce(t.PLUS, np.array([1e6 + 0.001j, 0.1 + 0.002j], np.complex64))
    got = np.array([1000000.1 + 0.003j, 1000000.1 + 0.004j], np.complex64)
    assert oracle.wrong(got, expected).tolist() == [0, 1]
    expected = oracle.reduce(t.PLUS, [complex(1, np.nan), 2])
    assert oracle.wrong([complex(3, np.nan), complex(4, np.nan)], expected).tolist() == [0, 1]


@given(SEEDS, st.sampled_from([np.complex64, np.complex128]), st.integers(2, 200))
def test_every_order_of_a_complex_sum_is_accepted_and_no_dropped_term(rng, dtype, length):
    row = (rng.uniform(1, 2, length) - 1e-5j * rng.uniform(1, 2, length)).astype(dtype)
    expected, got = oracle.reduce(t.PLUS, row), any_order(rng, t.PLUS, row)
    assert not oracle.wrong(got, expected).any()
    assert oracle.wrong(got - 1j * row[0].imag, expected).all()


@given(SEEDS, st.sampled_from(t.INTEGERS), st.integers(0, 5))
def test_an_integer_matmul_is_exact_or_some_order_overflows(rng, dtype, depth):
    info = np.iinfo(dtype.numpy)
    top = 2 ** (info.bits // 2) if info.min else 2 ** (info.bits - 1)
    a, b = (rng.integers(-top * (info.min < 0), top, depth, dtype.numpy) for _ in range(2))
    products = [int(x) * int(y) for x, y in zip(a, b, strict=True)]
    lowest, highest = (sum(pick(p, 0) for p in products) for pick in (min, max))
    if info.min and not info.min <= lowest <= highest <= info.max:
        with pytest.raises(BrokenTestError, match="overflows"):
            oracle.matmul(a[None], b[:, None])
    else:
        expected = oracle.matmul(a[None], b[:, None])
        total = sum(products) if info.min else sum(products) % 2**info.bits
        assert expected.value.tolist() == [[total]] and expected.allowed is None


def test_a_result_of_another_type_is_compared_without_rounding():
    assert oracle.wrong(np.array([2.0**53]), np.array([2**53 + 1])).all()
    assert oracle.wrong(np.array([2**53 + 1]), np.array([2.0**53])).all()
    assert oracle.wrong([4 + 99j, 4 + 0j], oracle.reduce(t.PLUS, [1.0, 3.0])).tolist() == [1, 0]


def test_a_term_far_below_the_others_makes_a_sum_inexact():
    assert oracle.reduce(t.PLUS, [1e-300, 2.0**1000, -(2.0**1000)]).allowed > 0


def test_init_may_have_any_type_that_converts_to_the_same_number():
    values = np.ones((2, 1), np.float32)
    assert oracle.reduce(t.PLUS, values, init=[1, 2]).value.tolist() == [2, 3]
    assert oracle.reduce(t.MINIMUM, values, init=0.1).value.tolist() == [np.float32(0.1)] * 2


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float16, np.float64, np.complex64])
@pytest.mark.parametrize("shape", [(0, 3), (2, 0)])
def test_empty_arrays_keep_their_shape(dtype, shape):
    values = np.zeros(shape, dtype)
    assert oracle.reduce(t.PLUS, values).value.tolist() == [0] * shape[0]
    for exclusive in (False, True):
        assert oracle.scan(t.PLUS, values, exclusive=exclusive).value.shape == shape


@pytest.mark.parametrize("axis", [0, 1, -1, (0, 2), (2, 1), (), None])
@pytest.mark.parametrize("keepdims", [False, True])
def test_axes_are_numpys(axis, keepdims):
    rng, how = np.random.default_rng(0), {"axis": axis, "keepdims": keepdims}
    values = inputs.draw(rng, t.PLUS, t.HALF, (3, 40, 5), axis=axis)
    total, expected = values.astype(float).sum(**how), oracle.reduce(t.PLUS, values, **how)
    assert expected.allowed is None and np.array_equal(expected.value, total)
    values = normal = rng.normal(size=values.shape)
    pairs = [(oracle.mean(normal, **how), normal.mean(**how))]
    pairs += [(oracle.variance(normal, **how), normal.var(**how))]
    if not isinstance(axis, tuple):
        pairs += [(oracle.scan(t.PLUS, values, axis=axis), values.cumsum(axis))]
        pairs += [(oracle.argmax(values, **how), values.argmax(**how))]
    for expected, got in pairs:
        assert expected.value.shape == got.shape
        oracle.assert_matches(got, expected)


def test_segments_are_reduced_and_scanned_apart():
    values, cuts = np.array([[1, 2, 3, 4], [5, 6, 7, 8]]), [0, 1, 1, 4]
    assert oracle.reduce(t.PLUS, values, segments=cuts).value.tolist() == [[1, 0, 9], [5, 0, 21]]
    down = oracle.reduce(t.PLUS, values.T, axis=0, segments=cuts, init=[[10], [20], [30]])
    assert down.value.tolist() == [[11, 15], [20, 20], [39, 51]]
    assert oracle.scan(t.PLUS, values[0], segments=cuts, exclusive=True).value.tolist() == [
        0,
        0,
        2,
        5,
    ]
    exact, rounded = oracle.reduce(t.PLUS, [1, 2, 0.1, 0.7], segments=[0, 2, 4]).allowed
    assert exact == 0 < rounded < 1e-15


def test_ties_follow_their_rule():
    values, got = np.array([[3, 1, 1, 2, 1]]), np.arange(-1, 6)
    for ties, right in {"first": [1], "last": [4], "any": [1, 2, 4]}.items():
        assert got[~oracle.wrong(got, oracle.argmin(values, ties=ties))].tolist() == right
        assert got[~oracle.wrong(got, oracle.argmax(-values, ties=ties)[0])].tolist() == right
    values = inputs.draw(np.random.default_rng(0), t.MAXIMUM, t.FLOAT, (8, 99), "ties")
    assert (oracle.argmax(values).value < oracle.argmax(values, ties="last").value).all()


def test_extremes_propagate_nan_on_request():
    values = inputs.draw(np.random.default_rng(0), t.MINIMUM, t.FLOAT, (4, 9), "nan")
    expected = oracle.reduce(t.MINIMUM, values, propagate_nan=True)
    oracle.assert_matches(values.min(-1), expected)
    assert oracle.wrong(np.nanmin(values, -1), expected).tolist() == [1, 1, 1, 0]
    oracle.assert_matches(values.argmin(-1), oracle.argmin(values, propagate_nan=True))
    running = oracle.scan(t.MAXIMUM, [1, np.nan, 2], propagate_nan=True)
    oracle.assert_matches([1, np.nan, np.nan], running)


def test_assert_matches_names_the_first_wrong_result():
    with pytest.raises(
        AssertionError, match=r"index: \[1\] \(1 of 2 wrong\)\ngot: +8\nexpected: +7"
    ):
        oracle.assert_matches([3, 8], oracle.reduce(t.PLUS, [[1, 2], [3, 4]]))


ONES, PAIRS = np.ones((2, 3), np.int8), np.zeros(2, [("a", int), ("b", int)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: oracle.wrong(ONES[0], oracle.Expected(ONES)), "shape"),
        (lambda: oracle.wrong(ONES[:, :1], oracle.Expected(ONES[0])), "shape"),
        (lambda: oracle.wrong(ONES[0, :1], oracle.Expected(ONES[0, :0])), "shape"),
        (lambda: oracle.Expected(np.ones(3), np.zeros((2, 3))), "shape"),
        (lambda: oracle.wrong([4.0], oracle.reduce(t.PLUS, [4 + 0j])), "complex"),
        (lambda: oracle.wrong([1], oracle.reduce(t.PLUS, [0.3, 0.7])), "rounded"),
        (lambda: oracle.wrong(PAIRS, PAIRS), "one field"),
        (lambda: oracle.wrong(["1"], [1.0]), "number type"),
        (lambda: oracle.reduce(t.PLUS, ONES.astype(object)), "number type"),
        (lambda: oracle.reduce(t.PLUS, np.ma.masked_equal([1, 2], 2)), "mask"),
        (lambda: oracle.reduce(t.PLUS, [[1], [1, 2]]), "differ in length"),
        (lambda: oracle.reduce(t.MAXIMUM, [2**63 + 1, -1]), "round an integer"),
        (lambda: oracle.reduce(t.PLUS, 3), "single number"),
        (lambda: oracle.reduce(t.PLUS, np.ones(2, np.longdouble)), "no plus"),
        (lambda: oracle.Expected(np.array([1, 1, 9]), 2), "blind"),
        (lambda: oracle.Expected(np.ones(3), np.array([0, 0, np.inf])), "blind"),
        (lambda: oracle.reduce(t.PLUS, ONES, axis=2), "distinct axes"),
        (lambda: oracle.reduce(t.PLUS, ONES, axis=(0, -2)), "distinct axes"),
        (lambda: oracle.scan(t.PLUS, ONES, axis=(0, 1)), "one axis"),
        (lambda: oracle.reduce(t.PLUS, ONES, segments=[0, 2]), "from 0 to 3"),
        (lambda: oracle.reduce(t.PLUS, ONES, segments=[0, 2, 1, 3]), "rise"),
        (lambda: oracle.reduce(t.PLUS, ONES, accumulator=np.int32), "sycl_e2e.dtypes"),
        (lambda: oracle.reduce(t.PLUS, [0.1], accumulator=t.FLOAT), "cannot hold"),
        (
            lambda: oracle.wrong(np.float16(1), oracle.reduce(t.PLUS, [1e5], accumulator=t.FLOAT)),
            "overflows",
        ),
        (lambda: oracle.argmin(ONES, ties="lowest"), "'first'"),
        (lambda: oracle.argmin(ONES[:, :0]), "no terms"),
        (lambda: oracle.argmax([1, np.nan]), "propagate_nan"),
        (lambda: oracle.mean(ONES), "accumulator"),
        (lambda: oracle.variance([1.0], ddof=1), "ddof"),
        (lambda: oracle.within_ulps([1.0], 1, t.INT8), "float type"),
        (lambda: oracle.within_ulps([1.0], 2**23, t.FLOAT), "below"),
        (lambda: oracle.scan(t.MINIMUM, [1j, 1j]), "no minimum"),
        (lambda: oracle.reduce(t.BIT_OR, [1.0]), "no bit_or"),
        (lambda: oracle.reduce(t.LOGICAL_OR, ONES), "no logical_or"),
        (lambda: oracle.reduce(np.add, ONES), "operator"),
        (lambda: oracle.reduce(t.PLUS, ONES, init=ONES[0]), "shape"),
        (lambda: oracle.reduce(t.PLUS, ONES, init=0.5), "cannot hold"),
        (lambda: oracle.scan(t.PLUS, ONES, init=np.array([1, 257])), "cannot hold"),
        (lambda: oracle.reduce(t.PLUS, [1.0], init=1j), "cannot hold"),
        (lambda: oracle.reduce(t.MAXIMUM, np.ones(1, np.float16), init=1e6), "cannot hold"),
        (lambda: oracle.matmul(ONES, ONES), "cannot be multiplied"),
        (lambda: oracle.matmul(ONES, ONES.T / 2), "cast"),
        (lambda: oracle.matmul([[1.0]], [[1j]]), "cast"),
        (lambda: oracle.matmul(ONES, ONES.T, beta=1), "together"),
        (lambda: oracle.matmul(ONES, ONES.T, alpha=0.5), "cannot hold"),
        (lambda: oracle.matmul(ONES, ONES.T, alpha=50), "overflows"),
        (lambda: oracle.matmul([[np.nan]], [[1.0]]), "not finite"),
        (lambda: oracle.matmul(*np.full((2, 1, 1), 65535, np.uint16)), "overflows"),
    ],
)
def test_what_cannot_be_judged_is_refused(call, message):
    with pytest.raises(BrokenTestError, match=message):
        call()


@pytest.mark.parametrize("page", ["oracle.md", "verify.md"])
def test_the_manuals_session_is_real(page):
    failed, tried = doctest.testfile(str(ROOT / "docs/reference" / page), module_relative=False)
    assert tried and not failed
