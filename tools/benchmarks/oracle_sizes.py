"""The oracle on real libraries at their real sizes, beside numpy's and PyTorch's own checks."""

import functools
import importlib.util
import itertools
import multiprocessing
import os
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

from benchmarks.array_libraries import FORMATS, Library, as_tensor, installed
from benchmarks.measure import Options, show
from sycl_e2e import dtypes as t
from sycl_e2e import oracle
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle import Array, Expected, Order
from sycl_e2e.oracle.arrays import numbers
from sycl_e2e.process import machine

SEEDS = 200
SEEDS_WITH_FAULTS = 10
LENGTHS = (1_000, 100_000, 1_000_000, 2**24)
DEPTHS = (256, 4_096, 65_536)
SIDE = 64  # m and n, where many seeds are tried
LARGE_SIDE = 2_048
DRAWS = ("standard_normal", "random")
Tally = Counter[tuple[str, ...]]
_libraries = functools.cache(installed)


def judging(options: Options) -> None:
    """assert_matches on 200 seeds of each sum and product, and on faults planted in 10."""
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(machine.cores(), multiprocessing.get_context("spawn")) as pool:
        tally = sum(pool.map(_judge_seed, range(SEEDS)), Tally())
    for library in sorted({key[0] for key in tally}):
        mine = Tally({key[1:]: count for key, count in tally.items() if key[0] == library})
        print(f"  {library}: {mine['checks',]} right results, {mine['faults',]} planted faults")
        show("    false alarms", [mine["false alarm",]], at_most=0)
        show("    refusals", [mine["refused",]], at_most=0)
        show("    faults caught", [mine["caught",]])
        for peer in _peers():
            show(f"    {peer}: false alarms", [mine[peer, "false alarm"]])
            show(f"    {peer}: faults caught, where it had no false alarm", [mine[peer, "caught"]])
        missed = {key[1]: count for key, count in mine.items() if key[0] == "only a peer"}
        show("    faults that only a peer caught", [sum(missed.values())], at_most=0)
        for where, count in missed.items():
            print(f"      {count} in {where}")


def _judge_seed(seed: int) -> Tally:
    rng = np.random.default_rng(seed)
    tally = Tally()
    with_faults = seed < SEEDS_WITH_FAULTS
    for draw, length in itertools.product(DRAWS, LENGTHS):
        floats = getattr(rng, draw)(length, np.float32)
        for form in ("float", "half", "bfloat16"):
            x = floats.astype(FORMATS[form].numpy)
            for library in (one for one in _libraries() if form in one.sum_formats):
                order = library.sum_order(length, FORMATS[form])
                expect = functools.partial(
                    oracle.reduce, t.PLUS, x, accumulator=t.FLOAT, order=order
                )
                faults = _faulty_sums(library, x) if with_faults else iter(())
                where = f"a sum of {length:,} {form} {draw}"
                tally += _judge(library.name, where, library.sum(x), expect, faults)
    for draw, depth in itertools.product(DRAWS, DEPTHS):
        pair = getattr(rng, draw)((2, SIDE * depth), np.float32)
        for form in FORMATS:
            for library in (one for one in _libraries() if form in one.matmul_formats):
                a, b = pair.astype(FORMATS[form].numpy, copy=False)
                a, b = a.reshape(SIDE, depth), b.reshape(depth, SIDE)
                expect = functools.partial(_expected_product, library, a, b, form)
                faults = _faulty_products(library, a, b, form) if with_faults else iter(())
                where = f"a product of K = {depth:,} {form} {draw}"
                tally += _judge(library.name, where, library.matmul(a, b, form), expect, faults)
    return tally


def _expected_product(library: Library, a: Array, b: Array, form: str) -> Expected:
    order = library.matmul_order(len(b), form)
    factors = t.TF32 if form == "TF32" else None
    return oracle.matmul(a, b, accumulator=t.FLOAT, order=order, factors=factors)


