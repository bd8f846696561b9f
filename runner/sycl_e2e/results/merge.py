"""Joins the records of partitions, and proves that each case ran exactly once."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results import identity
from sycl_e2e.results.record import CaseResult, Record

SUBCASE_ONLY = "-subcase"  # ends the plan of such a run


def merge(records: Sequence[Record], allowed: Collection[str] = ()) -> Record:
    """One record of the whole run. It is green only if each case ran once and is green,
    and the records differ in no subject of their identity but those `allowed`.
    """
    unique = {record.run: record for record in sorted(records, key=lambda r: len(r.cases))}
    records = sorted(unique.values(), key=lambda record: (record.partition, record.run))
    problems = [problem for record in records for problem in record.problems]
    if any(record.plan.endswith(SUBCASE_ONLY) for record in records):
        problems.append("a record is of a run with --subcase, which is only part of each case")
    if len({record.params.get("test-mode", "full") for record in records}) > 1:
        problems.append("the records differ in -D test-mode")
    notes = [note for record in records for note in record.notes]
    for subject, sides in identity.differences(records).items():
        if subject in allowed:
            notes.append(f"the records differ in {subject}, which was allowed: {sides}")
        else:
            cure = f"Run them alike, or pass --allow-different {subject}."
            problems.append(f"the records differ in {subject}: {sides}. {cure}")
    if unchecked := identity.unchecked(records):
        notes.append(f"could not check that the records agree in {', '.join(unchecked)}")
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
    if missing and (absent := _absent_partitions(records)):
        notes.append(f"there is no record of partition {', '.join(absent)}")
    problems += [f"duplicated: {id}" for id, runs in sorted(runs_of.items()) if len(runs) > 1]
    whole = _joined(records)
    whole.selected, whole.notes = selected, list(dict.fromkeys(notes))
    whole.cases += [CaseResult(id, id, Verdict.SKIPPED, 0.0, output="missing") for id in missing]
    whole.assigned, whole.problems = len(whole.cases), list(dict.fromkeys(problems))
    return whole


def _absent_partitions(records: Sequence[Record]) -> list[str]:
    given, count = {record.partition for record in records}, records[0].partition[1]
    return [f"{number}/{count}" for number in range(1, count + 1) if (number, count) not in given]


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
        waited_seconds=sum(record.waited_seconds for record in records),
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
