"""`sycl-e2e rebalance` for a suite that cannot be listed, as its programs are not all built."""

import os
from collections.abc import Sequence
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.listing import config as config_file
from sycl_e2e.model.config import CONFIG_FILE
from sycl_e2e.reports.console import say
from sycl_e2e.results.record import Record
from sycl_e2e.scheduling import builds
from sycl_e2e.scheduling.costs import learn, overlay
from sycl_e2e.scheduling.stored_costs import without_noise
from sycl_e2e.store import build_file, cost_file, files


def lacks_a_suite(record: Record) -> bool:
    """Return whether the config of a run's suite names a folder that is not here."""
    config_path = Path(record.suite, CONFIG_FILE)
    if not config_path.is_file():
        return False
    suites = config_file.load(config_path).suites
    return not all((config_path.parent / suite).exists() for suite in suites)


def rebalance(newest_first: Sequence[Record]) -> None:
    """Store what the records have measured. With no listing, no older cost can be dropped."""
    folder = Path(newest_first[0].suite)
    if not folder.is_dir():
        raise UsageError(
            f"the records' suite, {folder}, is not here; to keep costs with your sources, run it "
            f"with a {CONFIG_FILE} there that names it in `suites`"
        )
    written = []
    with files.locked(folder):
        old_costs = cost_file.load(folder / cost_file.NAME)
        costs = without_noise(old_costs, overlay(old_costs, learn(newest_first)))
        if costs != old_costs:
            written.append(folder / cost_file.NAME)
            cost_file.save(written[-1], costs)
        old_builds = build_file.load(folder / build_file.NAME)
        new_builds = builds.learn(old_builds, newest_first)
        if new_builds != old_builds:
            written.append(folder / build_file.NAME)
            build_file.save(written[-1], new_builds)
    say_what_was_written(written)


def say_what_was_written(written: Sequence[Path]) -> None:
    if written:
        say(f"Wrote {' and '.join(map(os.path.relpath, written))}.")
    else:
        say("Nothing changed beyond noise; no file was written.")
