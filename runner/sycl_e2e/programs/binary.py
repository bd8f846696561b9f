"""Runs cases of one program in as few processes as its crashes allow."""

import itertools
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.model.cases import Target, Traits
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.settings import Settings
from sycl_e2e.programs import targets
from sycl_e2e.programs.framework import Framework
from sycl_e2e.programs.process import Process, Program
from sycl_e2e.programs.transcript import Transcript

BATCHED = Traits(
    name="program",
    timeout=1200,
    case_guess=0.01,
    launch_guess=0.2,
    ordered=True,
    runs_ahead=True,
    times_itself=True,
)
_NAMES_AT_ONCE = 60_000  # bytes; one argument may have 128 KB, escapes included


class Binary(NamedTuple):
    """A program, and the framework that it is written in."""

    framework: Framework
    program: Program

    def obstacle(self, name: str) -> str | None:
        return "it is disabled" if self.framework.is_disabled(name) else None

    def run(
        self, names: Sequence[str], timeout: float, target: Target, settings: Settings
    ) -> Iterator[Outcome]:
        """An outcome for each name, in order, whichever order the program takes them in."""
        outcomes: dict[str, Outcome] = {}
        placed = self._replace(program=self.program.with_variables(targets.variables(target)))
        arriving = placed._outcomes(names, timeout, settings.retries > 0)
        for name in names:
            while name not in outcomes:
                outcomes |= next(arriving)
            yield outcomes.pop(name)

    def _outcomes(
        self, names: Sequence[str], timeout: float, retried: bool
    ) -> Iterator[dict[str, Outcome]]:
        left, room = dict.fromkeys(names), _NAMES_AT_ONCE
        while left:
            sizes = itertools.accumulate(len(name.encode()) + 1 for name in left)
            some = list(itertools.islice(left, max(sum(size <= room for size in sizes), 1)))
            transcript = Transcript(self.framework, some)
            for outcomes in self._launch(transcript, some, timeout, retried):
                for name in outcomes:
                    del left[name]
                yield outcomes
            # If it never says which case it is in, only a process for each can tell.
            room = _NAMES_AT_ONCE if transcript.first_began or some[-1] not in left else 0

    def _launch(
        self, transcript: Transcript, names: list[str], timeout: float, retried: bool
    ) -> Iterator[dict[str, Outcome]]:
        began: float | None = time.monotonic()

        def judged() -> dict[str, Outcome]:
            nonlocal began
            outcomes, transcript.outcomes = transcript.outcomes, {}
            if began and transcript.first_began:
                next(iter(outcomes.values())).launch_seconds = transcript.first_began - began
            began = None
            return outcomes

        with tempfile.NamedTemporaryFile(suffix=".json") as file:
            report = Path(file.name)
            try:
                process = Process(self.program, self.framework.arguments(names, report), timeout)
            except OSError as error:
                yield {
                    n: Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, str(error)) for n in names
                }
                return
            wait = False  # a retry must not run beside this process, which has the device's slot
            for chunk in process.output():
                further = transcript.read(chunk)
                new = transcript.outcomes.values()
                wait = wait or (retried and any(o.verdict is Verdict.FAIL for o in new))
                if new and not wait:
                    yield judged()
                if further:
                    process.restart_clock()
            transcript.close(process, self.framework.reported(report))
        yield judged()
