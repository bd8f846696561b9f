"""What two records must have in common to be parts of one run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from sycl_e2e.model.cases import Device
from sycl_e2e.results import SUBJECTS
from sycl_e2e.results.record import Identity, Record

# The devices that these name, and whether a cache was on, are compared in their own right.
_PARAMS_OF_A_MACHINE = ("sycl_devices", "jit_cache")


def of_devices(by_suite: Mapping[str, Iterable[Device]], *, pooled: bool) -> Identity:
    """Return the identity of each suite's devices: their kinds and their software.

    Another model of device, or a larger pool, has the same identity.
    """
    identity: Identity = {"devices": {}, "toolchain": {}}
    for suite, devices in by_suite.items():
        kinds = [device.id.rpartition(":")[0] for device in devices]
        if pooled:
            kinds = list(set(kinds))
        software = {f"{device.platform}, {device.software}" for device in devices}
        identity["devices"][suite] = ", ".join(sorted(kinds)) or "none"
        identity["toolchain"][suite] = "; ".join(sorted(software)) or "none"
    return identity


def differences(records: Sequence[Record]) -> dict[str, str]:
    """Return, for each subject on which the records disagree, which partitions have which value.

    A record that has no value for a subject disagrees with no other.
    """
    found = {}
    for subject in SUBJECTS:
        if sides := _disagreements(records, subject):
            found[subject] = " against ".join(sides)
    return found


def _disagreements(records: Sequence[Record], subject: str) -> list[str]:
    """Describe each value of each part of a subject that has more than one value."""
    by_part: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        number, count = record.partition
        for part, value in _full_identity(record).get(subject, {}).items():
            by_part[part][value].append(f"{number}/{count}")
    sides = []
    for part, partitions_by_value in by_part.items():
        if len(partitions_by_value) == 1:
            continue
        for value, partitions in partitions_by_value.items():
            side = f"{value} in {', '.join(partitions)}"
            if part:
                side = f"{part}: {side}"
            sides.append(side)
    return sides


def unchecked(records: Sequence[Record]) -> list[str]:
    """Return the subjects that cannot be compared, because a record has no value for them."""
    if len(records) < 2:
        return []
    known_to_all = set(SUBJECTS).intersection(*map(_full_identity, records))
    known_to_all.add("commit")  # not every suite is in git
    return [subject for subject in SUBJECTS if subject not in known_to_all]


def _full_identity(record: Record) -> Identity:
    """Return a record's identity, with the subjects that it stores in other fields."""
    names = sorted(record.params.keys() - _PARAMS_OF_A_MACHINE)
    params = " ".join(f"-D{name}={record.params[name]}" for name in names)
    return record.identity | {"seed": {"": str(record.seed)}, "params": {"": params or "none"}}
