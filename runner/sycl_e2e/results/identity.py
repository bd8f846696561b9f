"""What two records must have in common to be parts of one run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from sycl_e2e.model.cases import Device
from sycl_e2e.results import SUBJECTS
from sycl_e2e.results.record import Identity, Record

# The devices that these name, and whether a cache was on, are compared in their own right.
_PARAMS_OF_A_MACHINE = ("sycl_devices", "jit_cache")


def of_devices(by_suite: Mapping[str, Iterable[Device]], *, pooled: bool) -> Identity:
    """Return the kinds of each suite's devices, and their software, for `merge` to compare.

    The model of a device is left out. If `pooled`, so is the number of devices of one kind.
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
    """Return a text for each setting, such as the seed, in which the partitions' records differ.

    The text says which partitions have which value. A record that has no value for a setting
    disagrees with no other.
    """
    found = {}
    for subject in SUBJECTS:
        if sides := _disagreements(records, subject):
            found[subject] = " against ".join(sides)
    return found


def _disagreements(records: Sequence[Record], subject: str) -> list[str]:
    """Return a phrase such as "7 in 1/2" for each value of a setting on which records disagree.

    `subject` names the setting, such as "seed". The phrase names the partitions with that value.
    """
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
    """Return the settings, such as the toolchain, that some record lacks.

    `merge` cannot check that the records agree in those.
    """
    if len(records) < 2:
        return []
    known_to_all = set(SUBJECTS).intersection(*map(_full_identity, records))
    known_to_all.add("commit")  # not every suite is in git
    return [subject for subject in SUBJECTS if subject not in known_to_all]


def _full_identity(record: Record) -> Identity:
    """Return all the settings of a record that `merge` compares, with its seed and parameters."""
    names = sorted(record.params.keys() - _PARAMS_OF_A_MACHINE)
    params = " ".join(f"-D{name}={record.params[name]}" for name in names)
    return record.identity | {"seed": {"": str(record.seed)}, "params": {"": params or "none"}}
