"""`sycl-e2e bisect`: name the version, the pass or the earlier case that causes a failure."""

import os
import sys
from argparse import Namespace

from msgspec.structs import replace

from sycl_e2e.bisecting import order, passes, questions, versions
from sycl_e2e.bisecting.bisector import Bisector, Limits, describe, why_no_failure
from sycl_e2e.bisecting.odds import MOST_DOUBT, Stated, runs_needed
from sycl_e2e.bisecting.steps import Step, visible_devices
from sycl_e2e.bisecting.versions import Answer
from sycl_e2e.cli import specs
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.selection import select
from sycl_e2e.listing.specs import paths_in_spec
from sycl_e2e.model.outcomes import Reason, Verdict
from sycl_e2e.programs.environment import ALSO_RUN_DISABLED
from sycl_e2e.reports.console import say
from sycl_e2e.scheduling.repeats import Repeats
from sycl_e2e.store import records
from sycl_e2e.text import counted, one_line

# What `git bisect run` makes of an exit code.
_GIT_GOOD, _GIT_BAD, _GIT_SKIP, _GIT_ABORT = 0, 1, 125, 130
_GIT_STEPS = 16  # which are enough for 65,000 commits


def main(args: Namespace) -> int:
    if args.devices[1:] or args.pool:
        problem = "bisect works on one device; give --device once, and no --pool"
        if not args.git:
            raise UsageError(problem)
        say(problem, sys.stderr)
        return _GIT_ABORT
    if args.git:
        return _for_git(args)
    bisector, base, catalog = _prepare(args)
    try:
        answer = _answer(args, bisector, base, catalog)
    except (KeyboardInterrupt, InterruptedError):
        answer = Answer(["Interrupted, with no answer yet."], is_found=False)
    for line in answer.lines:
        say(one_line(line))
    return 0 if answer.is_found else 1


def _prepare(args: Namespace) -> tuple[Bisector, Step, Catalog]:
    os.environ.update(ALSO_RUN_DISABLED)
    spec = replace(specs.spec(args), evidence=False, runs_disabled=True)
    selection = specs.selection(args)
    catalog, cases = select(selection, spec)
    if len(cases) != 1:
        raise UsageError(
            f"bisect takes one case, and this selects {counted(len(cases), 'case')}; "
            "`sycl-e2e list` prints the ids"
        )
    limits = Limits(args.count, args.duration, args.rate, args.expect)
    return Bisector(selection, cases[0], limits, _progress), Step("as it is", spec), catalog


def _progress(line: str) -> None:
    say(one_line(line), sys.stderr)


def _answer(args: Namespace, bisector: Bisector, base: Step, catalog: Catalog) -> Answer:
    if steps := _listed_steps(args, base):
        return versions.first_bad(bisector, steps)
    if args.order:
        return order.polluters(bisector, base, _company(args, bisector, catalog))
    failure = bisector.measure(base)
    if not failure:
        why = why_no_failure(bisector, base)
        if args.passes or not bisector.seen[base.name].runs:
            raise UsageError(f"{bisector.case.id} does not fail: {why}")
        _progress(f"alone, {why}")
        answer = order.polluters(bisector, base, _company(args, bisector, catalog))
        return answer._replace(lines=[f"Alone, {why}.", *answer.lines])
    if args.passes:
        return passes.bad_pass(bisector, base, failure)
    diagnosis = questions.ask(bisector, base, failure, visible_devices(base.spec))
    return Answer([*diagnosis.answers, diagnosis.conclusion])


def _listed_steps(args: Namespace, base: Step) -> list[Step]:
    """Return the steps of --compilers, --drivers or --env, or none if no such flag is given."""
    if args.compilers:
        steps = versions.of_compilers(base, args.compilers)
    elif args.drivers:
        steps = versions.of_drivers(base, args.drivers)
    elif args.env:
        name, *values = args.env
        if not name or "=" in name:
            raise UsageError("--env takes a name and then its values, as in --env LEVEL 1 2 3")
        steps = versions.of_variable(base, name, values)
    else:
        return []
    if len(steps) < 2:
        raise UsageError("give at least two steps, from a good one to a bad one")
    return steps


def _company(args: Namespace, bisector: Bisector, catalog: Catalog) -> order.Company:
    """Return the cases before ours: from --record, from the history, or else as they are listed."""
    case, spec = bisector.case, catalog.spec
    runs = [records.load(args.failed_run)] if args.failed_run else records.history()
    if company := order.in_records(case, spec, runs):
        return company
    if args.failed_run:
        raise UsageError(f"{case.id} did not fail in {args.failed_run}")
    paths = [] if paths_in_spec(spec) else [str(catalog.project.root)]
    return order.in_listing(case, spec, paths)


def _for_git(args: Namespace) -> int:
    """Judge the present commit, and return the exit code for `git bisect run`."""
    try:
        bisector, base, _ = _prepare(args)
        runs = runs_needed(Stated(args.rate or 1), MOST_DOUBT / _GIT_STEPS)
        seen = bisector.observe(base, Repeats(runs, most_failures=1))
    except UsageError as error:
        say(one_line(f"skip: {error}"))
        return _GIT_SKIP
    except (KeyboardInterrupt, InterruptedError):
        return _GIT_ABORT
    for failure in seen.failures:
        if args.expect:
            is_sought = args.expect in failure.output
        else:
            is_sought = failure.reason is not Reason.BUILD_ERROR
            is_sought &= failure.verdict is not Verdict.UNRESOLVED
        say(one_line(f"{'bad' if is_sought else 'skip'}: {describe(failure)}"))
        return _GIT_BAD if is_sought else _GIT_SKIP
    if seen.runs < runs:
        say(one_line(f"skip: {seen.obstacle or 'some runs did not end'}"))
        return _GIT_SKIP
    say(f"good in {counted(seen.runs, 'run')}")
    return _GIT_GOOD
