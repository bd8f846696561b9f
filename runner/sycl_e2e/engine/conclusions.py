"""Lets each suite judge the run as a whole, as a coverage threshold does."""

from collections import defaultdict

from sycl_e2e.engine.journal import RunJournal
from sycl_e2e.engine.server import Server
from sycl_e2e.engine.sites import OpenSite
from sycl_e2e.errors import HostLostError
from sycl_e2e.process.forked import ChildLostError
from sycl_e2e.process.stopping import StoppedError
from sycl_e2e.results.record import Record
from sycl_e2e.text import printable


def conclude(site: OpenSite, record: Record, journal: RunJournal) -> None:
    """Ask the suites whose sessions have left data for that, in a worker of the site.

    Add their problems and their reports to the record.
    """
    by_runtime = defaultdict(list)
    for log in journal.sessions:
        if log.ended and log.ended.native:
            by_runtime[log.test.runtime].append(log)
    for logs in by_runtime.values():
        endings = [log.ended for log in logs if log.ended]
        try:
            conclusion, _ = site.first_worker.ask(
                None, Server.conclude, logs[0].test.name, endings, site.conditions
            )
        except StoppedError:
            return
        except (ChildLostError, HostLostError) as error:
            journal.add_problem(f"the verdict on the whole run was lost: {error}")
            continue
        finally:
            site.first_worker.close()
        for problem in conclusion.problems:
            journal.add_problem(problem)
        if conclusion.report:
            record.reports.append(printable(conclusion.report))
