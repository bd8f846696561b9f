"""Joins the records of partitions, and proves that each case ran exactly once."""

import hashlib
from collections import Counter
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from sycl_e2e.model.building import Inputs, TargetInputs
from sycl_e2e.model.outcomes import MOST_SECONDS, Verdict
from sycl_e2e.results import identity
from sycl_e2e.results.record import CaseResult, Record


def merge(records: Sequence[Record], allowed: Collection[str] = ()) -> Record:
    """Join the records of a run's partitions into one.

    The result is green only if each case ran once and is green, and the records agree in every
    subject of their identity but the `allowed` ones.
    """
    unique = {record.run: record for record in sorted(records, key=lambda r: len(r.cases))}
    records = sorted(unique.values(), key=lambda record: (record.partition, record.run))
    whole = _joined(records)
    _compare_identities(records, allowed, whole)
    _count_cases(records, whole)
    whole.notes = list(dict.fromkeys(whole.notes))
    whole.problems = list(dict.fromkeys(whole.problems))
    return whole


def merged_name(runs: Sequence[str]) -> str:
    """Return the `run` of the record that joins these partitions, given in their order."""
    return hashlib.sha256(" ".join(runs).encode()).hexdigest()[:16]


def _compare_identities(records: Sequence[Record], allowed: Collection[str], whole: Record) -> None:
    """Add a problem to `whole` for each way in which the records are not parts of one run."""
    if any(record.subcase for record in records):
        whole.problems.append(
            "a record is of a run with --subcase, which is only part of each case"
        )
    if len({record.params.get("test-mode", "full") for record in records}) > 1:
        whole.problems.append("the records differ in -D test-mode")
    for subject, sides in identity.differences(records).items():
        if subject in allowed:
            whole.notes.append(f"the records differ in {subject}, which was allowed: {sides}")
        else:
            cure = f"Run them alike, or pass --allow-different {subject}."
            whole.problems.append(f"the records differ in {subject}: {sides}. {cure}")
    if unchecked := identity.unchecked(records):
        whole.notes.append(f"could not check that the records agree in {', '.join(unchecked)}")
    if len({record.plan for record in records}) > 1:
        plans = ", ".join(f"{record.plan} ({_partition(record)})" for record in records)
        whole.problems.append(
            f"the records come from different plans: {plans}. "
            "Run every partition from one commit, with the same selection."
        )


def _count_cases(records: Sequence[Record], whole: Record) -> None:
    """Add to `whole` each case that is missing, and a problem for each that ran twice."""
    records_with: Counter[str] = Counter()
    for record in records:
        ids = {case.id for case in record.cases}
        records_with.update(ids)
        if len(ids) < len(record.cases):
            results = Counter((case.id, case.device) for case in record.cases)
            repeated = [id for (id, _), times in results.items() if times > 1]
            whole.problems += [f"duplicated: {id}" for id in repeated]
        killed = f"partition {_partition(record)} was killed"
        if len(record.cases) < record.assigned:
            whole.problems.append(f"{killed} after {len(record.cases)} of {record.assigned} cases")
        elif record.was_killed:
            whole.problems.append(f"{killed} after its last case, before its processes had ended")
    in_several = sorted(id for id, count in records_with.items() if count > 1)
    whole.problems += [f"duplicated: {id}" for id in in_several]
    whole.selected = list(dict.fromkeys(id for record in records for id in record.selected))
    missing = [id for id in whole.selected_cases if id not in records_with]
    if missing and (absent := _absent_partitions(records)):
        whole.notes.append(f"there is no record of partition {', '.join(absent)}")
    for id in missing:
        whole.cases.append(
            CaseResult(id, id, Verdict.SKIPPED, 0.0, output="missing", message="missing")
        )
    whole.assigned = len(whole.cases)


def _partition(record: Record) -> str:
    return f"{record.partition[0]}/{record.partition[1]}"


def _absent_partitions(records: Sequence[Record]) -> list[str]:
    given, count = {record.partition for record in records}, records[0].partition[1]
    return [f"{number}/{count}" for number in range(1, count + 1) if (number, count) not in given]


def _why_stopped(record: Record) -> str:
    if record.was_killed:
        return f"partition {_partition(record)} was killed"
    return record.stopped


def _inputs(records: Sequence[Record]) -> Inputs | None:
    by_target: dict[str, TargetInputs] = {}
    for record in records:
        if record.inputs:
            by_target |= record.inputs.by_target()
    if not by_target:
        return None
    return Inputs.of(by_target)


def _joined(records: Sequence[Record]) -> Record:
    """Put the records' content into one, numbering each machine's workers and shards anew."""
    whole = replace(
        records[0],
        run=merged_name([record.run for record in records]),
        partition=(1, 1),
        workers=0,
        cached=any(record.cached for record in records),
        devices=list(dict.fromkeys(device for record in records for device in record.devices)),
        predicted_seconds=max(record.predicted_seconds for record in records),
        wall_seconds=max(record.wall_seconds or 0.0 for record in records),
        stopped=next(filter(None, map(_why_stopped, records)), ""),
        waited_seconds=min(sum(record.waited_seconds for record in records), MOST_SECONDS),
        problems=[problem for record in records for problem in record.problems],
        notes=[note for record in records for note in record.notes],
        doubts=[doubt for record in records for doubt in record.doubts],
        reports=[report for record in records for report in record.reports],
        fulfilled={name: ids for record in records for name, ids in record.fulfilled.items()},
        left_out=list(dict.fromkeys(name for record in records for name in record.left_out)),
        steps=[step for record in records for step in record.steps],
        inputs=_inputs(records),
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
