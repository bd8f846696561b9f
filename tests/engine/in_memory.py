"""Runs the engine with no processes: each worker's server is an object in this one."""

import pickle
from collections import Counter, defaultdict

import pytest

import toy_kind
from sycl_e2e import suites
from sycl_e2e.engine.coordinator import Coordinator
from sycl_e2e.engine.server import Server
from sycl_e2e.listing.selection import Selection, select
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.process.forked import ChildLostError
from sycl_e2e.process.own import Usage
from sycl_e2e.process.stopping import StoppedError


class InMemoryConnection:
    """A `Connection`. Requests and replies are copied, as they are between processes."""

    def __init__(self, catalog, stop):
        self._server, self._stop = Server(catalog), stop

    def call(self, request, timeout):
        if self._stop.reason:
            raise StoppedError
        method, arguments = pickle.loads(pickle.dumps(request))
        try:
            return pickle.loads(pickle.dumps(method(self._server, *arguments))), ""
        except toy_kind.WorkerDeath as death:
            (hung,) = death.args
            how = f"timed out after {timeout:g} s" if hung else "the worker crashed"
            raise ChildLostError("", how, hung, None) from None

    def interrupt(self):
        pass  # the worker itself refuses further requests

    def close(self):
        self._server = None
        return Usage()


class Engine:
    """Writes toy tests, runs them, and knows which session ran which case."""

    def __init__(self, folder):
        self._folder, self.events = folder, []

    def write(self, traits, cases, name="t"):
        (self._folder / f"{name}.toy").write_text("\n".join([traits, *cases.split(", ")]))

    def configure(self, text):
        (self._folder / "shard_config.yaml").write_text(text)

    def excuse(self, *names, more=""):
        entries = "".join(f"- {{case: '*::{name}', reason: r, {more}}}\n" for name in names)
        self.configure(f"known_failures:\n{entries}")

    def coordinator(self, **spec):
        catalog, cases = select(Selection(["."]), RunSpec(**spec))
        coordinator = Coordinator(
            catalog, self.events.append, connect=lambda stop: InMemoryConnection(catalog, stop)
        )
        return coordinator, catalog.project.share(cases, (1, 1))

    def run(self, **spec):
        coordinator, share = self.coordinator(**spec)
        self.record = coordinator.run(share)
        return self.record

    def verdicts(self, **spec):
        results = sorted(self.run(**spec).cases, key=lambda case: case.id)
        return " ".join(case.verdict for case in results)

    @property
    def sessions(self):
        """The names of the cases that each session ran, in order."""
        by_session = defaultdict(list)
        for number, name in toy_kind.RUNS:
            by_session[number].append(name)
        return [" ".join(names) for names in by_session.values()]

    @property
    def runs(self):
        return Counter(name for _, name in toy_kind.RUNS)


@pytest.fixture
def engine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy_kind.RUNS.clear()
    toy_kind.BUILDS.clear()
    suites.register(toy := toy_kind.ToyKind())
    yield Engine(tmp_path)
    suites.KINDS.remove(toy)
