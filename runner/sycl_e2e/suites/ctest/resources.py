"""Shares the slots of a resource specification among workers, with a file lock for each slot."""

import contextlib
import fcntl
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from sycl_e2e.errors import BrokenTestError, UsageError
from sycl_e2e.store import files

GROUP_COUNT = "CTEST_RESOURCE_GROUP_COUNT"
_POLL_SECONDS = 0.05


class _Resource(Struct):
    id: Annotated[str, Meta(pattern="^[a-z0-9_]+$")]
    slots: Annotated[int, Meta(ge=0, le=1_000_000)] = 1


class _Version(Struct):
    major: Literal[1]
    minor: Literal[0]


class _Specification(Struct):
    version: _Version
    local: Annotated[list[dict[str, list[_Resource]]], Meta(max_length=1)]


class _Key(NamedTuple):
    """One resource, such as the `gpus` with the id `0`."""

    type: str
    id: str


class _Need(NamedTuple):
    """A number of slots that must all be on one resource."""

    group: int
    type: str
    slots: int


class Resources:
    """What this machine has, according to a file such as `ctest --resource-spec-file` takes."""

    def __init__(self, path: Path, lock_file: Path) -> None:
        try:
            specification = msgspec.json.decode(files.read_text(path, 1), type=_Specification)
        except msgspec.DecodeError as error:
            raise UsageError(f"{path} is not a resource specification for CTest: {error}") from None
        self._lock_file = lock_file
        self._slots: dict[_Key, range] = {}  # the bytes of the lock file that stand for the slots
        end = 0
        for machine in specification.local:
            for resource_type, resources in machine.items():
                for resource in resources:
                    self._slots[_Key(resource_type, resource.id)] = range(end, end + resource.slots)
                    end += resource.slots

    @contextlib.contextmanager
    def holding(self, groups: list[Any]) -> Iterator[dict[str, str]]:
        """Reserve the resources that a test's RESOURCE_GROUPS ask for, until the `with` block ends.

        Wait until they are free. Yield the environment variables that tell the test what it got.
        """
        needs = []
        for number, group in enumerate(groups):
            needs += [_Need(number, one[".type"], one["slots"]) for one in group["requirements"]]
        if _place(needs, {key: len(slots) for key, slots in self._slots.items()}) is None:
            raise BrokenTestError("its RESOURCE_GROUPS need more than the specification has")
        self._lock_file.parent.mkdir(exist_ok=True)
        with self._lock_file.open("ab") as file:  # closing it frees the slots
            while (places := self._take(needs, file)) is None:
                time.sleep(_POLL_SECONDS)
            yield _variables(len(groups), needs, places)

    def _take(self, needs: list[_Need], file: IO[bytes]) -> list[_Key] | None:
        """Reserve slots of a CTest resource for each need, by locking bytes of a shared `file`.

        Return the resource that each need got. If not all can be met, lock nothing and return None.
        """
        with files.locked(self._lock_file.parent):
            # The only way to see whether a slot is free is to lock it.
            spare = {}
            for key, slots in self._slots.items():
                spare[key] = [slot for slot in slots if _try_to_lock(file, slot)]
            places = _place(needs, {key: len(slots) for key, slots in spare.items()})
            if places is not None:
                for need, key in zip(needs, places, strict=True):
                    del spare[key][: need.slots]
            for unused in spare.values():
                for slot in unused:
                    fcntl.lockf(file, fcntl.LOCK_UN, 1, slot)
        return places


def _place(needs: Sequence[_Need], free: Mapping[_Key, int]) -> list[_Key] | None:
    """Choose a CTest resource, such as a GPU, for each of a test's needs, or return None.

    `free` has the number of free slots of each resource. None means that they are too few.
    """
    chosen: dict[int, _Key] = {}
    for resource_type in {need.type for need in needs}:
        positions = [n for n, need in enumerate(needs) if need.type == resource_type]
        positions.sort(key=lambda position: -needs[position].slots)
        of_type = {key: free[key] for key in sorted(free) if key.type == resource_type}
        keys = _pack([needs[position].slots for position in positions], of_type)
        if keys is None:
            return None
        chosen.update(zip(positions, keys, strict=True))
    return [chosen[position] for position in range(len(needs))]


def _pack(sizes: list[int], free: dict[_Key, int]) -> list[_Key] | None:
    """Choose a resource for each of the `sizes`, so that none gets more than its `free` slots.

    Try every way, the emptiest resource first. Return None if there is no way.
    """
    if not sizes:
        return []
    if sum(sizes) > sum(free.values()):
        return None
    tried = set()  # two resources with equal room are equally good
    for key in sorted(free, key=lambda key: -free[key]):
        if free[key] < sizes[0] or free[key] in tried:
            continue
        tried.add(free[key])
        rest = _pack(sizes[1:], free | {key: free[key] - sizes[0]})
        if rest is not None:
            return [key, *rest]
    return None


def _variables(count: int, needs: list[_Need], places: list[_Key]) -> dict[str, str]:
    """Return the CTEST_RESOURCE_GROUP variables that tell a test which resources it was given.

    The test has `count` groups. `places` has the resource that was chosen for each of the `needs`.
    """
    variables = {GROUP_COUNT: str(count)}
    for number in range(count):
        held = defaultdict(list)
        for need, key in zip(needs, places, strict=True):
            if need.group == number:
                held[need.type].append(f"id:{key.id},slots:{need.slots}")
        variables[f"CTEST_RESOURCE_GROUP_{number}"] = ",".join(sorted(held))
        for resource_type, shares in held.items():
            variables[f"CTEST_RESOURCE_GROUP_{number}_{resource_type.upper()}"] = ";".join(shares)
    return variables


def _try_to_lock(file: IO[bytes], slot: int) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, slot)
    except (BlockingIOError, PermissionError):
        return False
    return True
