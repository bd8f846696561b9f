"""Holds back failures until their device has shown that it works, and keeps those of a hang."""

import contextlib
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from sycl_e2e.engine.devices.health import Hang, Health, Use
from sycl_e2e.engine.journal import RunJournal
from sycl_e2e.errors import HostLostError
from sycl_e2e.model.cases import Case
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.process.stopping import StoppedError
from sycl_e2e.results.record import CaseResult
from sycl_e2e.scheduling.estimate import Place

Finish = Callable[[CaseResult, bytes], None]  # gets a result, and `Outcome.native`
_RUN_OF_FAILURES = 3  # this doubles with each check that the device passes, until it hangs


@dataclass(eq=False)
class Suspect:
    """A case whose result may be due to a hang of its device, or may have caused one."""

    case: Case
    result: (
        CaseResult  # SKIPPED if the case has not run, as an earlier one that it needs is suspect
    )
    native: bytes
    use: Use
    health: Health
    places: tuple[Place, ...]
    batch: list[Case]

    @property
    def hang(self) -> Hang | None:
        return self.health.hang_during(self.use)


@dataclass
class Incident:
    """The cases around one hang."""

    spoiled: list[Suspect] = field(default_factory=list)  # these have no result yet
    passed: list[Suspect] = field(default_factory=list)  # each worker's last pass before the hang


class Suspects:
    """Gives each result to `finish`, unless the case has to run again. Any thread may call this."""

    def __init__(self, finish: Finish, journal: RunJournal, max_failures: int | None) -> None:
        self.finish = finish
        self.incidents: dict[Hang, Incident] = defaultdict(Incident)
        self._journal = journal
        self._max_failures = max_failures
        self._lock = threading.Lock()
        self._held: list[Suspect] = []
        self._last_passes: dict[object, Suspect] = {}  # by worker
        # These are by host and device.
        self._failures: Counter[object] = Counter()  # since the last check
        self._good_checks: Counter[object] = Counter()

    def add(self, suspect: Suspect) -> None:
        """Take the result of a case on a device that can be checked."""
        verdict = suspect.result.verdict
        is_pass = verdict in (Verdict.PASS, Verdict.FLAKYPASS)
        is_held = verdict.failed or (not is_pass and suspect.hang is not None)
        with self._lock:
            if is_pass:
                self._remember_pass(suspect)
            elif is_held:
                self._held.append(suspect)
            must_check = verdict.failed and self._ends_a_run_of_failures(suspect)
        try:
            if must_check:
                self._check(suspect)
            self._sort_held()
        finally:
            if not is_held:
                self.finish(suspect.result, suspect.native)

    def settle(self) -> None:
        """Decide on the failures that no later case has followed. Call this when all have run."""
        for suspect in list(self._held):
            alike = [other for other in self._held if _device(other) == _device(suspect)]
            if len(alike) > 1:
                with contextlib.suppress(HostLostError, StoppedError):
                    suspect.health.check_after(suspect.use)
        self._sort_held(keep=False)
        for suspect in self._last_passes.values():
            self._keep_if_before_a_hang(suspect)
        self._last_passes.clear()

    def give_up(self) -> None:
        """Finish each case that could not run again with the result that it has."""
        self._sort_held(keep=False)
        for hang, incident in self.incidents.items():
            if not incident.spoiled:
                continue
            first = min(incident.spoiled, key=lambda suspect: suspect.use.began)
            self._journal.add_problem(
                f"{hang.name} hung, and the cases that failed meanwhile could not run again to "
                f"find the culprit. The first of them to begin was {first.case.id}"
            )
            for suspect in incident.spoiled:
                suspect.result.output = f"{suspect.result.output.rstrip()}\n{hang.aftermath}"
                self.finish(suspect.result, suspect.native)

    def _remember_pass(self, suspect: Suspect) -> None:
        suspect.health.note_pass(suspect.use)
        if earlier := self._last_passes.get(suspect.use.worker):
            self._keep_if_before_a_hang(earlier)
        self._last_passes[suspect.use.worker] = suspect

    def _keep_if_before_a_hang(self, passed: Suspect) -> None:
        if hang := passed.hang:
            self.incidents[hang].passed.append(passed)

    def _ends_a_run_of_failures(self, suspect: Suspect) -> bool:
        device = _device(suspect)
        self._failures[device] += 1
        if self._max_failures and len(self._held) >= self._max_failures:
            return True  # or the run would go on past that limit
        return bool(self._failures[device] >= _RUN_OF_FAILURES * 2 ** self._good_checks[device])

    def _check(self, suspect: Suspect) -> None:
        device = _device(suspect)
        self._failures[device] = 0
        with contextlib.suppress(HostLostError):  # the case has its result, and must not run again
            if suspect.health.check_after(suspect.use):
                self._good_checks[device] = 0
            else:
                self._good_checks[device] += 1

    def _sort_held(self, *, keep: bool = True) -> None:
        """Finish the failures after which the device has worked, and set aside those of a hang.

        Unless `keep` is set, finish the undecided ones too.
        """
        cleared = []
        with self._lock:
            for suspect in list(self._held):
                if hang := suspect.hang:
                    self.incidents[hang].spoiled.append(suspect)
                elif not keep or suspect.health.has_worked_after(suspect.use):
                    cleared.append(suspect)
                else:
                    continue
                self._held.remove(suspect)
        for suspect in cleared:
            self.finish(suspect.result, suspect.native)


def _device(suspect: Suspect) -> tuple[Health, str]:
    return suspect.health, suspect.use.device
