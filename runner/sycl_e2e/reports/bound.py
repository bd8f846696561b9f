"""The lower bound of a run, from what its record measured."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, median_low

from msgspec import Struct

from sycl_e2e.model.cases import Case, Test, Traits
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results.record import Build, CaseResult, Record, ShardResult
from sycl_e2e.scheduling.bounds import lower_bound
from sycl_e2e.scheduling.costs import fixed_compile_cost
from sycl_e2e.scheduling.estimate import Work

_TRAITS = Traits(name="measured", timeout=0, case_guess=0)  # the bound reads none of them
_MOST_BUILDS = 64  # from which a test's fixed cost of compiling is estimated
_SMALL_BUILD = 20  # cases


class Bound(Struct):
    """The shortest wall-clock that any plan could reach, and the case that limits it most."""

    seconds: float = 0.0
    startup: float = 0.0  # of one worker
    repeated_builds: float = 0.0  # worker-seconds that one build for each test would spare
    longest: CaseResult | None = None
    longest_seconds: float = 0.0  # of the longest case, with a start-up and a build
    without_longest: float = 0.0  # the bound, if the longest case took no time


def is_work(case: CaseResult) -> bool:
    """Return whether a case's time counts as useful: it ran, is green and is not quarantined."""
    return case.shard is not None and case.verdict.green and case.verdict is not Verdict.QUARANTINED


def opening_seconds(shard: ShardResult) -> float:
    """Return a shard's start-up time without the starts of test programs, which count as builds."""
    program_starts = sum(build.seconds for build in shard.builds if not build.cases)
    return max(shard.startup_seconds - program_starts, 0)


def troubled_shards(record: Record) -> set[int | None]:
    """Return the indexes of the shards in which a case failed, crashed or was retried."""
    return {
        case.shard for case in record.cases if case.verdict.failed or case.crashed or case.earlier
    }


def builds_by_test(records: Iterable[Record]) -> dict[tuple[str, str], list[Build]]:
    """Group the builds of some runs by the device's model and the test's name."""
    found = defaultdict(list)
    for record in records:
        for shard in record.shards:
            for build in shard.builds:
                found[shard.device_model, build.test].append(build)
    return found


def measure(record: Record, earlier: Sequence[Record]) -> Bound:
    """Return the lower bound on a run's wall-clock, from the times that the run measured.

    The builds of earlier runs help to estimate the part of a build's time that is fixed.
    """
    tests = _cases_by_test(record)
    if not tests:
        return Bound()
    startup = _typical_startup(record)
    own_builds = builds_by_test([record])
    earlier_builds = builds_by_test(run for run in earlier if run.cached == record.cached)
    works = {}
    for key, cases in tests.items():
        builds = own_builds.get(key, [])
        fixed = _fixed_seconds(builds, earlier_builds.get(key, []), record.workers)
        works[key] = _work(cases, builds, fixed, startup)
    repeated_builds = sum(
        work.compile * (len(own_builds[key]) - 1)
        for key, work in works.items()
        if key in own_builds
    )
    building = sum(step.seconds for step in record.steps) / record.workers
    running = sum(sum(work.seconds) for work in works.values()) / record.workers
    least = building + running if record.steps else 0.0  # with the build shared by all workers
    seconds = max(lower_bound(list(works.values()), record.workers), least)

    longest_test = max(works, key=lambda key: works[key].longest)
    work = works[longest_test]
    longest_seconds = startup + work.longest
    position = work.seconds.index(max(work.seconds))
    work.seconds[position] = 0.0
    return Bound(
        seconds=seconds,
        startup=startup,
        repeated_builds=repeated_builds,
        longest=tests[longest_test][position],
        longest_seconds=longest_seconds,
        without_longest=max(lower_bound(list(works.values()), record.workers), building),
    )


def _cases_by_test(record: Record) -> dict[tuple[str, str], list[CaseResult]]:
    """Group the cases that count as work by the device's model and the test's name."""
    models = {shard.index: shard.device_model for shard in record.shards}
    tests = defaultdict(list)
    for case in record.cases:
        if is_work(case) and case.shard in models:
            tests[models[case.shard], case.test].append(case)
    return tests


def _typical_startup(record: Record) -> float:
    """Return the median start-up time of the shards that had a start-up and no failure."""
    troubled = troubled_shards(record)
    startups = [opening_seconds(shard) for shard in record.shards if shard.index not in troubled]
    startups = [seconds for seconds in startups if seconds > 1e-6]
    if not startups:
        return 0.0
    return median_low(startups)


def _fixed_seconds(builds: list[Build], earlier_builds: list[Build], workers: int) -> float:
    """Return the seconds that each of a test's builds would take with no cases."""
    if not builds:
        return 0.0
    # A guess that is too low would make the builds of a needless cut look like useful work.
    is_cut_finely = len(builds) > workers and all(b.whole_size <= _SMALL_BUILD for b in builds)
    samples = [*builds, *earlier_builds][:_MOST_BUILDS]
    estimate = fixed_compile_cost(samples, all_if_unknown=is_cut_finely)
    return min(estimate, *(build.whole_seconds for build in builds))


def _work(cases: list[CaseResult], builds: list[Build], fixed: float, startup: float) -> Work:
    """Return one test's measured times as a `Work`, as if the test had been built only once.

    The `fixed` seconds of a build are paid once, and the rest of each build is shared among its
    cases. `startup` is a worker's start-up time.
    """
    shares: dict[str, float] = {}
    for build in builds:
        for variant in build.cases:
            shares.setdefault(variant, (build.whole_seconds - fixed) / build.whole_size)
    if builds:  # the tests of one source pay the fixed seconds together
        fixed *= fmean(build.share for build in builds)
    seconds = [case.seconds + shares.get(case.variant, 0) for case in cases]
    test = Test(CaseId(cases[0].test), "", _TRAITS)
    listed = [Case(case.id, test) for case in cases]
    return Work(listed, seconds, compile=fixed, startup=startup)
