"""How much of this machine a run may use."""

import contextlib
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

_BYTES_PER_WORKER = 1 << 30


def cores(system: Path = Path("/")) -> int:
    """Return how many cores this process may use, by its affinity and its container's quota."""
    limits = [len(os.sched_getaffinity(0))]
    for group in _control_groups(system):
        quota_and_period = _numbers(group / "cpu.max")
        if not quota_and_period:
            quota_and_period = _numbers(group / "cpu.cfs_quota_us")
            quota_and_period += _numbers(group / "cpu.cfs_period_us")
        if len(quota_and_period) == 2 and quota_and_period[0] > 0:
            quota, period = quota_and_period
            limits.append(math.ceil(quota / period))
    return min(limits)


def default_workers(system: Path = Path("/")) -> int:
    """Return one worker for each core, but no more than there are free gigabytes of memory."""
    available = re.findall(r"MemAvailable:\s*(\d+)", _read(system / "proc/meminfo"))
    memory_limits = [int(kilobytes) * 1024 for kilobytes in available]
    for group in _control_groups(system):
        memory_limits += _numbers(group / "memory.max")
        memory_limits += _numbers(group / "memory.limit_in_bytes")
    by_memory = [size // _BYTES_PER_WORKER for size in memory_limits]
    return max(1, min([cores(system), *by_memory]))


def has_free_huge_pages() -> bool:
    return bool(re.search(r"HugePages_Free:\s*[1-9]", _read(Path("/proc/meminfo"))))


def _control_groups(system: Path) -> Iterator[Path]:
    """Yield the folders of this process's control groups and of their parents."""
    memberships = re.findall(r"(?m)^\d+:(.*?):/(.*)", _read(system / "proc/self/cgroup"))
    for controllers, path in memberships:
        for level in (Path(path), *Path(path).parents):
            yield system / "sys/fs/cgroup" / controllers / level


def _numbers(path: Path) -> list[int]:
    return [int(number) for number in re.findall(r"-?\d+", _read(path))]


def _read(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text()
    return ""
