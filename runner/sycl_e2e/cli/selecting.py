"""Turns the flags that choose cases into the listing's terms."""

from argparse import Namespace

from sycl_e2e.errors import UsageError
from sycl_e2e.listing.selection import Selection
from sycl_e2e.scheduling.partitions import parse_partition
from sycl_e2e.store.files import jit_cache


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
