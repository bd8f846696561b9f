"""Decides how large a shard should be, so that all the workers end at about the same time."""

import math

from sycl_e2e.scheduling.batches import Batch
from sycl_e2e.scheduling.waiting import Waiting

_NEGLIGIBLE = 0.01  # this fraction of the whole run is not worth a shard of its own
_LONGEST_PACK_SECONDS = 2.0  # for a shard that holds several tiny tests
# The first piece of a test with a doubtful estimate gets the usual time divided by this...
_FIRST_PIECE_DIVISOR = 3
_FIRST_PIECE_BUILDS = 1.5  # ...or this many times the fixed seconds of a build, if that is more


def even_finish(left: float, waiting: float, fixed: float, workers: int) -> float:
    """Return in how many seconds all the workers could finish together.

    `left` is the seconds of all unfinished work. The `waiting` part of it has not started, and is
    cut into pieces as long as the result. Each piece adds a build of `fixed` seconds.
    """
    # This solves: result * workers = left + fixed * waiting / (result - fixed)
    half = (left / workers - fixed) / 2
    return fixed + half + math.sqrt(half**2 + fixed * max(waiting, 0) / workers)


def fraction_that_fits(
    batch: Batch, fair_seconds: float, stretch: float, slowness: float, now: float
) -> float:
    """Return the fraction of the batch that one worker should take as its next shard.

    All workers could finish in `fair_seconds`, and a shard may take `stretch` times as long. The
    worker needs `slowness` times the estimated seconds. The run has lasted `now` seconds so far.
    """
    fixed = batch.fixed_seconds
    case_seconds = batch.seconds - fixed
    room = stretch * fair_seconds / slowness - fixed
    if not (batch.work.trusted or batch.pace.tried):
        # The estimate may be far off, so learn from a small piece first.
        first_piece = (fair_seconds - fixed) / _FIRST_PIECE_DIVISOR
        first_piece = max(first_piece, _FIRST_PIECE_BUILDS * fixed)
        room = min(room, first_piece)
    room = max(room, 0)

    largest_fraction = 1 / batch.pieces
    run_seconds = now + fair_seconds
    if not case_seconds or case_seconds - room <= _NEGLIGIBLE * run_seconds:
        return largest_fraction
    return min(room / case_seconds, largest_fraction)


def pack(first: Batch, queue: Waiting, run_seconds: float) -> list[Batch]:
    """Return the batches of one shard: `first`, and any tiny batches that fit in beside it.

    Remove those tiny batches from the queue. The shard stays very short compared with
    `run_seconds`, the expected length of the whole run.
    """
    batches = [first]
    room = min(run_seconds * _NEGLIGIBLE, _LONGEST_PACK_SECONDS) - first.seconds
    while queue.batches and queue.batches[-1].pieces == 1:
        room -= queue.batches[-1].seconds
        if room <= 0:
            break
        batches.append(queue.pop())
    return batches
