"""How much of this machine a run may use."""

import contextlib
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

_BYTES_PER_WORKER = 1 << 30


def cores(system: Path = Path("/")) -> int:
    limits = [len(os.sched_getaffinity(0))]
    for group in _cgroups(system):
        quota = _numbers(group / "cpu.max") or [
            *_numbers(group / "cpu.cfs_quota_us"),
            *_numbers(group / "cpu.cfs_period_us"),
        ]
        if len(quota) == 2 and quota[0] > 0:
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(limits)


def default_workers(system: Path = Path("/")) -> int:
    available = re.findall(r"MemAvailable:\s*(\d+)", _read(system / "proc/meminfo"))
    memory = [int(kilobytes) * 1024 for kilobytes in available]
    for group in _cgroups(system):
        memory += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    return max(1, min([cores(system), *(size // _BYTES_PER_WORKER for size in memory)]))


def _cgroups(system: Path) -> Iterator[Path]:
    """This process's control groups and all above them, in version 1 or 2."""
    for controllers, path in re.findall(
        r"(?m)^\d+:(.*?):/(.*)", _read(system / "proc/self/cgroup")
    ):
        for level in (Path(path), *Path(path).parents):
            yield system / "sys/fs/cgroup" / controllers / level


def _numbers(path: Path) -> list[int]:
    return [int(number) for number in re.findall(r"-?\d+", _read(path))]


def _read(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text()
    return ""
