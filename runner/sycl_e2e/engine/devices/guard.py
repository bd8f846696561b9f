"""Stands between one shard and its device, so that a hang of the device is noticed."""

from collections.abc import Callable
from typing import TypeVar

from sycl_e2e.engine.devices.commands import Access
from sycl_e2e.engine.devices.health import Hang, Health, Use
from sycl_e2e.engine.placement import Placement
from sycl_e2e.engine.sessions import Sessions
from sycl_e2e.errors import DeviceLostError, UsageError
from sycl_e2e.model.cases import Test
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.spec import Conditions

_Ended = TypeVar("_Ended", bound=Outcome | None)


class Guard:
    """Runs the builds and the attempts of one shard."""

    def __init__(self, health: Health, sessions: Sessions, placement: Placement) -> None:
        self.health = health
        self.use: Use | None = None  # the latest, if the device can be checked
        self._sessions = sessions
        self._placement = placement

    @property
    def hang(self) -> Hang | None:
        """Return the hang that may have spoiled the latest build or attempt, if one is known."""
        if not self.use:
            return None
        return self.health.hang_during(self.use)

    @property
    def was_interrupted(self) -> bool:
        return bool(self.use and self.use.was_interrupted)

    def watch(self, test: Test, conditions: Conditions, step: Callable[[], _Ended]) -> _Ended:
        """Call `step`, which builds or runs something. Check the device after a crash or a timeout.

        If the step could not even begin because the device had hung, call it once more.
        """
        try:
            outcome = self._run(test, conditions, step)
        except (DeviceLostError, UsageError):
            if not self.check():
                raise
            outcome = self._run(test, conditions, step)
        if isinstance(outcome, Outcome) and is_crash_or_timeout(outcome.verdict, outcome.reason):
            self.check()
        return outcome

    def check(self) -> Hang | None:
        """Check the device now, and return the hang that may have spoiled the latest step."""
        if not self.use:
            return None
        hang = self.health.check_after(self.use)
        self._sessions.worker.resume()
        return hang

    def _run(self, test: Test, conditions: Conditions, step: Callable[[], _Ended]) -> _Ended:
        worker = self._sessions.worker
        target = self._placement.target
        self.use = None
        if not self.health.can_check(target):
            worker.resume()
            return step()
        with self.health.using(worker, Access(worker.connect, test, target, conditions)) as use:
            self.use = use
            if not use.was_interrupted:
                worker.resume()
            last_used = worker.state.devices_used.get(target.id, use.began)
            if self.health.has_hung_since(target.id, last_used):  # its context is of no use now
                self._sessions.replace_process(conditions)
            return step()


def is_crash_or_timeout(verdict: Verdict, reason: Reason | None) -> bool:
    return verdict is Verdict.TIMEOUT or reason in (Reason.CRASH, Reason.TIMEOUT)
