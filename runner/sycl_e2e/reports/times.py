"""Works out the compile and run times of a run's cases, and pairs them with another run's."""

from collections import defaultdict
from enum import StrEnum
from statistics import fmean, median

from msgspec import Struct

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.bound import opening_seconds
from sycl_e2e.results.record import Build, CaseResult, Record, result_name
from sycl_e2e.scheduling.costs import fixed_compile_cost

START_UP = "the start of a worker, with its session fixtures"
_TIMED = (Verdict.PASS, Verdict.FLAKYPASS)
_SIMILAR_SHARES = 1.3  # the largest ratio of two shares that count as similar
_MOST_BUILDS = 64  # from which a test's fixed cost of compiling is estimated


class Phase(StrEnum):
    """A part of a test's time that reports compare by itself."""

    COMPILE = "compile"
    RUN = "run"
    SET_UP = "set-up"  # shared fixtures, and the start of a test program or a worker
    TIMEOUT = "timeout"  # the run of a case that used to pass


class CaseTime(Struct, gc=False):
    """The seconds that a passing case took, with an equal share of each build that held it."""

    test: str
    compile: float
    run: float
    builds: float = 0.0  # its shares, added up: 0.25 for one build of four cases


Pair = tuple[float, float]  # seconds then, and now


class Times:
    """The results and times of one run's cases, named as in `subject`, the run being reported."""

    def __init__(self, record: Record, subject: Record) -> None:
        self.record = record
        self.results: dict[str, CaseResult] = {}
        self.cases: dict[str, CaseTime] = {}  # only the cases that passed
        self.builds: dict[str, list[Build]] = defaultdict(list)  # by test
        names_have_devices = subject.several_devices
        # A subject on one device is compared only with the results on that device.
        only_devices = set()
        if record.several_devices and not names_have_devices:
            only_devices = {case.device for case in subject.cases}
        builds = _builds_by_case(record)
        for case in record.cases:
            if only_devices and case.device and case.device not in only_devices:
                continue
            name = result_name(case, True) if names_have_devices else case.id
            self.results[name] = case
            if case.verdict in _TIMED and case.seconds >= case.compile_seconds:
                self._add_time(case, name, builds.get((case.shard, case.test, case.variant), []))

    def _add_time(self, case: CaseResult, name: str, builds: list[Build]) -> None:
        """Store a case's running time and compile time under `name`, which may end in its device.

        The compile time includes an equal share of each of the `builds` that held the case.
        """
        running = case.seconds - case.compile_seconds
        time = CaseTime(case.test + name[len(case.id) :], case.compile_seconds, running)
        for build in builds:
            time.compile += build.seconds / len(build.cases)
            time.builds += 1 / build.whole_size
            if case.variant == build.cases[0]:  # so that each build is listed once
                self.builds[time.test].append(build)
        self.cases[name] = time

    def against(self, then: "Times") -> dict[tuple[str, Phase], Pair]:
        """Return each test's earlier and present seconds, over the cases that passed in both runs.

        The earlier compile time is scaled to the number of builds that the test has now.
        """
        pairs = {}
        for test, (old, new) in self._totals_by_test(then).items():
            pairs[test, Phase.RUN] = old.run, new.run
            if not _have_similar_shares(self.builds.get(test), then.builds.get(test)):
                continue
            if old.compile and new.compile:
                builds = self.builds.get(test, []) + then.builds.get(test, [])
                extra = fixed_compile_cost(builds[:_MOST_BUILDS]) * (new.builds - old.builds)
                # Add the extra builds to the run that had fewer. Subtracting would magnify noise.
                ratio = (old.compile + max(extra, 0)) / (new.compile + max(-extra, 0))
                pairs[test, Phase.COMPILE] = ratio * new.compile, new.compile
            elif not (old.builds or new.builds):  # an old record counts the build as run time
                pairs[test, Phase.RUN] = old.compile + old.run, new.compile + new.run
        return pairs

    def set_up_against(self, then: "Times") -> dict[tuple[str, Phase], Pair]:
        """Return the earlier and the present time of a worker's start, and of each test's set-up.

        These are medians, as their number follows the plan. A set-up that is new took no time.
        """
        old, new = _set_up_seconds(then.record), _set_up_seconds(self.record)
        shared = {START_UP} | ({case.test for case in then.results.values()} & new.keys())
        return {(name, Phase.SET_UP): (old.get(name, 0.0), new[name]) for name in shared}

    def _totals_by_test(self, then: "Times") -> dict[str, tuple[CaseTime, CaseTime]]:
        """Add up, for each test, the earlier and the present times of the shared cases."""
        totals: dict[str, tuple[CaseTime, CaseTime]] = {}
        for name, new in self.cases.items():
            old = then.cases.get(name)
            if old is None:
                continue
            if new.test in totals:
                old_total, new_total = totals[new.test]
                totals[new.test] = _added(old_total, old), _added(new_total, new)
            else:
                totals[new.test] = old, new
        return totals


def _have_similar_shares(new: list[Build] | None, old: list[Build] | None) -> bool:
    """Return whether a test had about the same share of its builds in two runs.

    If not, its compile times are those of different kernels, and cannot be compared.
    """
    if not (new and old):
        return True
    shares = [fmean(build.share for build in builds) for builds in (new, old)]
    return max(shares) <= _SIMILAR_SHARES * min(shares)


def _set_up_seconds(record: Record) -> dict[str, float]:
    """Return the usual seconds of each test's set-up, and under START_UP those of a worker."""
    samples = defaultdict(list)
    by_worker: dict[int, float] = defaultdict(float)
    for shard in record.shards:
        by_worker[shard.worker] += opening_seconds(shard)
        for build in shard.builds:
            if not build.cases:
                samples[build.test].append(build.seconds)
    samples[START_UP] = list(by_worker.values()) or [0.0]
    return {name: median(seconds) for name, seconds in samples.items()}


def _builds_by_case(record: Record) -> dict[tuple[int | None, str, str], list[Build]]:
    """Return the builds that held each case, by the case's shard, test and variant."""
    builds: dict[tuple[int | None, str, str], list[Build]] = defaultdict(list)
    for shard in record.shards:
        for build in shard.builds:
            for variant in build.cases:
                builds[shard.index, build.test, variant].append(build)
    return builds


def _added(a: CaseTime, b: CaseTime) -> CaseTime:
    """Return the sum of the times of two cases of one test."""
    return CaseTime(b.test, a.compile + b.compile, a.run + b.run, a.builds + b.builds)
