"""Turns a command's flags into a `RunSpec`, a `Selection` and a partition."""

import importlib.util
import os
from argparse import Namespace
from typing import TYPE_CHECKING

from sycl_e2e.errors import UsageError
from sycl_e2e.listing.selection import Selection, parse_params
from sycl_e2e.model.spec import Isolation, Outputs, RunSpec, Toolchain
from sycl_e2e.process import machine
from sycl_e2e.scheduling.partitions import parse_partition
from sycl_e2e.store.files import jit_cache, warn
from sycl_e2e.suites import KINDS

if TYPE_CHECKING:  # `list` must not wait for the engine's imports
    from sycl_e2e.engine.sites import Cluster

_CLUSTER_WAIT = 300.0


def spec(args: Namespace) -> RunSpec:
    """Return the `RunSpec` that the parsed flags describe.

    A setting keeps its default if the command has no flag for that setting.
    """
    flags = vars(args)
    options = [kind.options_from_flags(args) for kind in KINDS]
    return RunSpec(
        toolchain=toolchain(args),
        devices=tuple(flags.get("devices", ())),
        pool=flags.get("pool"),
        device_check=flags.get("device_check"),
        device_reset=flags.get("device_reset"),
        params=parse_params(args.param),
        options=tuple(option for option in options if option is not None),
        seed=flags.get("seed", 0),
        subcase=flags.get("subcase"),
        timeout=flags.get("timeout"),
        retries=flags.get("max_retries_per_test", 0),
        isolation=Isolation(flags.get("isolate", "none")),
        whole=flags.get("whole", False),
        in_given_order=flags.get("given_order", False),
        build=flags.get("build", False),
        changed_since=flags.get("changed_since"),
        is_partitioned=bool(flags.get("partition")) or (flags.get("num_shards") or 1) > 1,
        baseline=flags.get("baseline"),
        workers=asked_workers(args) or machine.default_workers(),
        max_time=flags.get("max_time"),
        max_failures=flags.get("max_failures"),
        outputs=outputs(args),
    )


def toolchain(args: Namespace) -> Toolchain:
    flags = vars(args)
    return Toolchain(
        compiler=flags.get("compiler"),
        compiler_flags=flags.get("compiler_flags", ""),
        jit_cache=jit_cache() if flags.get("jit_cache") else None,
        sanitize=flags.get("sanitize") or "",
    )


def outputs(args: Namespace) -> Outputs:
    if "record" not in args:
        return Outputs()
    return Outputs(
        args.record,
        args.output,
        args.xunit_xml_output,
        args.time_trace_output,
        args.opencl_cts_results,
    )


def selection(args: Namespace) -> Selection:
    return Selection(
        args.targets,
        args.filter,
        args.filter_out,
        args.tag,
        labels=list(filter(None, args.label_regex)),
        labels_out=list(filter(None, args.label_exclude)),
    )


def partition(args: Namespace) -> tuple[int, int]:
    """Return K and M of the partition K/M that the flags name."""
    if args.partition:
        return parse_partition(args.partition)
    if (args.num_shards is None) != (args.run_shard is None):
        raise UsageError("--num-shards and --run-shard go together; or use --partition K/M")
    return parse_partition(f"{args.run_shard or 1}/{args.num_shards or 1}")


def cluster(args: Namespace) -> "Cluster | None":
    """Return the Dask cluster that the flags name, not yet connected, or None."""
    if args.cluster is None:
        if args.cluster_wait is not None:
            warn("--cluster-wait has no effect without --cluster")
        return None
    if not args.cluster:
        raise UsageError("--cluster is empty; give a Dask scheduler's address, or its file")
    if not importlib.util.find_spec("distributed"):
        raise UsageError("--cluster needs Dask: pip install distributed")
    from sycl_e2e.cluster.client import DaskCluster

    patience = _CLUSTER_WAIT if args.cluster_wait is None else args.cluster_wait
    return DaskCluster(args.cluster, patience, args.workers)


def asked_workers(args: Namespace) -> int | None:
    """Return the number of workers that the user has chosen, or None for the default."""
    if vars(args).get("given_order"):
        return 1
    if asked := vars(args).get("workers"):
        return int(asked)
    limit = os.getenv("LIT_MAX_WORKERS", "")
    if limit.isdecimal() and int(limit):
        return int(limit)
    return None
