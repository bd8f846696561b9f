"""Divides cases among machines, and proves afterwards that each ran exactly once."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Kind, Verdict
from sycl_e2e.model.config import Config
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.scheduling.costs import Costs
from sycl_e2e.scheduling.cutting import deal
from sycl_e2e.scheduling.estimate import estimate
from sycl_e2e.scheduling.planner import assemble, fit

SUBCASE_ONLY = "-subcase"  # ends the plan of such a run


def partition(cases: Sequence[Case], count: int, costs: Costs, config: Config) -> list[list[Case]]:
    """A pure function of the ids and the committed files, so that all machines agree."""
    if count == 1:
        return [list(cases)]
    works = estimate(sorted(cases, key=_canonical), dict(sorted(costs.items())), config)
    counts = fit(works, count)
    while sum(counts) < min(count, len(cases)):  # leave no machine empty
        divisible = (i for i, work in enumerate(works) if counts[i] < len(work.cases))
        counts[max(divisible, key=lambda i: works[i].total / counts[i])] += 1
    shards = assemble(works, counts, count, pack=False).shards
    hands = deal([shard.seconds for shard in shards], count)
    owner = {case.id: n for n, hand in enumerate(hands) for i in hand for case in shards[i].cases}
    partitions: list[list[Case]] = [[] for _ in hands]
    for case in cases:
        partitions[owner[case.id]].append(case)
    return partitions


def _canonical(case: Case) -> tuple[str, int, str]:
    # A split test keeps the order of its source, which is a committed file too.
    name = case.test.name
    return (name, 0, "") if case.test.kind is Kind.SPLIT else (name, len(case.id), case.id)


def plan_hash(partitions: Sequence[Sequence[Case]]) -> str:
    text = "\0".join("\n".join(sorted(case.id for case in cases)) for cases in partitions)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def parse_partition(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count) <= 10_000):
        raise UsageError(f"partition '{text}' must be K/M with 1 <= K <= M <= 10000, such as 2/4")
    return int(index), int(count)


def merge(records: Sequence[Record]) -> Record:
    """One record of the whole run, which is green only if each case ran once and is."""
    unique = {record.run: record for record in sorted(records, key=lambda r: len(r.cases))}
    records = sorted(unique.values(), key=lambda record: (record.partition, record.run))
    problems = [problem for record in records for problem in record.problems]
    if any(record.plan.endswith(SUBCASE_ONLY) for record in records):
        problems.append("a record is of a run with --subcase, which is only part of each case")
    if len({record.params.get("test-mode", "full") for record in records}) > 1:
        problems.append("the records differ in -D test-mode")
    if len({record.plan for record in records}) > 1:
        plans = ", ".join(f"{r.plan} ({r.partition[0]}/{r.partition[1]})" for r in records)
        problems.append(
            f"the records come from different plans: {plans}. "
            "Run every partition from one commit, with the same selection."
        )
    runs_of: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        for case_id in {case.id for case in record.cases}:
            runs_of[case_id].append(record)
        results = Counter((case.id, case.device) for case in record.cases)
        problems += [f"duplicated: {id}" for (id, _), times in results.items() if times > 1]
        if len(record.cases) < record.assigned:
            problems.append(
                f"partition {record.partition[0]}/{record.partition[1]} was killed after "
                f"{len(record.cases)} of {record.assigned} cases"
            )
    selected = list(dict.fromkeys(id for record in records for id in record.selected))
    missing = [id for id in selected if id not in runs_of]
    problems += [f"duplicated: {id}" for id, runs in sorted(runs_of.items()) if len(runs) > 1]
    whole = _joined(records)
    whole.selected = selected
    whole.cases += [CaseResult(id, id, Verdict.SKIPPED, 0.0, output="missing") for id in missing]
    whole.assigned, whole.problems = len(whole.cases), list(dict.fromkeys(problems))
    return whole


def _joined(records: Sequence[Record]) -> Record:
    """The records side by side, each machine's workers and shards numbered after the last's."""
    whole = replace(
        records[0],
        run=hashlib.sha256(" ".join(record.run for record in records).encode()).hexdigest()[:16],
        partition=(1, 1),
        workers=0,
        cached=any(record.cached for record in records),
        devices=list(dict.fromkeys(device for record in records for device in record.devices)),
        predicted_seconds=max(record.predicted_seconds for record in records),
        wall_seconds=max(record.wall_seconds or 0.0 for record in records),
        shards=[],
        cases=[],
    )
    for record in records:
        numbers = {shard.index: len(whole.shards) + n for n, shard in enumerate(record.shards)}
        whole.shards += [
            replace(shard, index=numbers[shard.index], worker=whole.workers + shard.worker)
            for shard in record.shards
        ]
        whole.cases += [
            replace(case, shard=None if case.shard is None else numbers.get(case.shard))
            for case in record.cases
        ]
        whole.workers += record.workers
    return whole
