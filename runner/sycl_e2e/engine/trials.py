"""Runs the trials of `shrink` in a worker, which it replaces whenever a trial kills it."""

import contextlib
import dataclasses
import functools
import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from sycl_e2e.engine import server
from sycl_e2e.engine.process import Child
from sycl_e2e.engine.stopping import Stop
from sycl_e2e.engine.worker import Worker
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cases import Case
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.settings import Settings
from sycl_e2e.reports.causes import grouped
from sycl_e2e.results.record import CaseResult
from sycl_e2e.shrinking.search import Result
from sycl_e2e.shrinking.trace import Trial

_LEAST_TIMEOUT, _SLOWDOWN = 10, 20  # a trial that takes so much longer than the failure has hung


class Trials:
    """The first failure that has the reason sought is the one that later ones must resemble."""

    def __init__(
        self, worker: Worker, case: Case, settings: Settings, reason: Reason, journal: Path
    ) -> None:
        self._worker, self._case, self._settings = worker, case, settings
        self._reason, self._journal = reason, journal
        (self._target,) = worker.start(case.test, settings)
        if why := worker.obstacles([case], self._target).get(case.id):
            raise UsageError(f"{case.id} is UNSUPPORTED on {self._target.id}: {why}")
        self.device = self._target.devices[0]
        self.count = 0
        self.first: Outcome | None = None
        self.last = Outcome(Verdict.PASS)

    def run(self, trial: Trial) -> Result:
        may_die = self._reason is not Reason.WRONG_RESULT
        self._journal.unlink(missing_ok=True)
        self.last = outcome = self._attempt(
            dataclasses.replace(trial, journal=self._journal, may_die=may_die)
        )
        self.count += 1
        sought = outcome.reason is self._reason and self._journal.exists()
        if sought and not self.first:
            self.first = outcome
            limit = self._settings.timeout_or(self._case.test.traits.timeout)
            limit = min(limit or float("inf"), _LEAST_TIMEOUT + _SLOWDOWN * outcome.seconds)
            self._settings = replace(self._settings, timeout=limit)
        sought = sought and self.first is not None and self._are_alike(self.first, outcome)
        failure = pickle.loads(self._journal.read_bytes()) if sought else None
        return Result(failure, outcome.verdict is Verdict.PASS, outcome.subcase)

    def _attempt(self, trial: Trial) -> Outcome:
        case, worker, device = self._case, self._worker, self._target.id
        settings = replace(self._settings, subcase=trial.subcase, trial=trial)
        worker.start(case.test, settings)
        if case.id not in worker.built:
            built = worker.build(case.test, [case], device, self._settings)
            if built.reason:  # the worker still has to say what it could not build
                worker.start(case.test, settings)
                unbuilt = dataclasses.replace(trial, unbuilt=True)
                worker.run(case, list, device, replace(settings, trial=unbuilt))
                return built
        return worker.run(case, list, device, settings)

    def _are_alike(self, *outcomes: Outcome) -> bool:
        name, test = self._case.id, self._case.test.name
        results = (CaseResult(name, test, o.verdict, 0.0, output=o.output) for o in outcomes)
        return len(grouped((name, result) for result in results)) == 1


@contextlib.contextmanager
def trials(catalog: Catalog, case: Case, settings: Settings, reason: Reason) -> Iterator[Trials]:
    stop = Stop()
    worker = Worker(functools.partial(Child, functools.partial(server.serve, catalog), stop))
    with (
        tempfile.TemporaryDirectory(prefix="sycl-e2e-") as folder,
        stop.on_signals(),
        contextlib.closing(worker),
    ):
        yield Trials(worker, case, settings, reason, Path(folder, "trace"))
