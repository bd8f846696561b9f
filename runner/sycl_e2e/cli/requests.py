"""Turns flags into the listing's and the engine's terms."""

import importlib.util
import os
import shlex
from argparse import Namespace
from typing import TYPE_CHECKING

from sycl_e2e.engine import machine
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.selection import Selection, parse_params
from sycl_e2e.model.config import PROGRAM_KEYS, PYTEST_ARGUMENTS
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.settings import Settings
from sycl_e2e.scheduling.partitions import parse_partition
from sycl_e2e.store.files import jit_cache, warn

if TYPE_CHECKING:  # `list` must not wait for the engine's imports
    from sycl_e2e.engine.sites import Cluster

_CLUSTER_WAIT = 300.0


def workers(args: Namespace) -> int:
    limit = os.getenv("LIT_MAX_WORKERS", "")
    return args.workers or (limit.isdecimal() and int(limit)) or machine.default_workers()


def settings(args: Namespace) -> Settings:
    """From whichever of the execution flags the command has."""
    flags = vars(args)
    return Settings(
        seed=flags.get("seed", 0),
        subcase=flags.get("subcase"),
        timeout=flags.get("timeout"),
        retries=flags.get("max_retries_per_test", 0),
        devices=tuple(flags.get("devices", ())),
        compiler=flags.get("compiler"),
        compiler_flags=flags.get("compiler_flags", ""),
        pool=flags.get("pool"),
        jit_cache=jit_cache() if flags.get("jit_cache") else None,
    )


def cluster(args: Namespace) -> "Cluster | None":
    if args.cluster is None:
        if args.cluster_wait is not None:
            warn("--cluster-wait has no effect without --cluster")
        return None
    if not args.cluster:
        raise UsageError("--cluster is empty; give a Dask scheduler's address, or its file")
    if not importlib.util.find_spec("distributed"):
        raise UsageError("--cluster needs Dask: pip install 'sycl-e2e[cluster]'")
    from sycl_e2e.cluster.client import DaskCluster

    patience = _CLUSTER_WAIT if args.cluster_wait is None else args.cluster_wait
    return DaskCluster(args.cluster, patience, args.workers)


def params(args: Namespace) -> dict[str, str]:
    programs = {}
    for key in PROGRAM_KEYS:
        for path in vars(args)[key]:
            if not os.path.isfile(path):
                raise UsageError(f"--{key}: '{path}' is not a file; build the program first")
        if paths := vars(args)[key]:
            programs[key] = "\n".join(map(os.path.relpath, paths))
    pytest = {PYTEST_ARGUMENTS: shlex.join(args.pytest)} if args.pytest else {}
    return settings(args).as_params() | parse_params(args.param) | programs | pytest


def programs(args: Namespace) -> list[str]:
    return [path for key in PROGRAM_KEYS for path in vars(args)[key]]


def selection(args: Namespace) -> Selection:
    # A program is selected whole, unless some of its cases are named.
    narrowed = {os.path.abspath(CaseId(target).file or ".") for target in args.targets}
    whole = [path for path in programs(args) if os.path.abspath(path) not in narrowed]
    return Selection([*args.targets, *whole], args.filter, args.filter_out, args.tag, params(args))


def partition(args: Namespace) -> tuple[int, int]:
    if args.partition:
        return parse_partition(args.partition)
    if (args.num_shards is None) != (args.run_shard is None):
        raise UsageError("--num-shards and --run-shard go together; or use --partition K/M")
    return parse_partition(f"{args.run_shard or 1}/{args.num_shards or 1}")
