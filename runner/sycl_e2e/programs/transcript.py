"""Turns the output of one process into an outcome for each case."""

import time
from collections.abc import Iterable

from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.process.ending import Ending
from sycl_e2e.programs.framework import Event, Framework, Mark
from sycl_e2e.text import Capture

_LONGEST_MARK = 4096  # bytes


class Transcript:
    """A case is judged only once the program has moved on, or has ended as it should.

    So a case that prints something like a verdict is overruled by the real one, or by its crash.
    """

    def __init__(self, framework: Framework, names: Iterable[str]) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self.first_began: float | None = None
        self._framework, self._waiting = framework, dict.fromkeys(names)
        self._unread, self._text = b"", Capture()
        self._case = ""  # the latest to begin, until it is judged
        self._began = 0.0
        self._end: Outcome | None = None  # what the framework has said of it
        self._verdicts: set[Verdict] = set()
        self._stranger = False  # a case that was not asked for is running
        self._crashed = self._finished = self._failed_outside = False
        self._failed_set_ups: list[str] = []  # the output of the program's, then of the group's
        self._global_set_ups: int | None = None

    def read(self, chunk: bytes) -> bool:
        """Says whether the program has got any further."""
        data, position, before = self._unread + chunk, 0, (self._case, self._running)
        for match in self._framework.marks.finditer(data):
            mark = self._framework.mark(match)
            # The line of a failure may name a parameter. Those of other verdicts say nothing.
            shown = match.end() if mark.verdict is Verdict.FAIL else match.start()
            self._text.add(data[position:shown])
            position = match.end()
            self._follow(mark)
        keep = max(position, len(data) - _LONGEST_MARK)  # a mark may go on in the next chunk
        self._text.add(data[position:keep])
        self._unread = data[keep:]
        return before != (self._case, self._running)

    def close(self, process: Ending, reported: dict[str, tuple[Mark, str]]) -> bool:
        """Judge the last case, which answers for any failure outside the cases too.

        Return whether the program ended cleanly.
        """
        self._text.add(self._unread)
        if self._running and self._case in reported:
            self._ended(*reported[self._case])
        for name in [name for name in self._waiting if name in reported]:
            if self._end:
                self._judge()
            self._begin(name)
            self._ended(*reported[name])
        ending = f"{self._output()}\n{process.sentence('the program')}".lstrip()
        reason = Reason.TIMEOUT if process.timed_out else Reason.CRASH
        if self._running:
            verdict = Verdict.TIMEOUT if process.timed_out else Verdict.FAIL
            self._end = Outcome(verdict, reason, ending, seconds=time.monotonic() - self._began)
        elif not self._end:
            self._begin(next(iter(self._waiting)))
            self._end = Outcome(Verdict.UNRESOLVED, reason, f"{ending} before this case began")
        elif not (self._finished or reported) or process.code < 0:
            self._end = _unresolved(self._end, f"{ending} after this case", reason)
        elif self._failed_outside or process.code not in self._framework.exit_codes(self._verdicts):
            self._end = _unresolved(self._end, f"{ending} after a failure outside its cases")
        self._failed_outside = False
        self._judge()
        is_complete = self._finished or bool(reported)
        all_skipped = self._verdicts == {Verdict.UNSUPPORTED}
        expected_code = all_skipped and process.code in self._framework.exit_codes(self._verdicts)
        return is_complete and (process.succeeded or expected_code)

    def take_outcomes(self) -> dict[str, Outcome]:
        """Return the outcomes of the cases that were judged since the last call, by name."""
        outcomes = self.outcomes
        self.outcomes = {}
        return outcomes

    @property
    def _running(self) -> bool:
        return bool(self._case and not self._end)

    def _follow(self, mark: Mark) -> None:
        if self._crashed:  # what the framework says now is said by a dying process
            return
        if mark.event is Event.END and mark.name in ("", self._case) and not self._stranger:
            if self._case:
                self._failed_outside = False
                self._ended(mark, self._take_output())
        elif self._running:
            self._crashed = mark.event is Event.CRASH
        elif mark.event is Event.BEGIN:
            self._stranger = mark.name not in self._waiting
            if not self._stranger:
                self._move_on()
                self._begin(mark.name)
                self.first_began = self.first_began or self._began
        elif mark.event is Event.GROUP and self._waiting:
            self._move_on()
            if self._global_set_ups is None:
                self._global_set_ups = len(self._failed_set_ups)
            del self._failed_set_ups[self._global_set_ups :]
        elif mark.event is Event.FINISH:
            self._finished = True
        elif mark.event in (Event.FAILURE, Event.END):
            self._failed_outside |= mark.verdict is Verdict.FAIL

    def _begin(self, name: str) -> None:
        del self._waiting[name]
        self._case, self._began = name, time.monotonic()

    def _ended(self, mark: Mark, output: str) -> None:
        reason = Reason.WRONG_RESULT if mark.verdict is Verdict.FAIL else None
        output = (self._end.output if self._end else "") + output
        seconds = mark.seconds or min(time.monotonic() - self._began, 0.001)  # below its resolution
        self._end = Outcome(mark.verdict, reason, output, seconds=seconds)
        self._verdicts.add(mark.verdict)

    def _move_on(self) -> None:
        """A failure since the last case is of its tear-down, or else of a set-up."""
        output = self._take_output()
        if self._end:
            if self._failed_outside:
                self._end = _unresolved(self._end, f"the tear-down after it failed:\n{output}")
            self._judge()
        elif self._failed_outside:
            self._failed_set_ups.append(output)
        self._verdicts |= {Verdict.FAIL} if self._failed_outside else set()
        self._failed_outside = False

    def _judge(self) -> None:
        assert self._end
        for output in self._failed_set_ups:
            self._end = _unresolved(self._end, f"the set-up before it failed:\n{output}")
        self.outcomes[self._case], self._case, self._end = self._end, "", None

    def _output(self) -> str:
        return self._framework.readable(self._text.text())

    def _take_output(self) -> str:
        output, self._text = self._output(), Capture()
        return output


def _unresolved(outcome: Outcome, why: str, reason: Reason = Reason.BROKEN_TEST) -> Outcome:
    """No retry or excuse can turn this green: the fault may be that of any case before."""
    output = f"{outcome.output}\n{why}".lstrip()
    return Outcome(Verdict.UNRESOLVED, reason, output, seconds=outcome.seconds)
