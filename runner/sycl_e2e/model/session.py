"""A session runs the cases of one process, and reports events. Its last event says how it ended."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from msgspec import Struct

from sycl_e2e.model.cases import Case, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome
from sycl_e2e.model.spec import Conditions

TURN_SECONDS = 0.2  # a turn that has taken this long begins no further case


class CaseEnded(Struct, gc=False):
    """One attempt at a case is over."""

    id: CaseId
    outcome: Outcome
    more_at_hand: bool = False  # another case has begun or ended, so the engine must get it too


class SetUpTimed(Struct):
    """Time was spent that belongs to no case."""

    batch_seconds: float = 0.0  # every batch of the test has to spend these again
    session_seconds: float = 0.0  # a session spends these once


class ProblemFound(Struct):
    """Something failed that is no case's fault. Nothing retries or excuses a problem."""

    text: str


class SessionEnded(Struct):
    """The session's process is gone.

    `clean` means that the process ran to its end, and that its exit hides nothing. An exit code
    that may only stand for a failed case is not clean: a leak can give the same code.
    """

    how: str  # a sentence, such as "the program exited with code 1"
    clean: bool
    native: bytes = b""  # what the suite needs from this process for `Suite.conclude`


SessionEvent = CaseEnded | SetUpTimed | ProblemFound | SessionEnded


class Session(ABC):
    """Runs batches of cases on one target, inside a worker.

    After a `SessionEnded` the engine drops the session, and opens another for the cases left.
    """

    turn_size = 1  # how many cases the present request allows, for a test that `runs_in_turns`

    def build(self, test: Test, cases: list[Case], conditions: Conditions) -> None:
        """Compile what the cases share, or with no cases only what every build of the test holds.

        Raise `BuildError` on failure, and leave the previous build usable.
        """
        raise NotImplementedError("only a test whose traits have a `compile_guess` is built")

    @abstractmethod
    def run(self, cases: list[Case], conditions: Conditions) -> Iterator[SessionEvent]:
        """Run a batch, and yield a `CaseEnded` for each case that began.

        A case begins only when the next event is asked for, and in the given order, unless the
        test `runs_ahead`. The engine may stop asking before the end of the batch.

        A test that `runs_in_turns` may go on at once after a pass, for up to `turn_size` cases.
        """

    def end_batch(self, conditions: Conditions) -> Iterator[SessionEvent]:
        """Release what the latest batch set up. Called only if the cases share a process."""
        return iter(())

    def close(self, conditions: Conditions) -> Iterator[SessionEvent]:
        """End the session's process in the normal way. The last event is a `SessionEnded`."""
        yield SessionEnded("the session had no process of its own", clean=True)