def _weights(length: int, position: int) -> Iterator[tuple[str, Array]]:
    """Yield how often each term counts under each fault."""
    tail = slice(length - max(length // 256, 2), length)
    for name, place, weight in (
        ("lost term", position, 0),
        ("lost tail", tail, 0),
        ("doubled tail", tail, 2),
    ):
        weights = np.ones(length, np.int8)
        weights[place] = weight
        yield name, weights


def _faulty_sums(library: Library, x: Array) -> Iterator[tuple[str, Any]]:
    sizes = np.abs(x[:1000].astype(np.float32))
    average_term = int(np.abs(sizes - sizes.mean()).argmin())
    for name, weights in _weights(len(x), average_term):
        yield name, library.sum(x * weights.astype(x.dtype))
    partials = x.astype(np.float32).reshape(8, -1).sum(1)
    yield "narrow partial sums", library.sum(oracle.rounded(partials, t.TF32))


def _faulty_products(library: Library, a: Array, b: Array, form: str) -> Iterator[tuple[str, Any]]:
    for name, weights in _weights(len(b), len(b) // 2):
        yield name, library.matmul(a * weights.astype(a.dtype), b, form)
    if form == "float":
        short_a, short_b = (oracle.rounded(one, t.TF32) for one in (a, b))
        yield "TF32 factors", library.matmul(short_a, short_b, form)


def _judge(
    library: str,
    where: str,
    right: Any,
    expect: Callable[[], Expected],
    faults: Iterator[tuple[str, Any]],
) -> Tally:
    tally = Tally([(library, "checks")])
    try:
        expected = expect()
    except BrokenTestError:
        print(f"  {library}: refused {where}")
        return tally + Tally([(library, "refused")])
    if oracle.wrong(right, expected).any():
        print(f"  {library}: a false alarm in {where}")
        tally[library, "false alarm"] += 1
    usable = [peer for peer, accepts in _peers().items() if accepts(right, expected.value)]
    tally.update((library, peer, "false alarm") for peer in _peers().keys() - usable)
    for name, got in faults:
        is_caught = bool(oracle.wrong(got, expected).any())
        catching = [peer for peer in usable if not _peers()[peer](got, expected.value)]
        tally[library, "faults"] += 1
        tally[library, "caught"] += is_caught
        tally.update((library, peer, "caught") for peer in catching)
        if catching and not is_caught:
            tally[library, "only a peer", f"{where}: {name}"] += 1
    return tally


@functools.cache
def _peers() -> dict[str, Callable[[Any, Array], bool]]:
    """Return functions that say whether a peer accepts a result, given a reference in double."""

    def accepts(check: Callable[[Array, Array], None], got: Any, reference: Array) -> bool:
        array = numbers(got, "the result")
        return not _fails(lambda: check(array, reference.astype(array.dtype)))

    def by_numpy(got: Array, reference: Array) -> None:
        np.testing.assert_allclose(got.astype(np.float64), reference.astype(np.float64))

    def by_torch(got: Array, reference: Array) -> None:
        import torch

        torch.testing.assert_close(as_tensor(got.copy()), as_tensor(reference))

    checks = {"assert_allclose": by_numpy}
    if importlib.util.find_spec("torch"):
        checks["assert_close"] = by_torch
    return {name: functools.partial(accepts, check) for name, check in checks.items()}


def _fails(check: Callable[[], object]) -> bool:
    try:
        check()
    except AssertionError:
        return True
    return False


def _seconds(function: Callable[[], object]) -> float:
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def cost(options: Options) -> None:
    """The time of a whole check, over that of converting the inputs to double and computing."""
    rng = np.random.default_rng(0)
    order = Order(height=64, fixed=True, unbiased=True)

    def compare(
        name: str,
        reference: Callable[[], Array],
        expect: Callable[[], Expected],
        repeats: int = 2 * options.repeats,
    ) -> None:
        ratios = []
        for _ in range(repeats):
            began = time.perf_counter()
            got = reference()
            seconds = time.perf_counter() - began
            check = functools.partial(_check, got.astype(np.float32), expect)
            ratios.append(_seconds(check) / seconds)
        show(name, ratios, "x", at_most=3)

    def wide(array: Array) -> Array:
        return array.astype(np.float64)

    def of_sum(x: Array) -> None:
        expect = functools.partial(oracle.reduce, t.PLUS, x, accumulator=t.FLOAT, order=order)
        compare(f"a sum of 2^24 {x.dtype}", lambda: wide(x).sum(), expect)

    def of_product(side: int, form: str, repeats: int) -> None:
        a, b = rng.standard_normal((2, side, DEPTHS[-1]), np.float32).astype(
            FORMATS[form].numpy, copy=False
        )
        factors = t.TF32 if form == "TF32" else None
        expect = functools.partial(
            oracle.matmul, a, b.T, accumulator=t.FLOAT, order=order, factors=factors
        )
        compare(
            f"a product of {side} x 65,536 x {side} {form}",
            lambda: wide(a) @ wide(b).T,
            expect,
            repeats,
        )
        if side == LARGE_SIDE:
            tracemalloc.start()
            expect()
            peak = tracemalloc.get_traced_memory()[1] + a.nbytes + b.nbytes
            tracemalloc.stop()
            show("  its memory, with the inputs", [peak / 1e9], "GB", at_most=4)

    x = rng.standard_normal(LENGTHS[-1], np.float32)
    for dtype in (t.FLOAT, t.HALF, t.BFLOAT16):
        of_sum(x.astype(dtype.numpy))
    rows = x.reshape(4096, 4096)
    compare(
        "a dot product",
        lambda: np.asarray(wide(x) @ wide(x)),
        lambda: oracle.dot(x, x, order=order),
    )
    compare("a scan", lambda: wide(rows).cumsum(1), lambda: oracle.scan(t.PLUS, rows))
    compare(
        "a variance", lambda: wide(rows).var(1), lambda: oracle.variance(rows, method="welford")
    )
    compare("a softmax", lambda: _softmax(wide(rows)), lambda: oracle.softmax(rows))
    compare("a layer norm", lambda: _layer_norm(wide(rows)), lambda: oracle.layer_norm(rows))
    for form in FORMATS:
        of_product(256, form, options.repeats)
    if options.repeats > 1:
        of_product(LARGE_SIDE, "float", 1)


def _check(got: Array, expect: Callable[[], Expected]) -> None:
    oracle.assert_matches(got, expect())


def _softmax(rows: Array) -> Array:
    powers: Array = np.exp(rows - rows.max(1, keepdims=True))
    return np.asarray(powers / powers.sum(1, keepdims=True))


def _layer_norm(rows: Array) -> Array:
    return np.asarray(
        (rows - rows.mean(1, keepdims=True)) / np.sqrt(rows.var(1, keepdims=True) + 1e-5)
    )


def verifying(options: Options) -> None:
    """verify_reduce, verify_scan and verify_matmul on right functions, and on planted faults."""
    for library in _libraries():
        for form in library.sum_formats:
            _verify_sums(library, form)
        for form in library.matmul_formats:
            _verify_products(library, form)


def _verify_sums(library: Library, form: str) -> None:
    def verify(
        length: int,
        function: Callable[[Array], Any],
        how: Callable[..., None] = oracle.verify_reduce,
    ) -> None:
        how(function, t.PLUS, FORMATS[form], length=length, accumulator=t.FLOAT)

    def weighted(weights: Array) -> Callable[[Array], Any]:
        places = np.flatnonzero(weights != 1)

        def function(x: Array) -> Any:
            x[places] *= x.dtype.type(weights[places[0]])
            return library.sum(x)

        return function

    def narrow(x: Array) -> Any:
        return library.sum(oracle.rounded(x.astype(np.float32).reshape(8, -1).sum(1), t.TF32))

    missed = 0
    for length in LENGTHS:
        faults = [narrow, *(weighted(weights) for _, weights in _weights(length, length // 3))]
        missed += sum(not _fails(functools.partial(verify, length, fault)) for fault in faults)
    name = f"{library.name}, {form}:"
    show(f"{name} faults missed in sums, of {4 * len(LENGTHS)}", [missed], at_most=0)
    show(
        f"{name} a sum of 2^24",
        [_seconds(lambda: verify(LENGTHS[-1], library.sum))],
        "s",
        at_most=10,
    )
    seconds = _seconds(lambda: verify(LENGTHS[-1], library.cumsum, oracle.verify_scan))
    show(f"{name} a scan of 2^24", [seconds], "s", at_most=10)


def _verify_products(library: Library, form: str) -> None:
    def verify(side: int, depth: int, change: Callable[[Array], Array] = np.asarray) -> None:
        oracle.verify_matmul(
            lambda a, b: library.matmul(change(a), b, form),
            FORMATS[form],
            m=side,
            n=side,
            k=depth,
            accumulator=t.FLOAT,
            factors=t.TF32 if form == "TF32" else None,
        )

    results = []
    for depth in DEPTHS:
        changes: list[Callable[[Array], Array]] = [
            functools.partial(np.multiply, weights.astype(FORMATS[form].numpy))
            for _, weights in _weights(depth, depth // 3)
        ]
        if form == "float":
            changes.append(functools.partial(oracle.rounded, factors=t.TF32))
        results += [_fails(functools.partial(verify, SIDE, depth, change)) for change in changes]
    name = f"{library.name}, {form}:"
    show(f"{name} faults missed in products, of {len(results)}", [results.count(False)], at_most=0)
    # On a CPU the library's own products would take all the time.
    side = LARGE_SIDE if "TF32" in library.matmul_formats else 256
    seconds = _seconds(lambda: verify(side, DEPTHS[-1]))
    show(f"{name} a product of {side} x 65,536 x {side}", [seconds], "s", at_most=10)
