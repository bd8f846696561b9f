"""Divides cases among machines. Each machine computes the same partitions by itself."""

import hashlib
from collections.abc import Sequence

from msgspec import Struct

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case
from sycl_e2e.model.config import Config
from sycl_e2e.model.ids import CaseId
from sycl_e2e.scheduling.costs import Costs
from sycl_e2e.scheduling.estimate import Work, estimate
from sycl_e2e.scheduling.planner import plan

_MOST_PARTITIONS = 10_000
_HASH_DIGITS = 16


class Share(Struct):
    """One machine's cases, and what `merge` needs to check that all the machines agreed."""

    cases: list[Case]
    partition: tuple[int, int]  # (K, M) for partition K of M, counted from 1
    selected: list[CaseId]  # the cases of all the partitions
    plan: str  # a hash of all the partitions


def share(cases: Sequence[Case], which: tuple[int, int], costs: Costs, config: Config) -> Share:
    """Divide the cases into M partitions and return partition K, where `which` is (K, M)."""
    return share_of(partition(cases, which[1], costs, config), cases, which)


def share_of(
    parts: list[list[Case]], cases: Sequence[Case], which: tuple[int, int], filters: str = ""
) -> Share:
    """Return partition K of the `parts` into which the cases were divided. `which` is (K, M).

    `filters` are those that each machine has yet to apply, on which all must agree too.
    """
    selected = [case.id for case in cases]
    return Share(parts[which[0] - 1], which, selected, _hash_of(parts, filters))


def _hash_of(parts: list[list[Case]], filters: str) -> str:
    """Return a short hash that depends on which case ids are in which partition."""
    listings = []
    for part in parts:
        ids = sorted(case.id for case in part)
        listings.append("\n".join(ids))
    text = "\0".join(listings) + filters
    return hashlib.sha256(text.encode()).hexdigest()[:_HASH_DIGITS]


def partition(cases: Sequence[Case], count: int, costs: Costs, config: Config) -> list[list[Case]]:
    """Divide the cases into `count` lists that should each take about the same time.

    The result depends only on the case ids and the committed files, so every machine gets the
    same lists. Each list keeps the order of `cases`.
    """
    if count == 1:
        return [list(cases)]
    sorted_cases = sorted(cases, key=_canonical_order)
    sorted_costs = dict(sorted(costs.items()))
    # Plan each machine as one worker. Limits apply within a machine, so leave them out.
    works = [
        Work(work.cases, work.seconds, compile=work.compile, pinned=work.pinned)
        for work in estimate(sorted_cases, sorted_costs, config)
    ]
    parts: list[list[Case]] = [[] for _ in range(count)]
    for shard in plan(works, count, pack=False).shards:
        parts[shard.worker] += shard.cases

    for part in parts[: len(cases)]:
        if not part:
            _move_one_case(parts, to=part)
    order = {case.id: position for position, case in enumerate(cases)}
    return [sorted(part, key=lambda case: order[case.id]) for part in parts]


def _move_one_case(parts: list[list[Case]], to: list[Case]) -> None:
    """Move the last case of the largest partition that can spare one, if any can, into `to`."""
    donors = [part for part in parts if len(part) > 1 and not part[-1].test.traits.whole]
    if donors:
        largest = max(donors, key=len)
        to.append(largest.pop())


def _canonical_order(case: Case) -> tuple[str, int, str]:
    """Return a sort key that puts cases in the same order on every machine."""
    if case.test.traits.ordered:
        # Equal keys keep the order of the test's source, which is a committed file too.
        return case.test.name, 0, ""
    return case.test.name, len(case.id), case.id


def parse_partition(text: str) -> tuple[int, int]:
    """Parse "K/M", such as "2/4", into (K, M). Raise `UsageError` if the text is not valid."""
    number, _, count = text.partition("/")
    are_numbers = number.isdecimal() and count.isdecimal()
    if are_numbers and 1 <= int(number) <= int(count) <= _MOST_PARTITIONS:
        return int(number), int(count)
    raise UsageError(
        f"partition '{text}' must be K/M with 1 <= K <= M <= {_MOST_PARTITIONS}, such as 2/4"
    )
