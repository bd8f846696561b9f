"""Knows which devices of a host work. It checks a device, and resets one that has hung."""

import contextlib
import math
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from sycl_e2e.engine.devices import commands
from sycl_e2e.engine.devices.commands import Access, CannotCheckError, UsersCommand
from sycl_e2e.engine.journal import RunJournal
from sycl_e2e.engine.worker import Worker
from sycl_e2e.errors import DeviceLostError
from sycl_e2e.model.cases import Target
from sycl_e2e.model.config import Config
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.process.stopping import Stop, StoppedError
from sycl_e2e.store.files import note

_POLL = 0.1  # seconds
_LEAST_CHECK_SECONDS = 15.0
_MOST_CHECK_SECONDS = 60.0
_RESET_SECONDS = 600.0


@dataclass(eq=False)
class Use:
    """One build, or one attempt at a case, on a target. Times are those of `time.monotonic`."""

    worker: Worker
    access: Access
    began: float
    ended: float = math.inf
    was_interrupted: bool = False

    @property
    def device(self) -> str:
        return self.access.target.id


@dataclass(eq=False)
class Hang:
    """One time that a device failed its check."""

    device: str  # the target's id
    name: str  # for the user, such as "the device cuda:gpu:0 of gpu1"
    found: float
    last_worked: float
    is_over: bool = False  # nothing more is being done to the device
    came_back: bool = False
    aftermath: str = "the device hung"

    def may_have_spoiled(self, use: Use) -> bool:
        """Return whether the device may have been hung at some time during the use."""
        in_time = use.began < self.found and use.ended > self.last_worked
        return in_time and _overlap(self.device, use.device)


