"""Gives outcomes to the cases of one process of a described harness, once that has ended."""

import re
import time
from collections.abc import Container, Sequence

from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.process.commands import Command
from sycl_e2e.process.ending import Ending
from sycl_e2e.programs.described.description import Description
from sycl_e2e.programs.described.printout import Printout
from sycl_e2e.programs.harness import Follower, Report, ReportedCase, reason_of_death
from sycl_e2e.text import shell_command

_ERROR_LINE = re.compile(r"^[ \t]*ERROR: .*", re.MULTILINE)
_NO_REPORT = Report({})
_NO_RESULT = "the program gave no result in the expected form"
_LONGEST_COMMAND = 2000  # characters that are shown


class Judge(Follower):
    """A report file decides each verdict, but a failure in the output always counts.

    If the process died before it wrote its report, the output decides.
    """

    def __init__(
        self,
        description: Description,
        command: Command,
        names: Sequence[str],
        listed: Container[str],
        properties: tuple[tuple[str, str], ...],
    ) -> None:
        super().__init__()
        self._description = description
        self._command = command
        self._names = names
        self._listed = listed
        self._properties = properties  # that each case is given
        self._printout = Printout(description, names)
        self._started = time.monotonic()

    def read(self, chunk: bytes) -> bool:
        steps_before = self._printout.steps
        self._printout.read(chunk)
        return self._printout.steps > steps_before

    def close(self, ending: Ending, report: Report | None) -> bool:
        printout = self._printout
        printout.close()
        report = report or _NO_REPORT
        self._properties += report.properties
        self.last_words = f"{printout.whole.text()}{ending.sentence('the program')}"
        beginnings = [case.began for case in printout.cases.values() if case.began]
        self.first_began = min(beginnings, default=None)
        if self._is_skipped_by_exit_code(ending, report):
            for name in self._names:
                self._add(name, Outcome(Verdict.UNSUPPORTED, output=self.last_words))
            return True

        for name in self._names:
            if verdict := self._verdict(name, ending, report):
                self._add_result(name, verdict, report)
        self._find_strangers(report)
        if self._unjudged or self._has_lost(report):
            self.has_died = True
            if printout.current:
                self._close_after_begin(printout.current, ending, report)
            else:
                self._close_with_no_begin(ending, report)
            return False
        return self._close_complete(ending, report)

    @property
    def _unjudged(self) -> list[str]:
        return [name for name in self._names if name not in self._outcomes]

    @property
    def _failed(self) -> list[str]:
        return [name for name, outcome in self._outcomes.items() if outcome.verdict.failed]

    def _has_lost(self, report: Report) -> bool:
        """Return whether the program should have written a file of results, and has not."""
        return self._has_report and not report.cases

    @property
    def _has_report(self) -> bool:
        return self._description.results in ("junit", "json")

    def _is_skipped_by_exit_code(self, ending: Ending, report: Report) -> bool:
        """Return whether the exit code says that the case is skipped, and no result denies it."""
        if ending.timed_out or ending.code != self._description.skip_code:
            return False
        verdicts = {case.verdict for case in self._printout.cases.values()}
        verdicts |= {case.verdict for case in report.cases.values()}
        verdicts |= set(self._printout.others.values())
        return verdicts <= {None, Verdict.UNSUPPORTED}

    def _verdict(self, name: str, ending: Ending, report: Report) -> Verdict | None:
        printed = self._printout.cases[name].verdict
        if self._description.results == "exit code":
            if ending.signalled or ending.timed_out:
                return None
            if ending.code:
                return Verdict.FAIL
            if self._description.lines.passed:  # then the line must be there too
                return printed
            return printed or Verdict.PASS
        if printed is Verdict.FAIL or not report.cases:
            return printed
        if name in report.cases:
            return report.cases[name].verdict
        return None

    def _add_result(self, name: str, verdict: Verdict, report: Report) -> None:
        reported = report.cases.get(name, ReportedCase(verdict))
        output = f"{self._output_of(name)}\n{reported.output}".strip()
        outcome = Outcome(verdict, output=output, seconds=reported.seconds)
        if verdict is Verdict.UNSUPPORTED:
            outcome.message = self._printout.cases[name].skip_line or reported.output[:200]
        if verdict is Verdict.FAIL:
            outcome.reason = Reason.WRONG_RESULT
            outcome.output = output or self.last_words
            if error := _ERROR_LINE.search(outcome.output):  # a long output is shown without it
                outcome.message = error[0].strip()[:200]
                outcome.output += f"\nfirst error:   {outcome.message}"
        self._add(name, outcome)

    def _output_of(self, name: str) -> str:
        if self._description.results == "exit code":
            return self.last_words
        if len(self._names) == 1:
            return self._printout.whole.text()
        return self._printout.cases[name].text.text()

    def _add(self, name: str, outcome: Outcome) -> None:
        even_share = (time.monotonic() - self._started) / len(self._names)
        outcome.seconds = self._printout.cases[name].seconds or outcome.seconds or even_share
        outcome.properties = self._properties
        self._outcomes[name] = outcome

    def _other_results(self, report: Report) -> dict[str, Verdict]:
        """Return the verdicts of the names that the program was not asked for."""
        if not self._has_report:
            return self._printout.others
        asked = self._printout.cases
        return {name: case.verdict for name, case in report.cases.items() if name not in asked}

    def _find_strangers(self, report: Report) -> None:
        # Some harnesses report a case that did not run: as skipped, or as failed by its set-up.
        for name, verdict in self._other_results(report).items():
            if name in self._listed and verdict is Verdict.PASS:
                self.strangers.append(name)

    def _close_complete(self, ending: Ending, report: Report) -> bool:
        """Blame the last case for any failure of a process in which every case has a result."""
        faults = [report.failures_outside, self._printout.tap_fault()]
        has_failure = bool(self._failed)
        if not has_failure:
            faults.append(self._printout.failed_total)
        for name, verdict in (self._printout.others | self._other_results(report)).items():
            is_explained = has_failure and name in self._listed
            if verdict is Verdict.FAIL and not is_explained:
                faults.append(f"it reports a failure that is of no case that it was given: {name}")
        reason = Reason.BROKEN_TEST
        if ending.signalled or ending.timed_out:
            reason = reason_of_death(ending)
            faults.append("that was after its last case")
        elif ending.code and not has_failure:
            faults.append("none of its cases has failed")
        if not any(faults):
            return ending.succeeded
        last = self._printout.current or self._names[-1]
        why = "\n".join([self.last_words, *filter(None, faults)])
        self._add(last, Outcome(Verdict.UNRESOLVED, reason, why))
        return False

    def _close_after_begin(self, current: str, ending: Ending, report: Report) -> None:
        """Account for missing results, where `current` is the last case that began.

        A case that is left with no outcome gets another process.
        """
        begun = [name for name in self._names if self._printout.cases[name].began]
        is_lost = self._has_lost(report)
        was_killed = ending.signalled or ending.timed_out
        was_running = current in self._unjudged
        ended_in_a_failure = current in self._failed and (was_killed or is_lost)
        if not is_lost:  # the program has gone past these without a word
            passed_over = [name for name in self._unjudged if name in begun and name != current]
            self._give_no_result(passed_over, report)
        if not ending.succeeded and (was_running or ended_in_a_failure):
            self._blame(current, ending)
        elif was_killed or (was_running and len(begun) < len(self._names)):
            self._give_no_result([current], report)
        elif is_lost:
            self._give_no_result(begun, report)
        elif was_running or not self._failed:
            self._give_no_result(self._unjudged, report)
        else:
            self.has_died = False  # the harness stops at its first failure

    def _close_with_no_begin(self, ending: Ending, report: Report) -> None:
        """Account for missing results, where the program does not say which case it was in."""
        unjudged = self._unjudged
        was_killed = ending.signalled or ending.timed_out
        if not unjudged:  # each case has a line, but the file is missing
            self._give_no_result([self._names[-1]], report)
        elif self._failed and not was_killed:
            self.has_died = False  # the harness stops at its first failure
        elif len(unjudged) > 1:
            self.last_words = self._explanation(report)
            self.suspects = unjudged
        elif was_killed:
            self._blame(unjudged[0], ending)
        else:
            self._give_no_result(unjudged, report)

    def _give_no_result(self, names: list[str], report: Report) -> None:
        for name in names:
            why = self._explanation(report)
            self._add(
                name, Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, why, message=_NO_RESULT)
            )

    def _blame(self, name: str, ending: Ending) -> None:
        verdict = Verdict.TIMEOUT if ending.timed_out else Verdict.FAIL
        output = self.last_words
        if self._printout.current:
            output = f"{self._output_of(name)}{ending.sentence('the program')}"
        self._add(name, Outcome(verdict, reason_of_death(ending), output))

    def _explanation(self, report: Report) -> str:
        """Return all that helps to tell a broken program from a wrong description."""
        parts = [f"{_NO_RESULT} ({self._description.results})", report.failures_outside]
        if others := list(self._other_results(report))[:5]:
            parts.append(f"there are results for other names, such as: {', '.join(others)}")
        parts += [f"$ {shell_command(self._command.words)[:_LONGEST_COMMAND]}", self.last_words]
        return "\n".join(filter(None, parts))
