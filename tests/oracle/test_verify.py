"""`verify_*` accepts every order, and names each planted fault."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oracle.test_bounds import SEEDS
from sycl_e2e import dtypes as t
from sycl_e2e import oracle
from sycl_e2e.errors import BrokenTestError

TYPES = [
    *((dtype, dtype) for dtype in (*t.FLOATS, t.BFLOAT16, t.COMPLEX64, *t.INTEGERS)),
    *((dtype, t.FLOAT) for dtype in (t.HALF, t.BFLOAT16)),
    *((dtype, t.INT32) for dtype in (t.INT8, t.UINT8, t.BOOL)),
]
REAL_SIZES = [(t.FLOAT, t.FLOAT), (t.HALF, t.FLOAT), (t.BFLOAT16, t.FLOAT), (t.INT8, t.INT32)]


def result_type(dtype, wide):
    return (wide if dtype.numpy.kind in "biu" else dtype).numpy


def worst_order(terms, wide):
    """All positive terms first, in one chain, along the last axis. Signed overflow is an error."""
    ordered = np.take_along_axis(terms, np.argsort(-terms.real.astype(float), -1), -1)
    if wide.numpy.kind == "i":
        for side in (np.maximum, np.minimum):
            total = side(terms.astype(object), 0).sum(-1)
            assert np.all(np.abs(total) <= np.iinfo(wide.numpy).max)
    return np.add.accumulate(ordered.astype(wide.numpy), -1, dtype=wide.numpy)[..., -1]


@given(st.sampled_from(TYPES), st.integers(1, 40) | st.integers(1, 5000), st.integers(0, 99))
def test_a_right_sum_or_scan_passes_in_the_worst_order(types, length, seed):
    dtype, wide = types
    out, how = result_type(*types), {"accumulator": wide, "seed": seed}
    oracle.verify_reduce(lambda x: worst_order(x, wide).astype(out), t.PLUS, dtype, length, **how)

    def scan(x):
        worst_order(x, wide)
        assert np.abs(worst_order(x, wide) - x.astype(complex).sum()) == 0
        return np.cumsum(x.astype(wide.numpy), dtype=wide.numpy).astype(out)

    oracle.verify_scan(scan, t.PLUS, dtype, length, **how)
    exclusive = lambda x: np.concatenate([np.zeros(1, out), scan(x)[:-1]])  # noqa: E731
    oracle.verify_scan(exclusive, t.PLUS, dtype, length, exclusive=True, **how)


@given(
    st.sampled_from(TYPES),
    st.integers(1, 70),
    st.integers(1, 3),
    st.integers(1, 9) | st.integers(1, 700),
)
def test_a_right_product_passes_in_the_worst_order(types, m, n, k):
    dtype, wide = types

    def product(a, b):
        terms = a.astype(wide.numpy)[:, None] * b.astype(wide.numpy).T
        return worst_order(terms, wide).astype(result_type(*types))

    oracle.verify_matmul(product, dtype, m=m, n=n, k=k, accumulator=wide)


def weighted(weights, wide, out):
    return lambda x: (x.astype(wide.numpy) * weights.astype(wide.numpy)).sum().astype(out)


@given(
    SEEDS,
    st.sampled_from([*REAL_SIZES, (t.HALF, t.HALF)]),
    st.integers(2, 20_000),
    st.sampled_from([0, 2]),
)
def test_the_term_that_is_lost_or_doubled_is_named(rng, types, length, weight):
    weights, position = np.ones(length), rng.integers(length)
    weights[position] = weight
    function = weighted(weights, types[1], result_type(*types))
    with pytest.raises(
        AssertionError, match=f"^term {position} is {'doubled' if weight else 'lost'}"
    ):
        oracle.verify_reduce(function, t.PLUS, types[0], length=length, accumulator=types[1])


@pytest.mark.parametrize(("dtype", "wide"), REAL_SIZES)
def test_faults_of_a_long_sum(dtype, wide):
    length, out = 300_000, result_type(dtype, wide)

    def diagnosis(function):
        with pytest.raises(AssertionError) as error:
            oracle.verify_reduce(function, t.PLUS, dtype, length=length, accumulator=wide)
        return str(error.value)

    weights = np.ones(length)
    weights[299_008:] = 0
    assert "every term from 299008 to 299999 is lost" in diagnosis(weighted(weights, wide, out))
    weights[:] = 1
    weights[[7, 8]] = 0, 2
    assert "term 7 is lost, term 8 is doubled" in diagnosis(weighted(weights, wide, out))
    narrow = np.float16 if wide is t.FLOAT else np.int16
    partials = lambda x: x.astype(wide.numpy).reshape(-1, 100).sum(1).astype(narrow)  # noqa: E731
    assert "narrower than the stated" in diagnosis(
        lambda x: partials(x).sum(dtype=narrow).astype(out)
    )
    kept = np.zeros((), wide.numpy)
    stale = lambda x: np.add(kept, x.astype(wide.numpy).sum(), out=kept).astype(out)  # noqa: E731
    assert "old output was added in" in diagnosis(stale)
    calls = iter(range(99))
    assert "a race" in diagnosis(lambda x: x.astype(wide.numpy).sum() + (next(calls) == 1))
    assert "shape (2,)" in diagnosis(lambda x: x[:2])


def test_faults_of_a_scan():
    def diagnosis(function, **how):
        with pytest.raises(AssertionError) as error:
            oracle.verify_scan(function, t.PLUS, t.FLOAT, length=4096, **how)
        return str(error.value)

    assert "term 99 is lost in slot 99" in diagnosis(
        lambda x: np.cumsum(x * (np.arange(4096) != 99))
    )
    assert "the carry into slot 1024" in diagnosis(lambda x: x.reshape(4, -1).cumsum(1).ravel())
    assert "`exclusive`" in diagnosis(np.cumsum, exclusive=True)
    assert "`exclusive`" in diagnosis(lambda x: np.cumsum(x) - x)
    with np.errstate(all="ignore"):
        assert "narrower" in diagnosis(lambda x: np.cumsum(x.astype(np.float16)).astype(np.float32))
    kept = np.zeros(4096, np.float32)
    assert "old output" in diagnosis(lambda x: np.add(kept, np.cumsum(x), out=kept))


@pytest.mark.parametrize(("dtype", "wide"), REAL_SIZES)
def test_faults_of_stream_k(dtype, wide):
    out = result_type(dtype, wide)

    def diagnosis(function):
        with pytest.raises(AssertionError) as error:
            oracle.verify_matmul(
                lambda a, b: function(a.astype(np.float32), b.astype(np.float32)).astype(out),
                dtype,
                m=96,
                n=70,
                k=4096,
                accumulator=wide,
            )
        return str(error.value)

    def with_partial(a, b, rows, columns, ks, times):
        c = a @ b
        c[rows, columns] += times * a[rows, ks] @ b[ks, columns]
        return c

    tile = slice(32, 64), slice(64, 70), slice(1024, 1536)
    found = diagnosis(lambda a, b: with_partial(a, b, *tile, -1))
    assert (
        "every k from 1024 to 1535 is lost" in found
        and "rows 32 to 63 and columns 64 to 69" in found
    )
    assert "every k from 1024 to 1535 is doubled" in diagnosis(
        lambda a, b: with_partial(a, b, *tile, 1)
    )
    one = slice(95, 96), slice(3, 4), slice(4095, 4096)
    assert "in result [95, 3], k 4095 is lost" in diagnosis(
        lambda a, b: with_partial(a, b, *one, -1)
    )
    kept = np.zeros((96, 70), np.float32)
    assert "old output was added in" in diagnosis(lambda a, b: np.add(kept, a @ b, out=kept))
    assert "mixed up" in diagnosis(lambda a, b: (a @ b)[:, [1, 0, *range(2, 70)]])
    narrow = np.float16 if wide is t.FLOAT else np.int16

    def split(a, b):
        parts = [(a[:, k : k + 64] @ b[k : k + 64]).astype(wide.numpy) for k in range(0, 4096, 64)]
        return sum(part.astype(narrow) for part in parts)

    with np.errstate(all="ignore"):
        assert "narrower than the stated" in diagnosis(split)


@pytest.mark.parametrize(("form", "name"), [(t.TF32, "TF32"), (t.BFLOAT16, "bfloat16")])
@pytest.mark.parametrize("which", ["a", "b", "ab"])
def test_rounded_factors_are_named_unless_they_are_stated(form, name, which):
    def product(a, b):
        return (oracle.rounded(a, form) if "a" in which else a) @ (
            oracle.rounded(b, form) if "b" in which else b
        )

    with pytest.raises(AssertionError, match=f"the factors were rounded to {name}"):
        oracle.verify_matmul(product, np.float32, m=9, n=9, k=1024)
    oracle.verify_matmul(product, np.float32, m=9, n=9, k=1024, factors=form)


OTHERS = [
    (op, d)
    for op in t.OPS[1:]
    for d in (t.BOOL, t.INT8, t.UINT16, t.UINT64, t.HALF)
    if op.accepts(d)
]


@pytest.mark.parametrize(("op", "dtype"), OTHERS, ids=str)
def test_other_operators(op, dtype):
    oracle.verify_reduce(lambda x: op.numpy.reduce(x, dtype=x.dtype), op, dtype, length=70)
    oracle.verify_scan(lambda x: op.numpy.accumulate(x, dtype=x.dtype), op, dtype, length=70)
    with pytest.raises(AssertionError, match="term 41 "):
        oracle.verify_reduce(
            lambda x: op.numpy.reduce(np.delete(x, 41), dtype=x.dtype), op, dtype, length=70
        )


def test_a_maximum_that_starts_at_zero_or_drops_its_tail_is_caught():
    with pytest.raises(AssertionError):
        oracle.verify_reduce(lambda x: x.max(initial=0), t.MAXIMUM, t.FLOAT, length=9)
    with pytest.raises(AssertionError, match="term 100002 "):
        oracle.verify_reduce(lambda x: x[:99_840].max(), t.MAXIMUM, t.FLOAT, length=100_003)


def test_what_would_take_too_many_calls_is_refused():
    with pytest.raises(BrokenTestError, match="wider `accumulator`"):
        oracle.verify_reduce(np.sum, t.PLUS, t.BFLOAT16, length=2**24)
    with pytest.raises(BrokenTestError, match="positive whole number"):
        oracle.verify_matmul(np.matmul, t.FLOAT, m=0, n=1, k=1)
