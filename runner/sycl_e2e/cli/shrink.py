"""`sycl-e2e shrink`: from evidence to a small program that a vendor can run."""

import shlex
from argparse import Namespace
from pathlib import Path

from sycl_e2e.cli.replay import saved_case
from sycl_e2e.engine.trials import trials
from sycl_e2e.engine.verdicts import describe
from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Device
from sycl_e2e.model.outcomes import Reason
from sycl_e2e.reports.console import say
from sycl_e2e.shrinking.search import Search
from sycl_e2e.shrinking.standalone import Failure, hand_over
from sycl_e2e.shrinking.trace import Trace
from sycl_e2e.store import files
from sycl_e2e.store.evidence import Evidence
from sycl_e2e.text import counted, printable


def main(args: Namespace) -> int:
    output: Path = args.output
    if args.devices[1:]:
        raise UsageError("shrink works on one device; give --device once")
    if output.suffix not in (".cpp", ".cc", ".cxx"):
        raise UsageError(f"-o {output}: the program is C++, so end its name in .cpp")
    saved, catalog, case, settings = saved_case(args)
    files.reserve([output], sparing=[output])
    say(f"Shrinking {case.id}, subcase {saved.subcase or '(none)'}, seed {saved.seed}.")
    with trials(catalog, case, settings, saved.reason) as runs:
        _compare_drivers(saved, runs.device)
        search = Search(runs.run, saved.subcase, args.max_time)
        first = search.confirm()
        if not (first and runs.first):
            last = f"\n{describe(runs.last)}" * bool(runs.last.reason)
            say(f"The {saved.reason} did not come again in {counted(runs.count, 'run')}.{last}")
            say("Nothing was written. If it is rare, give a longer --max-time.")
            return 1
        _refuse_if_need_be(first, output)
        if first.path.resolve() == output.resolve():
            raise UsageError(f"-o {output} is the test's own source; name another file")
        rate = f"in about 1 run of {search.runs_per_failure:.0f}"
        say(f"It fails {'every time' if search.runs_per_failure < 1.5 else rate}: {_size(first)}.")
        whole = search.through_the_test()
        small = search.with_fewer_groups(whole.without_idle_launches())
    more = " A longer --max-time may do better." * search.cut_short
    say(f"After {counted(runs.count, 'trial')}: {_size(small)}.{more}")
    hung = settings.timeout_or(case.test.traits.timeout) if saved.reason is Reason.TIMEOUT else 0
    failure = Failure(
        f"{case.id}, seed {saved.seed}",
        runs.first,
        runs.device,
        settings.compiler,
        shlex.split(settings.compiler_flags),
        None if search.is_steady else search.runs_per_failure,
        hung,
    )
    text, shown, verdict = hand_over(failure, small, whole, output.name)
    files.write(output, text.encode())
    say(f"Wrote {output}, {counted(len(text.splitlines()), 'line')}. {printable(verdict)}")
    return 0 if shown else 1


def _compare_drivers(saved: Evidence, device: Device) -> None:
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


def _size(trace: Trace) -> str:
    parts = [counted(len(trace.kernels), "kernel")]
    if trace.launches:
        launches, groups = len(trace.launches), sum(launch.groups for launch in trace.launches)
        parts = [f"{launches:,} launch{'es' * (launches > 1)}", counted(groups, "group")]
        parts.append(counted(trace.elements, "element"))
    if trace.generated:
        parts.append(counted(len(trace.generated.splitlines()), "generated line"))
    return ", ".join(parts)
