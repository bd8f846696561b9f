"""The lower bound of a run, from what its record measured."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median_low

from msgspec import Struct

from sycl_e2e.model.cases import Case, Test, Traits
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results.record import Build, CaseResult, Record, ShardResult
from sycl_e2e.scheduling.bounds import lower_bound
from sycl_e2e.scheduling.costs import fixed_compile_cost
from sycl_e2e.scheduling.estimate import Work

_TRAITS = Traits(name="measured", timeout=0, case_guess=0)  # the bound reads none of them


class Bound(Struct):
    """What no plan could have beaten, and the case that is longest with its set-up."""

    seconds: float = 0.0
    startup: float = 0.0  # of one worker
    repeated_builds: float = 0.0  # worker-seconds that one build for each test would spare
    longest: CaseResult | None = None
    longest_seconds: float = 0.0
    without_longest: float = 0.0  # the bound, if that case took no time


def is_work(case: CaseResult) -> bool:
    """Whether a sound run would spend the case's time too."""
    return case.shard is not None and case.verdict.green and case.verdict is not Verdict.QUARANTINED


def opening_seconds(shard: ShardResult) -> float:
    """Its start-up, less the starts of test programs, which count as builds."""
    return max(shard.startup_seconds - sum(b.seconds for b in shard.builds if not b.cases), 0)


def troubled_shards(record: Record) -> set[int | None]:
    return {c.shard for c in record.cases if c.verdict.failed or c.crashed or c.earlier}


def builds_by_test(records: Iterable[Record]) -> dict[tuple[str, str], list[Build]]:
    """By the device's model and the test's name."""
    found = defaultdict(list)
    for shard in (shard for record in records for shard in record.shards):
        for build in shard.builds:
            found[shard.device_model, build.test].append(build)
    return found


def measure(record: Record, earlier: Sequence[Record]) -> Bound:
    """Earlier builds of other sizes help to tell what any build costs, whatever it holds."""
    troubled = troubled_shards(record)
    openings = [opening_seconds(s) for s in record.shards if s.index not in troubled]
    startup = median_low([seconds for seconds in openings if seconds > 1e-6] or [0.0])
    models = {shard.index: shard.device_model for shard in record.shards}
    tests: dict[tuple[str, str], list[CaseResult]] = defaultdict(list)
    for case in record.cases:
        if is_work(case) and case.shard in models:
            tests[models[case.shard], case.test].append(case)
    if not tests:
        return Bound()
    own = builds_by_test([record])
    others = builds_by_test(run for run in earlier if run.cached == record.cached)
    works = [
        _work(cases, own.get(key, []), others.get(key, []), startup) for key, cases in tests.items()
    ]
    repeated = sum(
        work.compile * (len(own[key]) - 1)
        for key, work in zip(tests, works, strict=True)
        if key in own
    )
    seconds = lower_bound(works, record.workers)
    work, cases = max(zip(works, tests.values(), strict=True), key=lambda pair: pair[0].longest)
    position, longest = work.seconds.index(max(work.seconds)), startup + work.longest
    work.seconds[position] = 0.0
    without = lower_bound(works, record.workers)
    return Bound(seconds, startup, repeated, cases[position], longest, without)


def _work(cases: list[CaseResult], own: list[Build], others: list[Build], startup: float) -> Work:
    """One build, and each case with its share of the rest of the compiling."""
    fixed = min([fixed_compile_cost([*own, *others][:64]), *(build.seconds for build in own)])
    shares = {v: (b.seconds - fixed) / len(b.cases) for b in reversed(own) for v in b.cases}
    seconds = [case.seconds + (shares.get(case.variant, 0) if own else 0) for case in cases]
    test = Test(CaseId(cases[0].test), "", _TRAITS)
    listed = [Case(case.id, test) for case in cases]
    return Work(listed, seconds, compile=fixed if own else 0.0, startup=startup)
