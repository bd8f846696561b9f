"""`sycl-e2e shrink`: from evidence to a small program that a vendor can run."""

from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path

from sycl_e2e.bisecting import questions
from sycl_e2e.bisecting.bisector import Bisector, Limits
from sycl_e2e.bisecting.steps import Step, visible_devices
from sycl_e2e.cli.replay import saved_case
from sycl_e2e.engine.coordinator import Coordinator
from sycl_e2e.engine.trials import Trials, TrialsJob
from sycl_e2e.engine.verdicts import describe
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.selection import Selection
from sycl_e2e.model.cases import Case, Device
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Reason
from sycl_e2e.model.spec import Conditions, RunSpec
from sycl_e2e.reports.console import say
from sycl_e2e.shrinking.search import Search
from sycl_e2e.shrinking.standalone import BugReport, write_reproducer
from sycl_e2e.shrinking.trace import Trace
from sycl_e2e.store import files
from sycl_e2e.store.evidence import Evidence
from sycl_e2e.store.output_files import FileKind, refuse_to_lose
from sycl_e2e.text import counted, one_line, printable

_DIAGNOSIS_LIMITS = Limits(runs=200, seconds=5, rate=None, text=None)


def main(args: Namespace) -> int:
    output: Path = args.output
    if args.devices[1:]:
        raise UsageError("shrink works on one device; give --device once")
    if output.suffix not in (".cpp", ".cc", ".cxx"):
        raise UsageError(f"-o {output}: the program is C++, so end its name in .cpp")
    saved, catalog, case = saved_case(args)
    refuse_to_lose([(output, FileKind.CPP)], [args.evidence, Path(case.test.path)])
    files.check_writable(output)
    say(f"Shrinking {case.id}, subcase {saved.subcase or '(none)'}, seed {saved.seed}.")
    shrinker = _Shrinker(saved, case, catalog.spec, output, args.max_time)
    coordinator = Coordinator(catalog)
    coordinator.run_job([case], lambda workload: TrialsJob(workload, saved.reason, shrinker.search))
    if coordinator.stop.reason or not shrinker.found:
        return 1
    report, small, whole = shrinker.found
    report = replace(report, diagnosis=_diagnosis(saved, case, catalog.spec))
    text, shown, verdict = write_reproducer(report, small, whole, output.name)
    files.write(output, text.encode())
    say(f"Wrote {output}, {counted(len(text.splitlines()), 'line')}. {printable(verdict)}")
    return 0 if shown else 1


@dataclass
class _Shrinker:
    """Searches for the smallest form of one saved failure, and tells the user how that goes."""

    saved: Evidence
    case: Case
    spec: RunSpec
    output: Path
    seconds: float
    found: tuple[BugReport, Trace, Trace] | None = None  # with its smallest and its whole trace

    def search(self, trials: Trials) -> None:
        """Run smaller and smaller versions of the failing case, until none fails or time is up.

        Set `self.found` to the result. Leave it unset if the failure does not come again.
        """
        _compare_drivers(self.saved, trials.device)
        search = Search(trials.run, self.saved.subcase, self.seconds)
        first = search.confirm()
        if not (first and trials.first):
            say(f"The {self.saved.reason} did not come again in {counted(trials.count, 'run')}.")
            if trials.last.reason:
                say(describe(trials.last))
            say("Nothing was written. If it is rare, give a longer --max-time.")
            return
        _refuse_if_need_be(first, self.output)
        how_often = "every time"
        if search.runs_per_failure >= 1.5:
            how_often = f"in about 1 run of {search.runs_per_failure:.0f}"
        say(f"It fails {how_often}: {_size(first)}.")
        whole = search.shrink_inputs()
        small = search.with_fewer_groups(whole.without_idle_launches())
        advice = " A longer --max-time may do better." if search.cut_short else ""
        say(f"After {counted(trials.count, 'trial')}: {_size(small)}.{advice}")
        failure = BugReport(
            f"{self.case.id}, seed {self.saved.seed}",
            trials.first,
            trials.device,
            self.spec.toolchain.compiler,
            list(self.spec.toolchain.sycl_flags),
            None if search.is_steady else search.runs_per_failure,
            self._seconds_to_call_a_hang(),
        )
        self.found = failure, small, whole

    def _seconds_to_call_a_hang(self) -> float:
        if self.saved.reason is not Reason.TIMEOUT:
            return 0
        return Conditions(spec=self.spec).timeout_or(self.case.test.traits.timeout)


def _diagnosis(saved: Evidence, case: Case, spec: RunSpec) -> list[str]:
    """Return the answers to the cheap questions of `bisect`, or none if the failure is too rare."""
    selection = Selection([CaseId.of("", saved.path, saved.selector)])
    bisector = Bisector(selection, case, _DIAGNOSIS_LIMITS, lambda line: None)
    base = Step("as it is", spec)
    if not (failure := bisector.measure(base)):
        return []
    diagnosis = questions.ask(bisector, base, failure, visible_devices(spec))
    for line in (*diagnosis.answers[1:], diagnosis.conclusion):
        say(one_line(line))
    return diagnosis.answers[1:]


def _compare_drivers(saved: Evidence, device: Device) -> None:
    """Warn if the failure was saved with another driver or compiler than the present one."""
    if not (then := saved.found_on):
        files.warn(
            "evidence of version 1 has no source, options, launches or driver, "
            "so they are taken from the test and the device as they are now"
        )
    elif (then.driver, then.compiler) != (device.driver, device.compiler):
        files.warn(
            f"it failed with driver {then.driver} and {then.compiler}, "
            f"but now runs with driver {device.driver} and {device.compiler}"
        )


def _refuse_if_need_be(trace: Trace, output: Path) -> None:
    if trace.refusal:
        raise UsageError(
            f"this failure cannot be written as {output}: {trace.refusal}. "
            "`sycl-e2e replay` still runs it."
        )
    if trace.path.resolve() == output.resolve():
        raise UsageError(f"-o {output} is the test's own source; name another file")


def _size(trace: Trace) -> str:
    """Describe how large a failure is, in launches, work-groups and elements."""
    parts = [counted(len(trace.kernels), "kernel")]
    if trace.launches:
        launches = "1 launch" if len(trace.launches) == 1 else f"{len(trace.launches):,} launches"
        groups = sum(launch.groups for launch in trace.launches)
        parts = [launches, counted(groups, "group"), counted(trace.elements, "element")]
    if trace.generated:
        parts.append(counted(len(trace.generated.splitlines()), "generated line"))
    return ", ".join(parts)
