"""What a record says about a run's speed, and about flakes across runs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median_low

from msgspec import Struct

from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.scheduling.costs import learn
from sycl_e2e.text import counted

_WRONG = (Verdict.FAIL, Verdict.TIMEOUT, Verdict.QUARANTINED)


class Slower(Struct):
    """A test or a case that took longer than it used to."""

    name: str
    usual: float
    now: float


class Flake(Struct):
    """A case that has both passed and failed."""

    name: str
    failures: int
    runs: int


class Analysis(Struct):
    """All that the reports say of one run, besides its record."""

    record: Record
    trend: list[Record]  # runs of the same cases, oldest first, ending with this one
    wall: float
    work: float
    lower_bound: float
    bottleneck: str
    advice: str
    slower: list[Slower]
    flakes: list[Flake]

    @property
    def idle(self) -> float:
        return max(self.wall * self.record.workers - self.work, 0)

    @property
    def efficiency(self) -> float:
        return min(self.lower_bound / self.wall, 1) if self.wall else 1.0


def analyse(
    record: Record, earlier: Sequence[Record], advise: Callable[[CaseId], str | None]
) -> Analysis:
    """`earlier` is newest first. `advise` may know how to divide a case."""
    wall = record.wall_seconds or max((s.start + s.wall_seconds for s in record.shards), default=0)
    work = sum(shard.wall_seconds for shard in record.shards)
    longest, case = _longest(record)
    spread = work / record.workers
    bound = max(spread, longest)
    if not (record.shards and case):
        bottleneck, advice = "unknown", "This run timed no shard."
    elif longest > spread:
        bottleneck = f"{case.id}, {longest:.2f} s with its set-up"
        advice = advise(case.id) or "More workers will not help. Shorten or divide this case."
    elif wall > 1.1 * bound + 0.5:
        last = max(record.shards, key=lambda shard: shard.start + shard.wall_seconds)
        bottleneck = (
            f"{last.name}, predicted {last.predicted_seconds:.2f} s, took {last.wall_seconds:.2f} s"
        )
        advice = "Workers stood idle. Run `sycl-e2e rebalance`, and check `alone` and `max_shards`."
    else:
        bottleneck = f"total work, {work:.1f} s on {counted(record.workers, 'worker')}"
        advice = (
            f"The run is balanced. Add workers; the longest case is {case.id}, {longest:.2f} s."
        )
    same = [run for run in earlier if (run.plan, run.partition) == (record.plan, record.partition)]
    return Analysis(
        record,
        [run for run in (*reversed(same), record) if run.wall_seconds],
        wall,
        work,
        bound,
        bottleneck,
        advice,
        _slower(record, earlier),
        flakes([record, *earlier]),
    )


def _longest(record: Record) -> tuple[float, CaseResult | None]:
    """The longest case with its set-up: what no number of workers can go below."""
    tests = {name: t for costs in learn([record]).values() for name, t in costs.tests.items()}
    startup = median_low([s.startup_seconds for s in record.shards if s.startup_seconds] or [0.0])

    def alone(case: CaseResult) -> float:
        test = tests.get(case.test)
        known = test.compile + test.cases.get(case.variant, case.seconds) if test else case.seconds
        return startup + known

    case = max(record.cases, key=alone, default=None)
    return (alone(case) if case else 0.0), case


def _slower(record: Record, earlier: Sequence[Record]) -> list[Slower]:
    """Tests, compared over the cases that both sides ran on the same device."""
    before, found = learn(earlier), []
    for model, costs in learn([record]).items():
        for name, now in costs.tests.items():
            if model in before and (usual := before[model].tests.get(name)):
                shared = now.cases.keys() & usual.cases.keys()
                old = usual.compile + sum(usual.cases[variant] for variant in shared)
                new = now.compile + sum(now.cases[variant] for variant in shared)
                found.append(Slower(name, old, new))
                found += [
                    Slower(f"{name} [{variant}]", usual.cases[variant], now.cases[variant])
                    for variant in shared
                    if len(shared) > 1
                ]
    slower = [
        item for item in found if item.now > 1.5 * item.usual and item.now > item.usual + 0.25
    ]
    return sorted(slower, key=lambda item: item.usual - item.now)


def flakes(records: Sequence[Record]) -> list[Flake]:
    """Cases that passed on a retry, are quarantined, or changed their verdict more than once."""
    failed: dict[str, list[bool]] = defaultdict(list)
    evident: Counter[str] = Counter()
    suspects = {
        case.id for r in records for case in r.cases if case.earlier or case.verdict in _WRONG
    }
    for record in reversed(records):
        for name, case in record.named_cases():
            if case.id in suspects and case.verdict in (*_WRONG, Verdict.PASS, Verdict.FLAKYPASS):
                failed[name] += [True] * len(case.earlier) + [case.verdict in _WRONG]
                evident[name] += case.verdict in (Verdict.FLAKYPASS, Verdict.QUARANTINED)
    found = [
        Flake(name, sum(runs), len(runs))
        for name, runs in failed.items()
        if evident[name] or sum(a != b for a, b in pairwise(runs)) > 1
    ]
    return sorted(found, key=lambda flake: -flake.failures / flake.runs)
