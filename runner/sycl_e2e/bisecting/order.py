"""Finds the earlier cases that make a case fail, though it passes alone."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from sycl_e2e.bisecting.bisector import Bisector, Failure, describe
from sycl_e2e.bisecting.odds import Stated
from sycl_e2e.bisecting.search import smallest_cause
from sycl_e2e.bisecting.steps import Observation, Request, Step, observe
from sycl_e2e.bisecting.versions import Answer
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.selection import Selection, select
from sycl_e2e.model.cases import Case
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.text import PASSED_ALONE, counted


class Company(NamedTuple):
    """The cases that ran before a case."""

    selection: Selection  # which lists them all
    earlier: list[str]
    case_id: str  # as that selection spells it
    source: str  # words on where the order comes from
    seed: int | None = None


def in_records(case: Case, spec: RunSpec, newest_first: Iterable[Record]) -> Company | None:
    """Return the cases that shared a worker with the case, in the latest run in which it failed."""
    for record in newest_first:
        failed = [
            result
            for result in record.cases
            if result.id.selector == case.id.selector and _has_failed(result)
        ]
        if not failed:
            continue
        selection = Selection(record.paths, tags=["all"])
        listed = {one.id: one for one in _listed(selection, spec)}
        for result in failed:
            if result.id in listed and listed[result.id].test.path == case.test.path:
                earlier = [one for one in _before(result, record) if one in listed]
                return Company(
                    selection, earlier, result.id, f"in the run {record.run}", record.seed
                )
    return None


def in_listing(case: Case, spec: RunSpec, paths: list[str]) -> Company:
    """Return the cases that one worker would run before the case."""
    selection = Selection(paths, tags=list(case.tags))
    cases = sorted(_listed(selection, spec), key=lambda one: one.position)
    for place, one in enumerate(cases):
        if (one.test.path, one.id.selector) == (case.test.path, case.id.selector):
            return Company(selection, [other.id for other in cases[:place]], one.id, "in the suite")
    raise UsageError(f"{case.id} is not in {' '.join(paths)}; give the failed run with --record")


def polluters(bisector: Bisector, base: Step, company: Company) -> Answer:
    """Name the fewest earlier cases after which the case fails, and a command that shows that."""
    spec = replace(base.spec, workers=1, in_given_order=True)
    if company.seed is not None:
        spec = replace(spec, seed=company.seed)

    def run_after(numbers: Iterable[int]) -> Observation:
        earlier = [company.earlier[number] for number in numbers]
        seen = observe(Request(company.selection, spec, sequence=(*earlier, company.case_id)))
        if seen.obstacle:
            raise UsageError(f"{company.case_id} cannot run: {seen.obstacle}")
        result = describe(seen.failures[0]) if seen.failures else "passes"
        bisector.say(f"after {counted(len(earlier), 'case')}: {result}")
        return seen

    if run_after([]).failures:
        return Answer(["It fails alone too, so the order is not the cause."], is_found=False)
    count = len(company.earlier)
    with_all = run_after(range(count))
    text = bisector.limits.text
    if not any((text or "") in one.output for one in with_all.failures):
        line = f"It does not fail so after the {counted(count, 'case')} before it {company.source}."
        return Answer([line], is_found=False)
    failure = Failure(with_all.failures[0], Stated(1), with_all, text)

    def fails_after(numbers: list[int]) -> bool:
        return any(map(failure.is_like, run_after(numbers).failures))

    if fails_after([]):
        line = "It now fails alone too: an earlier case has left something behind, such as a file."
        return Answer([line], is_found=False)
    needed = smallest_cause(count, fails_after)
    again = run_after(needed)
    if not any(map(failure.is_like, again.failures)) or fails_after([]):
        return Answer(["It does not fail every time, so no earlier case can be named."], False)
    names = ", ".join(company.earlier[number] for number in needed)
    return Answer([f"reproduce:     {again.command}", f"It fails after {names}"])


def _listed(selection: Selection, spec: RunSpec) -> list[Case]:
    try:
        return select(selection, spec)[1]
    except UsageError:  # the run was of another suite, or of one that is gone
        return []


def _has_failed(result: CaseResult) -> bool:
    return result.verdict.failed or bool(result.earlier) or PASSED_ALONE in result.output


def _before(result: CaseResult, record: Record) -> list[str]:
    """Return the ids of the cases that the result's worker ran before it, in their order."""
    workers = {shard.index: shard.worker for shard in record.shards}
    own_worker = workers.get(result.shard or 0)
    earlier = itertools.takewhile(lambda one: one is not result, record.cases)
    alike = [one for one in earlier if one.shard is not None and one.device == result.device]
    return [one.id for one in alike if workers.get(one.shard or 0) == own_worker]