class Health:
    """The devices of one host. Every worker's thread calls this."""

    def __init__(
        self, host: str, config: Config, spec: RunSpec, journal: RunJournal, stop: Stop
    ) -> None:
        self._host = host
        self._check = _users_command(spec.device_check, config.device_check)
        self._reset = _users_command(spec.device_reset, config.device_reset)
        self._timeout = config.device_check_timeout or _usual_timeout(spec)
        self._journal = journal
        self._stop = stop
        self._changed = threading.Condition()
        self._checking = threading.Lock()  # held during a check, and the recovery that follows
        self._uses: set[Use] = set()
        self._workers: set[Worker] = set()
        self._hangs: list[Hang] = []
        # These are by the target's id.
        self._checked: dict[str, float] = defaultdict(lambda: -math.inf)  # the last good check
        self._worked: dict[str, float] = defaultdict(lambda: -math.inf)  # or the last pass
        self._dead: dict[str, str] = {}  # why
        self._cannot_check: set[str] = set()

    def can_check(self, target: Target) -> bool:
        return bool(self._check or target.devices) and target.id not in self._cannot_check

    @contextlib.contextmanager
    def using(self, worker: Worker, access: Access) -> Iterator[Use]:
        """Wait while the target's device is being reset, and then note that the worker uses it.

        Raise `DeviceLostError` if the device has not come back.
        """
        device = access.target.id
        with self._changed:
            while any(not hang.is_over and _overlap(hang.device, device) for hang in self._hangs):
                self._wait()
            if device in self._dead:
                raise DeviceLostError(self._dead[device])
            use = Use(worker, access, time.monotonic())
            self._uses.add(use)
            self._workers.add(worker)
        try:
            yield use
        finally:
            with self._changed:
                use.ended = time.monotonic()
                worker.state.devices_used[device] = use.began
                self._uses.remove(use)
                self._changed.notify_all()

    def has_hung_since(self, device: str, since: float) -> bool:
        return any(hang.found > since and _overlap(hang.device, device) for hang in self._hangs)

    def hang_during(self, use: Use) -> Hang | None:
        return next((hang for hang in self._hangs if hang.may_have_spoiled(use)), None)

    def has_worked_after(self, use: Use) -> bool:
        return self._worked[use.device] > use.ended or not self.can_check(use.access.target)

    def note_pass(self, use: Use) -> None:
        """Take a case that has passed as a sign that its device worked when the case began."""
        with self._changed:
            self._worked[use.device] = max(self._worked[use.device], use.began)

    def note_loss(self, target: Target, why: str) -> None:
        self._journal.add_note(f"{self._name(target)} was lost: {why}")

    def check_after(self, use: Use) -> Hang | None:
        """Check the device of a use that has ended, and try to recover the device if it has hung.

        Return the hang that may have spoiled the use. One check serves all uses that end before it.
        """
        with self._checking:
            is_known = self.hang_during(use) or self._checked[use.device] > use.ended
            if is_known or not self.can_check(use.access.target):
                return self.hang_during(use)
            failure = self._run_check(use.access)
            if not failure:
                return None
            return self._recover(use, failure)

    def _run_check(self, access: Access) -> str:
        """Return how the device fails its check, or "" if it passes or cannot be checked."""
        device = access.target.id
        began = time.monotonic()
        try:
            if self._check:
                failure = commands.run_users_command(access, self._check, self._timeout)
            else:
                failure = commands.run_small_kernel(access, self._timeout)
        except CannotCheckError as error:
            self._cannot_check.add(device)
            text = f"{self._name(access.target)} cannot be checked: {error}"
            if self._check:
                self._journal.add_problem(text)
            else:
                self._journal.add_note(f"{text}. --device-check can name a command for that")
            return ""
        if not failure:
            with self._changed:
                self._checked[device] = self._worked[device] = began
        return failure

    def _recover(self, use: Use, failure: str) -> Hang:
        """Stop all work on the use's device, which has failed its check. Reset and check it."""
        target = use.access.target
        with self._changed:
            last_worked = min(self._worked[target.id], use.began)
            hang = Hang(target.id, self._name(target), time.monotonic(), last_worked)
            self._hangs.append(hang)
        note(f"{hang.name} failed its check ({failure}); stopping its work")
        try:
            self._clear(target.id)
            remedy = self._run_reset(use.access)
            if again := self._run_check(use.access):
                why = f"it failed its check ({failure}), and again after {remedy}"
                if again != failure:
                    why += f" ({again})"
                self._dead[target.id] = why
                hang.aftermath = f"the device was lost: {why}"
                self.note_loss(target, why)
            else:
                hang.came_back = True
                self._journal.add_note(f"{hang.name} hung ({failure}), and works after {remedy}")
        finally:
            with self._changed:
                hang.is_over = True
                self._changed.notify_all()
        return hang

    def _clear(self, device: str) -> None:
        """Kill the processes that use a device or hold it while idle. Wait for their threads."""
        with self._changed:
            spoiled = [use for use in self._uses if _overlap(use.device, device)]
            for use in spoiled:
                use.was_interrupted = True
            idle = self._workers - {use.worker for use in self._uses}
            holding = [worker for worker in idle if _holds(worker, device)]
            for worker in (*holding, *(use.worker for use in spoiled)):
                worker.interrupt()
            while not self._uses.isdisjoint(spoiled):
                self._wait()

    def _run_reset(self, access: Access) -> str:
        """Run the user's reset command, if there is one. Return words for what has been done."""
        if not self._reset:
            return "its processes were killed, with no --device-reset"
        try:
            failure = commands.run_users_command(access, self._reset, _RESET_SECONDS)
        except CannotCheckError as error:
            failure = str(error)
        if failure:
            return f"a reset that failed ({failure})"
        return "a reset"

    def _wait(self) -> None:
        if self._stop.reason:
            raise StoppedError
        self._changed.wait(_POLL)

    def _name(self, target: Target) -> str:
        ids = " or ".join(device.id for device in target.devices)
        of_host = f"of {self._host}" if self._host else ""
        return " ".join(filter(None, ("the device", ids, of_host)))


def _overlap(one: str, other: str) -> bool:
    """Return whether two targets may share a device. A target with no id may use any device."""
    return one == other or not one or not other


def _holds(worker: Worker, device: str) -> bool:
    return any(_overlap(used, device) for used in list(worker.state.devices_used))


def _users_command(from_flag: str | None, from_config: str | None) -> UsersCommand | None:
    if text := from_flag or from_config:
        return UsersCommand(text, is_from_config=not from_flag)
    return None


def _usual_timeout(spec: RunSpec) -> float:
    """Return a check's time limit: that of --timeout, within bounds that suit a small kernel."""
    return min(max(spec.timeout or math.inf, _LEAST_CHECK_SECONDS), _MOST_CHECK_SECONDS)
