"""Reads and writes shard_costs.json. The file is committed, so it is sorted, one case a line."""

from pathlib import Path

import msgspec

from sycl_e2e.errors import UsageError
from sycl_e2e.scheduling.costs import Costs
from sycl_e2e.store import files

NAME = "shard_costs.json"
_VERSION = 1
_LIMIT_MEGABYTES = 256


class _CostFile(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    devices: Costs


def load(path: Path) -> Costs:
    """Read the costs in a file, or return no costs if the file is missing."""
    if not path.exists():
        return {}
    try:
        stored = msgspec.json.decode(files.read_text(path, _LIMIT_MEGABYTES), type=_CostFile)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(
            f"{path}: {error}. Restore it, or delete it and run `sycl-e2e rebalance`."
        ) from None
    if stored.version != _VERSION:
        raise UsageError(f"{path} has version {stored.version}; upgrade sycl-e2e to read it")
    return stored.devices


def save(path: Path, costs: Costs) -> None:
    """Write the costs to a file, replacing what it held."""
    text = msgspec.json.encode(_CostFile(_VERSION, costs), order="sorted")
    files.write(path, msgspec.json.format(text, indent=1) + b"\n")
