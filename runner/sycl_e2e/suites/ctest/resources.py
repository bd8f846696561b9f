"""Shares the slots of a resource specification among workers, with a file lock for each slot."""

import contextlib
import fcntl
import itertools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec import Struct

from sycl_e2e.errors import BrokenTestError, UsageError
from sycl_e2e.store import files


class _Resource(Struct):
    id: str
    slots: int = 1


class _Specification(Struct):
    local: tuple[dict[str, list[_Resource]]]


class Resources:
    """What a file such as `ctest --resource-spec-file` takes says this machine has."""

    def __init__(self, path: Path, locks: Path) -> None:
        try:
            (kinds,) = msgspec.json.decode(files.read_text(path, 1), type=_Specification).local
        except msgspec.DecodeError as error:
            raise UsageError(f"{path} is not a resource specification for CTest: {error}") from None
        self._locks, numbers = locks, itertools.count()
        self._slots = {
            kind: {one.id: list(itertools.islice(numbers, max(one.slots, 0))) for one in resources}
            for kind, resources in kinds.items()
        }

    @contextlib.contextmanager
    def holding(self, groups: list[Any]) -> Iterator[dict[str, str]]:
        """Waits for a test's RESOURCE_GROUPS, and gives the variables that tell it which it has."""
        if not self._allocate(groups, set()):
            raise BrokenTestError("its RESOURCE_GROUPS need more than the specification has")
        self._locks.parent.mkdir(exist_ok=True)
        every = [slot for kind in self._slots.values() for some in kind.values() for slot in some]
        while True:
            with self._locks.open("ab") as file:  # closing it frees the slots
                with files.locked(self._locks.parent):
                    busy = {slot for slot in every if not _lock(file, slot)}
                    variables, taken = self._allocate(groups, busy) or ({}, set())
                    for slot in set(every) - taken:
                        fcntl.lockf(file, fcntl.LOCK_UN, 1, slot)
                if variables:
                    yield variables
                    return
            time.sleep(0.05)

    def _allocate(
        self, groups: list[Any], busy: set[int]
    ) -> tuple[dict[str, str], set[int]] | None:
        """The largest needs first, each from the resource that has the most left."""
        needs = [
            (r["slots"], r[".type"], n) for n, g in enumerate(groups) for r in g["requirements"]
        ]
        variables, taken = {"CTEST_RESOURCE_GROUP_COUNT": str(len(groups))}, set[int]()
        for count, kind, number in sorted(needs, key=lambda need: -need[0]):
            resources = self._slots.get(kind, {})
            free = {name: sorted(set(slots) - busy - taken) for name, slots in resources.items()}
            name = max(free, key=lambda name: len(free[name]), default=None)
            if name is None or len(free[name]) < count:
                return None
            taken.update(free[name][:count])
            group = f"CTEST_RESOURCE_GROUP_{number}"
            variables[group] = ",".join(sorted({k for _, k, n in needs if n == number}))
            key, given = f"{group}_{kind.upper()}", f"id:{name},slots:{count}"
            variables[key] = f"{variables[key]};{given}" if key in variables else given
        return variables, taken


def _lock(file: IO[bytes], slot: int) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, slot)
    except (BlockingIOError, PermissionError):
        return False
    return True
