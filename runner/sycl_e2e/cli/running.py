"""Turns the flags that say how to run into the engine's terms."""

import contextlib
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sycl_e2e.engine import machine
from sycl_e2e.engine.pool import stopping_on_signals
from sycl_e2e.engine.preparation import complete
from sycl_e2e.engine.process import Stop
from sycl_e2e.engine.worker import Worker
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cases import Case, Settings
from sycl_e2e.store.files import jit_cache


def workers(args: Namespace) -> int:
    limit = os.getenv("LIT_MAX_WORKERS", "")
    return args.workers or (limit.isdecimal() and int(limit)) or machine.default_workers()


def settings(args: Namespace) -> Settings:
    return Settings(
        seed=args.seed,
        subcase=args.subcase,
        timeout=args.timeout,
        retries=getattr(args, "max_retries_per_test", 0),
        jit_cache=jit_cache() if args.jit_cache else None,
    )


@dataclass
class Engine:
    first: Worker  # finds the devices, and then serves as worker 0
    stop: Stop


@contextlib.contextmanager
def engine(
    catalog: Catalog,
    cases: Sequence[Case],
    wanted: Settings,
    count: int,
    *,
    stressing: bool = False,
) -> Iterator[Engine]:
    with stopping_on_signals() as stop:
        first = Worker(catalog, complete(wanted, cases, count, stressing=stressing), stop)
        with contextlib.closing(first):
            yield Engine(first, stop)
