"""`sycl-e2e run`: list, plan, run, record, summarise."""

import datetime
import threading
import time
from argparse import Namespace

from sycl_e2e.cli import outputs, running, selecting
from sycl_e2e.engine.pool import run_plan
from sycl_e2e.engine.preparation import prepare
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.selection import select
from sycl_e2e.model.cases import Verdict
from sycl_e2e.reports.progress import Progress, Verbosity
from sycl_e2e.reports.summary import print_slowest, print_summary
from sycl_e2e.results.record import CaseResult
from sycl_e2e.store.files import warn
from sycl_e2e.store.records import Recorder


def main(args: Namespace) -> int:
    outputs.clear(args)
    share, workers = selecting.share(args), running.workers(args)
    catalog, cases = select(selecting.selection(args))
    for entry in catalog.project.config.overdue(datetime.date.today()):
        warn(f"the quarantine of {entry.case} is overdue: {entry.tracker}")
    verbosity = Verbosity(args.quiet, args.succinct, args.verbose, args.show_all)
    with running.engine(catalog, cases, running.settings(args), workers) as engine:
        prepared = prepare(
            catalog, cases, engine.first, workers=workers, devices=args.device, share=share
        )
        record, failures = prepared.record, 0
        recorder = Recorder(record, args.record)
        if args.max_time:
            left = record.started + args.max_time - time.time()
            timer = threading.Timer(left, engine.stop, ["reached --max-time"])
            timer.daemon = True
            timer.start()
        try:
            with Progress(record, prepared.plan, verbosity) as progress:
                for result in run_plan(prepared, engine.first, engine.stop):
                    if not isinstance(result, CaseResult):
                        record.shards.append(result)
                        continue
                    recorder.add(result)
                    progress.show(result)
                    failures += result.verdict.failed
                    if failures == args.max_failures:
                        engine.stop("reached --max-failures")
        finally:
            prepared.close()
            try:
                recorder.finish()
            finally:
                outputs.write(args, record)
    if engine.stop.reason and Verdict.SKIPPED in record.counts():
        warn(f"{engine.stop.reason}; the remaining cases did not run")
    if args.time_tests:
        print_slowest(record)
    print_summary(record, excluded=len(catalog.cases) - len(prepared.ids()), quiet=args.quiet)
    if share[1] == 1 and set(record.counts()) == {Verdict.UNSUPPORTED}:
        raise UsageError(f"every selected case is UNSUPPORTED: {record.cases[0].output}")
    return outputs.exit_code(args, record)
