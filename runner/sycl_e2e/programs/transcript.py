"""Turns the output of one process into an outcome for each case."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.process.ending import Ending
from sycl_e2e.programs.harness import Follower, Report, reason_of_death
from sycl_e2e.programs.marks import Event, Mark, Printer
from sycl_e2e.text import Capture

_LONGEST_MARK = 4096  # bytes
_SHORTEST_TIME = 0.001  # the frameworks print no smaller number of seconds


@dataclass
class _Current:
    """The latest case to begin, until it is judged."""

    name: str
    follows_a_failure: bool
    began: float = field(default_factory=time.monotonic)
    seconds: float = 0.0  # as the framework has timed them
    outcome: Outcome | None = None  # what the framework has said; None while the case runs
    crashed: bool = False
    hidden_line: str = ""  # the one that gave the outcome


class Transcript(Follower):
    """Follows one process. A case is judged once the program has moved on, or has ended.

    So a case that prints something like a verdict is overruled by the real one, or by its crash.
    """

    def __init__(self, framework: Printer, names: Sequence[str]) -> None:
        super().__init__()
        self._framework = framework
        self._waiting = dict.fromkeys(names)
        self._by_printed_name = defaultdict(list)
        for name in names:
            self._by_printed_name[framework.printed_name(name)].append(name)
        self._doubtful_skips: dict[str, Outcome] = {}  # the framework may have passed over these
        self._unread = b""
        self._text = Capture()
        self._current: _Current | None = None
        self._steps = 0  # how often a case has begun or ended
        self._seed_line = ""
        self._group: str | None = None  # how the names start whose set-up began last
        self._begun_out_of_turn: set[str] = set()  # if any, the current case may not be running
        self._in_stranger = False
        self._finished = False
        self._has_failure = False
        self._failed_outside = False  # since the latest case or set-up
        self._ever_failed_outside = False
        self._failed_set_ups: list[str] = []  # the output of the program's, then of the group's
        self._global_set_ups: int | None = None  # how many of those are the program's

    def read(self, chunk: bytes) -> bool:
        data = self._unread + chunk
        position = 0
        steps_before = self._steps
        for match in self._framework.marks.finditer(data):
            mark = self._framework.mark(match)
            self._text.add(data[position : match.start()])
            if mark.is_shown:
                self._text.add(match[0])
            position = match.end()
            if not self.refusal:
                self._follow(mark)
        keep = max(position, len(data) - _LONGEST_MARK)  # a mark may go on in the next chunk
        self._text.add(data[position:keep])
        self._unread = data[keep:]
        return self._steps > steps_before

    def close(self, ending: Ending, report: Report | None) -> bool:
        self._text.add(self._unread)
        if self.refusal:
            self._give_up(list(self._waiting), self.refusal, Reason.BROKEN_TEST)
            return False
        tail = self._take_output()
        self.last_words = f"{tail}\n{ending.sentence('the program')}".lstrip()
        if report and self._current and self._current.name not in report.cases:
            report = None  # another process has written it
        if report:
            self._follow_report(report, tail)
        is_complete = bool(report) or (self._finished and not self._is_running)
        if not self._framework.announces_cases:
            is_complete = not (self._waiting or self._is_running)
        if self._current and self._current.crashed and not ending.succeeded:
            is_complete = False
        if is_complete:
            self._close_complete(ending, tail)
        else:
            self._close_after_death(ending)
        for name, skip in self._doubtful_skips.items():
            reported = report.cases.get(name) if report else None
            may_have_run_and_failed = skip.verdict.failed and not reported
            if may_have_run_and_failed or self._framework.skipped_itself(skip.output, reported):
                self._outcomes[name] = skip
        return ending.succeeded and not self.has_died

    @property
    def _is_running(self) -> bool:
        return self._current is not None and self._current.outcome is None

    def _follow(self, mark: Mark) -> None:
        current = self._current
        if mark.event is Event.END:
            self._follow_end(mark)
        elif current and self._is_running:
            self._follow_inside(current, mark)
        elif mark.event is Event.BEGIN:
            self._follow_begin(mark.name)
        elif mark.event is Event.FAILURE:
            self._failed_outside = True
        elif mark.event is Event.FINISH:
            self._finished = True
        elif mark.event is Event.GROUP:
            self._follow_group(mark.name)
        elif not self._steps:
            self._follow_opening(mark)

    def _follow_opening(self, mark: Mark) -> None:
        """Handle an event that the program prints before its first case, such as its seed."""
        if mark.event is Event.REFUSAL:
            self.refusal = mark.name
        elif mark.event is Event.SET_UP:
            self._group = ""
        elif mark.event is Event.COUNT:
            enabled = [name for name in self._waiting if not self._framework.is_disabled(name)]
            if int(mark.name) == len(enabled):
                self._drop_disabled()
        elif mark.event is Event.SEED:
            self._seed_line = mark.name
            if not self._framework.announces_cases:
                self._take_output()
                self._begin(next(iter(self._waiting)))

    def _follow_inside(self, current: _Current, mark: Mark) -> None:
        """Handle an event that is printed while a case runs. The case itself may print its text."""
        if mark.event is Event.CRASH:
            current.crashed = True
        elif mark.event is Event.TIMED and mark.name == self._framework.printed_name(current.name):
            current.seconds += mark.seconds
        elif mark.event is Event.BEGIN and self._waiting_case(mark.name):
            if mark.name not in self._begun_out_of_turn:
                self._steps += 1
            self._begun_out_of_turn.add(mark.name)

    def _follow_group(self, start_of_names: str) -> None:
        if not self._waiting:
            return
        self._move_on()
        self._group = start_of_names
        if self._global_set_ups is None:
            self._global_set_ups = len(self._failed_set_ups)
        del self._failed_set_ups[self._global_set_ups :]

    def _follow_begin(self, printed_name: str) -> None:
        name = self._waiting_case(printed_name)
        self._in_stranger = name is None
        if name is None:
            self.strangers.append(printed_name)
        else:
            self._move_on()
            self._begin(name)

    def _follow_end(self, mark: Mark) -> None:
        if not self._framework.announces_cases:
            self._follow_unannounced_end(mark)
            return
        if self._in_stranger or self._finished:  # the summary names the failed cases again
            return
        if self._current and mark.name in ("", self._current.name):
            self._failed_outside = False
            self._begun_out_of_turn.clear()
            overruled = self._current.hidden_line  # so the case itself has printed that line
            self._current.hidden_line = mark.hidden_line
            self._end(mark.verdict, mark.seconds, overruled + self._take_output())
        else:
            self._text.add(mark.hidden_line.encode())

    def _follow_unannounced_end(self, mark: Mark) -> None:
        """Handle the printed end of a case, if the framework does not say when a case begins."""
        current = self._current
        if not (current and self._is_running) or (
            mark.name != self._framework.printed_name(current.name)
        ):
            name = self._waiting_case(mark.name)
            if name is None:
                self.strangers.append(mark.name)
                return
            if current and self._is_running:  # the program does not keep to its listing's order
                self._begun_out_of_turn.add(name)
                self._waiting[current.name] = None
                self._current = None
            self._judge()
            current = self._begin(name)
        self._end(mark.verdict, current.seconds, self._take_output())
        if self._waiting and not current.crashed:
            self._judge()
            self._begin(next(iter(self._waiting)))

    def _follow_report(self, report: Report, tail: str) -> None:
        """Add the results that are in the program's report file, but not in its printed `tail`."""
        if not self._steps:  # so a failure on the console may be that of any case
            self._failed_outside = False
            self._failed_set_ups.clear()
        if self._current and self._is_running:
            case = report.cases[self._current.name]
            self._end(case.verdict, case.seconds, case.output)
        names = [name for name in self._waiting if name in report.cases]
        # The report is not in the order of the run, and a skip after a failure is doubtful.
        names.sort(key=lambda name: report.cases[name].verdict is Verdict.UNSUPPORTED)
        for name in names:
            case = report.cases[name]
            output = case.output
            if len(report.cases) == 1 and case.verdict is Verdict.FAIL and output not in tail:
                output = f"{tail}\n{output}"
            self._judge()
            self._begin(name)
            self._end(case.verdict, case.seconds, output.strip("\n"))
        for name in report.cases:
            if name not in self._by_printed_name and name not in self.strangers:
                self.strangers.append(name)
        if report.failures_outside and not (self._failed_outside or self._ever_failed_outside):
            self._failed_outside = True
            self.last_words = report.failures_outside + self.last_words

    def _close_complete(self, ending: Ending, tail: str) -> None:
        """Judge the last case of a program that ran all cases.

        Blame it for any failure after it.
        """
        explained = [0]
        if self._has_failure:
            explained += self._framework.failure_codes()
        if ending.signalled or ending.timed_out:
            self._spoil_current(f"{self.last_words} after this case", reason_of_death(ending))
        elif self._failed_outside or ending.code not in explained:
            self._spoil_current(f"{self.last_words} after a failure outside its cases")
        elif self._current and self._current.outcome and self._current.outcome.verdict.failed:
            afterwards = self._framework.without_summary(tail)  # such as a sanitizer's report
            self._current.outcome.output = f"{self._current.outcome.output}\n{afterwards}".strip()
        self._judge()
        self._drop_disabled()
        why = f"{self.last_words}, and has not run this case"
        self._give_up(list(self._waiting), why, Reason.BROKEN_TEST)

    def _close_after_death(self, ending: Ending) -> None:
        """Give outcomes to the cases of a program that ended before it had run them all."""
        self.has_died = True
        current = self._current
        reason = reason_of_death(ending)
        if current and self._begun_out_of_turn and self._waiting:
            self.suspects = [current.name, *self._waiting]
        elif current and (self._is_running or current.crashed):
            self._blame(current, ending)
        elif current:
            self._spoil_current(f"{self.last_words} after this case", reason)
            self._judge()
        elif self._group is not None:
            members = [name for name in self._waiting if name.startswith(self._group)]
            why = f"{self.last_words} before this case began"
            self._give_up(members or list(self._waiting), why, reason)
        elif len(self._waiting) > 1:
            self.suspects = list(self._waiting)
        elif self._waiting and ending.succeeded:
            why = (
                f"{self.last_words}, and gave no result for this case. If the program replaces "
                "the framework's printer, it must keep the listener that writes the report"
            )
            self._give_up(list(self._waiting), why, Reason.BROKEN_TEST)
        elif self._waiting:
            self._blame(self._begin(next(iter(self._waiting))), ending)

    def _blame(self, current: _Current, ending: Ending) -> None:
        """Fail the case in which the process has died or has timed out."""
        output = self.last_words
        if current.outcome:
            output = f"{current.outcome.output}\n{output}"
        verdict = Verdict.TIMEOUT if ending.timed_out else Verdict.FAIL
        seconds = time.monotonic() - current.began
        current.outcome = Outcome(verdict, reason_of_death(ending), output, seconds=seconds)
        self._judge()

    def _waiting_case(self, printed_name: str) -> str | None:
        """Return the first case that has not run yet and that prints under this name, if any."""
        for name in self._by_printed_name.get(printed_name, ()):
            if name in self._waiting:
                return name
        return None

    def _begin(self, name: str) -> _Current:
        del self._waiting[name]
        self._current = _Current(name, self._has_failure)
        self._steps += 1
        self.first_began = self.first_began or self._current.began
        return self._current

    def _end(self, verdict: Verdict, seconds: float, output: str) -> None:
        """Store what the program reports of the current case, in place of any earlier verdict."""
        current = self._current
        assert current
        if current.outcome:
            output = current.outcome.output + output
        else:
            self._steps += 1
        seconds = seconds or min(time.monotonic() - current.began, _SHORTEST_TIME)
        current.outcome = Outcome(verdict, output=output, seconds=seconds)
        if verdict is Verdict.FAIL:
            current.outcome.reason = Reason.WRONG_RESULT
            self._has_failure = True
        else:
            current.crashed = False
        if verdict is Verdict.UNSUPPORTED:
            current.outcome.message = output.rpartition("\n")[2].strip()

    def _move_on(self) -> None:
        """Finish the current case.

        Take a failure outside cases for a failed tear-down or set-up.
        """
        output = self._take_output()
        if self._failed_outside:
            self._has_failure = True
            self._ever_failed_outside = True
            self._failed_outside = False
            if self._current:
                self._spoil_current(f"the tear-down after it failed:\n{output}")
            else:
                self._failed_set_ups.append(output)
        self._judge()

    def _spoil_current(self, why: str, reason: Reason = Reason.BROKEN_TEST) -> None:
        """Make the current case UNRESOLVED, which no retry or excuse can turn green."""
        if self._current and self._current.outcome:
            before = self._current.outcome
            output = f"{before.output}\n{why}".lstrip()
            outcome = Outcome(Verdict.UNRESOLVED, reason, output, seconds=before.seconds)
            self._current.outcome = outcome

    def _judge(self) -> None:
        """Make the outcome of the current case final, if there is a current case."""
        if not self._current:
            return
        for output in self._failed_set_ups:
            self._spoil_current(f"the set-up before it failed:\n{output}")
        name = self._current.name
        outcome = self._current.outcome
        assert outcome
        is_doubtful = self._may_have_been_passed_over(self._current, outcome)
        self._current = None
        if outcome.verdict.failed and self._seed_line:
            outcome.output = f"{self._seed_line}\n{outcome.output}"
        if is_doubtful:
            self._doubtful_skips[name] = outcome
            return
        if outcome.verdict is Verdict.PASS:  # so the program goes on after failures
            self._outcomes |= self._doubtful_skips
            self._doubtful_skips.clear()
        self._outcomes[name] = outcome

    def _may_have_been_passed_over(self, case: _Current, outcome: Outcome) -> bool:
        """Return whether a case may not have run, since the program stops at its first failure."""
        if outcome.verdict is Verdict.FAIL:  # a listener can fail a case that was passed over
            return case.follows_a_failure and self._framework.begins_with_a_skip(outcome.output)
        return outcome.verdict is Verdict.UNSUPPORTED and self._has_failure

    def _drop_disabled(self) -> None:
        for name in list(filter(self._framework.is_disabled, self._waiting)):
            del self._waiting[name]
            self._outcomes[name] = Outcome(Verdict.UNSUPPORTED, output="it is disabled")

    def _give_up(self, names: list[str], why: str, reason: Reason) -> None:
        for name in names:
            del self._waiting[name]
            self._outcomes[name] = Outcome(Verdict.UNRESOLVED, reason, why)

    def _take_output(self) -> str:
        output = self._framework.readable(self._text.text())
        self._text = Capture()
        return output
