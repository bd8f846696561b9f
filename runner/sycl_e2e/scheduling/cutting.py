"""Cuts one test's cases into a given number of pieces."""

import heapq
import math

from sycl_e2e.model.cases import Kind
from sycl_e2e.scheduling.estimate import Work

# More kernels in one compilation gain nothing and take a worker towards 1 GB.
MAX_KERNEL_CASES = 160


def fewest_pieces(work: Work) -> int:
    if work.pinned:
        return min(work.pinned, len(work.cases))
    return 1 if work.test.kind is Kind.SPLIT else math.ceil(len(work.cases) / MAX_KERNEL_CASES)


def cut(work: Work, pieces: int) -> list[list[int]]:
    """The positions of each piece's cases."""
    if pieces == 1:
        return [list(range(len(work.cases)))]
    if work.test.kind is Kind.SPLIT:
        return _slices(work.seconds, pieces)
    return [sorted(hand) for hand in deal(work.seconds, pieces)]


def piece_seconds(work: Work, pieces: int) -> list[float]:
    even = sum(work.seconds) / pieces
    if pieces == 1 or max(work.seconds) * 20 < even:  # fine enough to come out even
        return [work.compile + even] * pieces
    return [work.compile + sum(work.seconds[i] for i in piece) for piece in cut(work, pieces)]


def deal(seconds: list[float], hands: int) -> list[list[int]]:
    """Longest first, each to the lightest hand. Equal costs go round, so neighbours spread."""
    dealt: list[list[int]] = [[] for _ in range(hands)]
    lightest = [(0.0, 0, hand) for hand in range(hands)]
    for index in sorted(range(len(seconds)), key=seconds.__getitem__, reverse=True):
        load, count, hand = lightest[0]
        dealt[hand].append(index)
        heapq.heapreplace(lightest, (load + seconds[index], count + 1, hand))
    return dealt


def _slices(seconds: list[float], pieces: int) -> list[list[int]]:
    """Runs of neighbours, which tend to share template instantiations; the longest is minimal."""

    def fill(limit: float) -> list[list[int]]:
        slices: list[list[int]] = [[]]
        load = 0.0
        for index, cost in enumerate(seconds):
            needed_for_later_pieces = len(seconds) - index <= pieces - len(slices)
            if slices[-1] and (load + cost > limit or needed_for_later_pieces):
                slices.append([])
                load = 0.0
            slices[-1].append(index)
            load += cost
        return slices

    low, high = max(seconds), sum(seconds) + 1
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (low, middle) if len(fill(middle)) <= pieces else (middle, high)
    return fill(high)
