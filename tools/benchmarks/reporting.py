"""The report of a very large run, and its page in Chromium. The records are made up."""

import random
import resource
import shutil
import sys
import time
from pathlib import Path

from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from benchmarks.measure import Options, show, timed
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Reason, Verdict
from sycl_e2e.results.record import Build, CaseResult, Record, ShardResult
from sycl_e2e.store import records

_CASES, _PER_SHARD, _WORKERS = 100_000, 10, 128
_RUNS, _CASES_IN_A_RUN = 100, 20_000
_LOG = "kernel.cpp:{0}:3: note: in instantiation of 'reduce<float, {0}>' requested here\n" * 12


def page(options: Options) -> None:
    """100,000 cases in 10,000 shards, against an earlier run. A failure prints 1 KB."""
    if not (chromium := shutil.which("chromium")):
        sys.exit("this needs chromium")
    Path("before.json").write_bytes(records.encode(_record(0, 0)))
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        for failures in (1000, _CASES):
            Path("now.json").write_bytes(records.encode(_record(1, failures)))
            cost = timed("sycl-e2e", "report", "now.json", "--against=before.json", "--html=r.html")
            opening, filtering = [], []
            for _ in range(options.repeats):
                tab, began = browser.new_page(), time.perf_counter()
                tab.goto(Path("r.html").resolve().as_uri())
                tab.wait_for_selector("#cases tbody tr")
                opened = time.perf_counter()
                tab.fill("#cases input", "n=99999")
                tab.wait_for_selector("#cases >> text=1 of 1")
                opening.append(opened - began)
                filtering.append(time.perf_counter() - opened)
                tab.close()
            show(f"{failures:,} failures: CPU time of `report`", [cost.cpu], "s")
            show("  size of the page", [Path("r.html").stat().st_size / 1e6], "MB")
            show("  opening it", opening, "s", at_most=2)
            show("  filtering it", filtering, "s")


def history(options: Options) -> None:
    """A folder of 100 runs of 20,000 cases, each in two partitions. Some cases are flaky."""
    for number in range(_RUNS):
        whole = _record(number, 0, _CASES_IN_A_RUN)
        whole.identity = {"commit": {"": f"{number:012x}"}}
        for case in random.Random(number).sample(whole.cases[:1000], 20):
            case.verdict, case.output = Verdict.FAIL, _LOG.format(number)
        whole.selected = [case.id for case in whole.cases]
        for part in (1, 2):
            shards = whole.shards[part - 1 :: 2]
            cases = [case for case in whole.cases if (case.shard or 0) % 2 == part - 1]
            record = replace(whole, run=f"{number}-{part}", partition=(part, 2), shards=shards)
            record.cases, record.assigned = cases, len(cases)
            Path(f"{record.run}.json").write_bytes(records.encode(record))
    show("`report`", [timed("sycl-e2e", "report", ".", "--html=r.html").wall], "s", at_most=20)
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    show("  the most memory of any command so far", [megabytes], "MB", at_most=1000)
    show("  size of the page", [Path("r.html").stat().st_size / 1e6], "MB")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.perf_counter()
        tab.goto(Path("r.html").resolve().as_uri())
        tab.wait_for_selector("#cases tbody tr")
        show("  opening it", [time.perf_counter() - began], "s", at_most=2)
    if options.keep:
        shutil.copy("r.html", options.keep)


def _record(number: int, failures: int, cases: int = _CASES) -> Record:
    rng, clocks = random.Random(number), [0.0] * _WORKERS
    record = Record(run=str(number), started=1.7e9 + 86400 * number, suite=".", workers=_WORKERS)
    for index in range(cases // _PER_SHARD):
        test, worker = f"e2e/test_group.py::reduce_{index // 10}", clocks.index(min(clocks))
        numbers = range(index * _PER_SHARD, (index + 1) * _PER_SHARD)
        variants = [f"inclusive_scan/plus/float/n={n}" for n in numbers]
        shard = ShardResult(
            index=index, name=test, worker=worker, start=clocks[worker], predicted_seconds=2
        )
        shard.compile_seconds, shard.builds = 1.0, [Build(test, "sycl", variants, 1.0)]
        for n, variant in zip(numbers, variants, strict=True):
            case = CaseResult(CaseId(f"{test}/{variant}"), test, Verdict.PASS, rng.random() / 5)
            if n * failures % _CASES < failures:
                case.verdict, case.reason = Verdict.FAIL, Reason.BUILD_ERROR
                case.output = _LOG.format(n) + f"error: no member named 'x{n}'"
                case.message = f"error: no member named 'x{n % 10}'"
                case.reproducer = f"sycl-e2e run -v {case.id} --seed 0"
            case.shard = index
            shard.run_seconds += case.seconds
            record.cases.append(case)
        shard.wall_seconds = shard.compile_seconds + shard.run_seconds
        clocks[worker] += shard.wall_seconds
        record.shards.append(shard)
    record.assigned, record.wall_seconds = cases, max(clocks)
    return record
