"""What a run has to say besides its cases' results. Any thread may add to it."""

import threading
import time

from sycl_e2e.results.record import ShardResult
from sycl_e2e.results.sessions import SessionLog
from sycl_e2e.store.files import warn
from sycl_e2e.text import printable


class RunJournal:
    """Collects notes, problems, shards and sessions. It shows each note and problem at once."""

    def __init__(self) -> None:
        self.started = time.time()
        self.notes: list[str] = []
        self.problems: list[str] = []
        self.shards: list[ShardResult] = []
        self.sessions: dict[SessionLog, None] = {}  # all but those that left nothing to do
        self._shards_begun = 0
        self._lock = threading.Lock()

    @property
    def seconds(self) -> float:
        return max(time.time() - self.started, 0)

    def next_shard_index(self) -> int:
        with self._lock:
            self._shards_begun += 1
            return self._shards_begun - 1

    def add_note(self, text: str) -> None:
        """Tell the user something that does not make the run red."""
        text = printable(text)
        with self._lock:
            if text not in self.notes:
                self.notes.append(text)
                warn(text)

    def add_problem(self, text: str) -> None:
        """Make the run red for a failure that no case is to blame for."""
        text = printable(text)
        with self._lock:
            if text not in self.problems:
                self.problems.append(text)
                warn(text)

    def session_opened(self, log: SessionLog) -> None:
        self.sessions[log] = None

    def session_ended(self, log: SessionLog) -> None:
        """Add a problem to the run if a session's process ended badly with no failed case.

        Keep the session's log only if its cases may have to run again, or if it has data for the
        suite's verdict on the whole run.
        """
        assert log.ended
        if log.unexplained:
            self.add_problem(f"{log.how}, although none of its cases had failed")
        if log.in_doubt or log.ended.native:
            self.sessions[log] = None
        else:
            self.sessions.pop(log, None)
