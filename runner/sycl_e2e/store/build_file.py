"""Reads and writes shard_builds.json: the costs and the inputs of a project's targets."""

from pathlib import Path

import msgspec

from sycl_e2e.errors import UsageError
from sycl_e2e.model.building import BuildCosts
from sycl_e2e.store import files

NAME = "shard_builds.json"
_VERSION = 1
_LIMIT_MEGABYTES = 256


class _Header(msgspec.Struct):
    version: int


class _BuildFile(_Header, forbid_unknown_fields=True):
    builds: BuildCosts


def load(path: Path) -> BuildCosts:
    """Read a file, or return no costs if the file is missing."""
    if not path.exists():
        return BuildCosts()
    text = files.read_text(path, _LIMIT_MEGABYTES)
    try:
        version = msgspec.json.decode(text, type=_Header).version
        if version != _VERSION:
            raise UsageError(f"{path} has version {version}; upgrade sycl-e2e to read it")
        return msgspec.json.decode(text, type=_BuildFile).builds
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(
            f"{path}: {error}. Restore it, or delete it and run `sycl-e2e rebalance`."
        ) from None


def save(path: Path, builds: BuildCosts) -> None:
    text = msgspec.json.encode(_BuildFile(_VERSION, builds), order="sorted")
    files.write(path, msgspec.json.format(text, indent=1) + b"\n")
