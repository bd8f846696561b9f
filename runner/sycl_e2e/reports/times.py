"""What the cases that two runs share took in each, for compiling and running apart."""

from collections import defaultdict
from enum import StrEnum

from msgspec import Struct

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results.record import Build, CaseResult, Record
from sycl_e2e.scheduling.costs import fixed_compile_cost

_TIMED = (Verdict.PASS, Verdict.FLAKYPASS)


class Phase(StrEnum):
    """The two things that a case spends time on."""

    COMPILE = "compile"
    RUN = "run"


class CaseTime(Struct, gc=False):
    """One case that passed. It has an equal share of each build that held it."""

    test: str
    compile: float
    run: float
    builds: float = 0.0


Pair = tuple[float, float]  # seconds then, and now


class Times:
    """A record's cases, under the names that they have in the run being reported."""

    def __init__(self, record: Record, subject: Record) -> None:
        self.record = record
        self.results: dict[str, CaseResult] = {}
        self.cases: dict[str, CaseTime] = {}
        self.builds: dict[str, list[Build]] = defaultdict(list)  # by test
        apart = subject.several_devices
        wanted = {case.device for case in subject.cases} if record.several_devices else None
        built: dict[tuple[int | None, str, str], list[Build]] = defaultdict(list)
        for shard in record.shards:
            for build in shard.builds:
                for variant in build.cases:
                    built[shard.index, build.test, variant].append(build)
        for case in record.cases:
            if wanted and not apart and case.device and case.device not in wanted:
                continue
            where = f" on {case.device}" if apart and case.device else ""
            self.results[case.id + where] = case
            if case.verdict in _TIMED and case.seconds >= case.compile_seconds:
                compiling = case.compile_seconds
                time = CaseTime(case.test + where, compiling, case.seconds - compiling)
                self.cases[case.id + where] = time
                for build in built.get((case.shard, case.test, case.variant), ()) if built else ():
                    time.compile += build.seconds / len(build.cases)
                    time.builds += 1 / len(build.cases)
                    self.builds[time.test] += [build] if case.variant == build.cases[0] else []

    def against(self, then: "Times") -> dict[tuple[str, Phase], Pair]:
        """By test, over its shared cases. `then` is scaled to as many builds as there are now."""
        sums: dict[str, tuple[CaseTime, CaseTime]] = {}
        for name, new in self.cases.items():
            if old := then.cases.get(name):
                if new.test in sums:
                    old, new = _added(sums[new.test][0], old), _added(sums[new.test][1], new)
                sums[new.test] = old, new
        pairs = {}
        for test, (old, new) in sums.items():
            pairs[test, Phase.RUN] = old.run, new.run
            if old.compile and new.compile:
                builds = self.builds.get(test, []) + then.builds.get(test, [])
                extra = fixed_compile_cost(builds[:64]) * (new.builds - old.builds)
                # Adding builds to one side, unlike taking them from the other, magnifies no noise.
                ratio = (old.compile + max(extra, 0)) / (new.compile + max(-extra, 0))
                pairs[test, Phase.COMPILE] = ratio * new.compile, new.compile
            elif not (old.builds or new.builds):  # an old record has the build in the run
                pairs[test, Phase.RUN] = old.compile + old.run, new.compile + new.run
        return pairs


def _added(a: CaseTime, b: CaseTime) -> CaseTime:
    return CaseTime(b.test, a.compile + b.compile, a.run + b.run, a.builds + b.builds)
