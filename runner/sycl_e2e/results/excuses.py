"""Decides which failures the config's known failures and quarantine cover."""

from collections.abc import Sequence

from sycl_e2e.model.cases import Device
from sycl_e2e.model.config import Config, Excuse, KnownFailure, Quarantine
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.text import matches


class Excuses:
    """The entries that apply to one case on its devices."""

    def __init__(self, config: Config, case_id: str, devices: Sequence[Device]) -> None:
        self.known = [entry for entry in config.known_failures if entry.covers(case_id, devices)]
        self._quarantine = [entry for entry in config.quarantine if entry.covers(case_id, devices)]

    @property
    def expect_build_error(self) -> bool:
        return any(Reason.BUILD_ERROR in entry.reasons for entry in self.known)

    def covering(self, outcome: Outcome) -> KnownFailure | Quarantine | None:
        """The first entry that names this very failure. None can name a broken test."""
        if outcome.verdict not in (Verdict.FAIL, Verdict.TIMEOUT):
            return None
        hung = {Reason.TIMEOUT} if outcome.verdict is Verdict.TIMEOUT else set()  # as a build may
        known = (entry for entry in self.known if (entry.output or "") in outcome.output)
        entries: list[KnownFailure | Quarantine] = [*known, *self._quarantine]
        for entry in entries:
            if {outcome.reason, *hung} <= entry.reasons and _is_for(entry, outcome.subcase):
                return entry
        return None

    def cured(self, used: Sequence[Excuse], only: str | None) -> KnownFailure | None:
        """A known failure that did not happen, in a run that went to its end.

        `used` are the entries that excused something, and `only` is the one subcase that ran.
        """
        for entry in self.known:
            # Entries for a whole case may overlap, so one of them need not be the one that is used.
            idle = entry not in used if entry.subcase else not used
            ran = only is None or (entry.subcase and _is_for(entry, only))
            if entry.always and idle and ran:
                return entry
        return None


def excused(entry: KnownFailure | Quarantine) -> tuple[Verdict, str]:
    """The verdict of a failure that the entry covers, and the line that says why."""
    if isinstance(entry, KnownFailure):
        return Verdict.XFAIL, f"Known failure: {entry.reason}"
    return Verdict.QUARANTINED, f"Quarantined ({entry.tracker}): {entry.reason}"


def _is_for(entry: Excuse, subcase: str | None) -> bool:
    return entry.subcase is None or (subcase is not None and matches(entry.subcase, subcase))
