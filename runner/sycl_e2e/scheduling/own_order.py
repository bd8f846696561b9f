"""Keeps the order of a suite's own runner, where one worker runs all the cases in one process."""

import itertools
from collections.abc import Sequence

from msgspec.structs import replace

from sycl_e2e.model.cases import Case, CaseProcess
from sycl_e2e.scheduling.estimate import Place, Work


def in_own_order(works: Sequence[Work], listed: Sequence[Case]) -> list[Work]:
    """Return the works arranged so that a single worker runs the cases in their usual order.

    That order is by `Case.position`, and then as `listed`. Each work's `rank` says when it runs. A
    test whose cases are mixed with those of another test becomes several works. Tests that share no
    process with others stay as they are.
    """
    unordered = [work for work in works if not _shares_a_process(work)]
    if len(unordered) == len(works):
        return unordered
    by_position = sorted(listed, key=lambda case: case.position)
    return in_given_order(list(filter(_shares_a_process, works)), by_position) + unordered


def in_given_order(works: Sequence[Work], cases: Sequence[Case]) -> list[Work]:
    """Return the works arranged so that a single worker runs these cases in this order."""
    case_numbers = {case.id: number for number, case in enumerate(cases)}
    steps = []  # the device, the case's number, the work's number, and the case's index in the work
    for number, work in enumerate(works):
        device = work.places[0].target.id
        for index, case in enumerate(work.cases):
            leader = work.cases[0] if work.test.traits.whole else case
            steps.append((device, case_numbers[leader.id], number, index))
    ordered: list[Work] = []
    for number, run in itertools.groupby(sorted(steps), key=lambda step: step[2]):
        ordered.append(_part(works[number], [step[3] for step in run], rank=len(ordered)))
    return ordered


def _shares_a_process(work: Work) -> bool:
    traits = work.test.traits
    return traits.process is CaseProcess.SHARED and not traits.runs_ahead


def _part(work: Work, indices: list[int], *, rank: int) -> Work:
    """Return a copy of the work with only the cases at `indices`, to run as number `rank`.

    The copy has no limits on parallel runs, because there is only one worker.
    """
    return replace(
        work,
        cases=[work.cases[index] for index in indices],
        seconds=[work.seconds[index] for index in indices],
        places=tuple(Place(place.target, ()) for place in work.places),
        alone=False,
        rank=rank,
    )
