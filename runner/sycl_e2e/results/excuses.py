"""Decides which failures the config's known failures and quarantine cover."""

from collections.abc import Sequence

from sycl_e2e.model.cases import Device
from sycl_e2e.model.config import Config, Excuse, KnownFailure, Quarantine
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.text import matches


class Excuses:
    """The entries that apply to one case on its devices."""

    def __init__(self, config: Config, case_id: str, devices: Sequence[Device]) -> None:
        self._case_id = case_id
        self._devices = devices
        self.known = [entry for entry in config.known_failures if entry.covers(case_id, devices)]
        self._quarantine = [entry for entry in config.quarantine if entry.covers(case_id, devices)]

    @property
    def expect_build_error(self) -> bool:
        return any(Reason.BUILD_ERROR in entry.reasons for entry in self.known)

    def covering(self, outcome: Outcome) -> KnownFailure | Quarantine | None:
        """Return the config's first known failure or quarantine entry that covers this failure.

        Return None if there is none. No entry covers a broken test.
        """
        if outcome.verdict not in (Verdict.FAIL, Verdict.TIMEOUT):
            return None
        reasons = {outcome.reason}
        if outcome.verdict is Verdict.TIMEOUT:  # a build that hangs has two reasons
            reasons.add(Reason.TIMEOUT)
        known = [entry for entry in self.known if (entry.output or "") in outcome.output]
        entries: list[KnownFailure | Quarantine] = [*known, *self._quarantine]
        for entry in entries:
            is_alike = reasons <= entry.reasons and _covers_subcase(entry, outcome.subcase)
            if is_alike and self._covers_devices(entry, outcome):
                return entry
        return None

    def _covers_devices(self, entry: Excuse, outcome: Outcome) -> bool:
        """Return whether an entry is about every device on which the failure may have happened."""
        possible = [device for device in self._devices if device.id in outcome.devices]
        return all(entry.covers(self._case_id, [device]) for device in possible or self._devices)

    def cured(self, used: Sequence[Excuse], spec: RunSpec) -> KnownFailure | None:
        """Return a known failure that should have happened in a case that then passed, and did not.

        `used` are the entries that excused a subcase.
        """
        only_subcase = spec.subcase
        for entry in self.known:
            if spec.toolchain.sanitize and Reason.SANITIZER not in entry.reasons:
                continue  # a sanitizer changes the build or the device, which may hide the bug
            if entry.subcase:
                has_happened = entry in used
                has_run = only_subcase is None or _covers_subcase(entry, only_subcase)
            else:
                has_happened = bool(used)  # entries may overlap, so any of them will do
                has_run = only_subcase is None
            if entry.always and has_run and not has_happened:
                return entry
        return None


def excused(entry: KnownFailure | Quarantine) -> tuple[Verdict, str]:
    """Return the verdict of a failure that the entry covers, and the line that says why."""
    if isinstance(entry, KnownFailure):
        return Verdict.XFAIL, f"Known failure: {entry.reason}"
    return Verdict.QUARANTINED, f"Quarantined ({entry.tracker}): {entry.reason}"


def _covers_subcase(entry: Excuse, subcase: str | None) -> bool:
    if entry.subcase is None:
        return True
    return subcase is not None and matches(entry.subcase, subcase)
