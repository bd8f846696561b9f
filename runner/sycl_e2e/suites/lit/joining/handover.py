"""Keeps a unit's binary for one member until its turn, and remembers that it has been tried.

This is on disk, because a member that hangs takes its worker with it.
"""

import contextlib
import os
import shutil
from enum import StrEnum
from pathlib import Path

import msgspec
from msgspec import Struct

from sycl_e2e.store.files import locked, write
from sycl_e2e.suites.lit.joining.builder import BuiltUnit


class Stage(StrEnum):
    """Where a member stands in one run."""

    NEW = "new"  # no unit has been built for it
    READY = "ready"  # its unit waits to be run
    TRIED = "tried"  # it has run in its unit, so another attempt means that it failed there
    ALONE = "alone"


class State(Struct, frozen=True):
    run_id: str
    stage: Stage
    program: str = ""  # the path at which the member's RUN lines expect their program
    size: int = 0  # of the unit
    reason: str = ""  # why the member is alone, with a detail
    detail: str = ""
    is_surprise: bool = False  # whether the reason showed only when the unit was built


class Handover:
    """The state of one member. `base` is the path that lit makes the member's `%t` from."""

    def __init__(self, base: str, run_id: str) -> None:
        self._folder = Path(f"{base}.joined")
        self._run_id = run_id
        self._folder.mkdir(parents=True, exist_ok=True)
        self.unit_source = self._folder / "unit.cpp"

    @property
    def state(self) -> State:
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
            state = msgspec.json.decode((self._folder / "state").read_bytes(), type=State)
            if state.run_id == self._run_id:
                return state
        return State(self._run_id, Stage.NEW)

    def offer(self, built: BuiltUnit, program: str) -> None:
        """Keep a unit for the member, unless another worker has been quicker."""
        with locked(self._folder):
            if self.state.stage is Stage.NEW:
                _give_name(built.binary, self._folder / "binary", by_link=built.may_be_linked)
                _give_name(built.source, self.unit_source, by_link=True)
                self._save(State(self._run_id, Stage.READY, program, built.size))

    def refuse(self, reason: str, detail: str = "", *, is_surprise: bool = False) -> None:
        """Note that the member is to be built alone, and why."""
        with locked(self._folder):
            if self.state.stage is Stage.NEW:
                self._save(State(self._run_id, Stage.ALONE, "", 0, reason, detail, is_surprise))

    def begin_attempt(self) -> State:
        """Return the state in which an attempt begins. If a unit is ready, put it in its place."""
        with locked(self._folder):
            state = self.state
            if state.stage is Stage.READY:
                os.makedirs(os.path.dirname(state.program), exist_ok=True)
                os.replace(self._folder / "binary", state.program)
                self._save(State(self._run_id, Stage.TRIED, size=state.size))
            else:
                self._save(State(self._run_id, Stage.ALONE))
            return state

    def _save(self, state: State) -> None:
        write(self._folder / "state", msgspec.json.encode(state))


def _give_name(existing: Path, new: Path, *, by_link: bool) -> None:
    """Give a file a second name: by a hard link if that is wanted and possible, or by a copy."""
    new.unlink(missing_ok=True)
    if by_link:
        with contextlib.suppress(OSError):
            os.link(existing, new)
    if not new.exists():
        shutil.copy2(existing, new)
