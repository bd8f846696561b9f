"""Turns flags that several subcommands share into the engine's terms."""

import contextlib
import os
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sycl_e2e.core.model import Case, Settings
from sycl_e2e.core.partitions import parse_partition
from sycl_e2e.engine import machine
from sycl_e2e.engine.pool import stopping_on_signals
from sycl_e2e.engine.preparation import complete, jit_cache
from sycl_e2e.engine.process import Stop
from sycl_e2e.engine.worker import Worker
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.selection import Selection


def params(args: Namespace) -> dict[str, str]:
    """What lit configs are given. Our own flags reach the SYCL dialect this way too."""
    given = {name: value for name, _, value in (param.partition("=") for param in args.param)}
    if isinstance(devices := getattr(args, "device", None), list) and devices:
        given.setdefault("sycl_devices", ";".join(devices))
    if getattr(args, "jit_cache", False):
        given.setdefault("jit_cache", jit_cache())
    return given


def selection(args: Namespace) -> Selection:
    return Selection(args.targets, args.filter, args.filter_out, args.tag, params(args))


def share(args: Namespace) -> tuple[int, int]:
    if args.partition:
        return parse_partition(args.partition)
    if (args.num_shards is None) != (args.run_shard is None):
        raise UsageError("--num-shards and --run-shard go together; or use --partition K/M")
    return parse_partition(f"{args.run_shard or 1}/{args.num_shards or 1}")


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
    catalog: Catalog, cases: Sequence[Case], wanted: Settings, count: int
) -> Iterator[Engine]:
    with stopping_on_signals() as stop:
        first = Worker(catalog, complete(wanted, cases, count), stop)
        with contextlib.closing(first):
            yield Engine(first, stop)
