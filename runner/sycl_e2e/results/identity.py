"""What two records must have in common to be parts of one run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from sycl_e2e.model.cases import Device
from sycl_e2e.results import SUBJECTS
from sycl_e2e.results.record import Identity, Record

# The devices that these name, and whether a cache was on, are compared in their own right.
_PARAMS_OF_A_MACHINE = ("sycl_devices", "jit_cache")


def of_devices(by_suite: Mapping[str, Iterable[Device]], *, pooled: bool) -> Identity:
    """Only their kinds and software count, so another model or a larger pool is no difference."""
    identity: Identity = {"devices": {}, "toolchain": {}}
    for suite, devices in by_suite.items():
        kinds = sorted(device.id.rpartition(":")[0] for device in devices)
        software = sorted({f"{device.platform}, {device.software}" for device in devices})
        identity["devices"][suite] = ", ".join(sorted(set(kinds)) if pooled else kinds) or "none"
        identity["toolchain"][suite] = "; ".join(software) or "none"
    return identity


def differences(records: Sequence[Record]) -> dict[str, str]:
    """For each subject on which they disagree, who says what. Silence is no disagreement."""
    found = {}
    for subject in SUBJECTS:
        said: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for record in records:
            for part, value in _facts(record).get(subject, {}).items():
                said[part][value].append("{}/{}".format(*record.partition))
        sides = [
            (f"{part}: " if part else "") + f"{value} in {', '.join(partitions)}"
            for part, values in said.items()
            for value, partitions in values.items()
            if len(values) > 1
        ]
        if sides:
            found[subject] = " against ".join(sides)
    return found


def unchecked(records: Sequence[Record]) -> list[str]:
    """The subjects that some record cannot speak of."""
    always = (subject for subject in SUBJECTS if subject != "commit")  # not all suites are in git
    return [s for s in always if records[1:] and any(s not in _facts(r) for r in records)]


def _facts(record: Record) -> Identity:
    params = sorted(item for item in record.params.items() if item[0] not in _PARAMS_OF_A_MACHINE)
    spelled = " ".join(f"-D{name}={value}" for name, value in params) or "none"
    return record.identity | {"seed": {"": str(record.seed)}, "params": {"": spelled}}
