"""Watches the fixtures that outlive a case. This runs inside pytest."""

import contextlib
import functools
from collections.abc import Callable, Generator, Iterator
from multiprocessing.connection import Connection
from time import perf_counter  # a test may replace the one in the module
from typing import Any

import pytest

from sycl_e2e.model.session import SetUpTimed
from sycl_e2e.suites.pytest.messages import Sharing

_OUTLIVE_A_BATCH = ("session", "package")


class SharedFixtures:
    """A plugin that times their set-up and teardown, and counts the teardowns that fail."""

    def __init__(self, connection: Connection, session: pytest.Session) -> None:
        self._connection = connection
        self._steps: list[bool] = []  # for each step in progress, whether it outlives a batch
        self._since = 0.0
        self._times = SetUpTimed()
        self.seconds = 0.0  # in all
        self.failed_teardowns = 0
        self._add_plain_finalizer = session._setupstate.addfinalizer
        vars(session._setupstate)["addfinalizer"] = self._add_finalizer

    def take_times(self) -> SetUpTimed:
        """Return the time that shared fixtures took to set up and tear down since the last call."""
        times = self._times
        self._times = SetUpTimed()
        return times

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, Any]:
        if fixturedef.scope == "function":
            return (yield)
        outlives_batch = fixturedef.scope in _OUTLIVE_A_BATCH
        # When its parameter changes, a fixture is finished in the set-up of the next case.
        if "finish" not in vars(fixturedef):
            fixturedef.finish = functools.partial(
                self._tear_down, outlives_batch, fixturedef.finish
            )
        with self._step(outlives_batch):
            return (yield)

    def _add_finalizer(self, finalizer: Callable[[], object], node: Any) -> None:
        if not isinstance(node, pytest.Item):
            outlives_batch = isinstance(node, pytest.Session | pytest.Directory)
            finalizer = functools.partial(self._tear_down, outlives_batch, finalizer)
        self._add_plain_finalizer(finalizer, node)

    def _tear_down(
        self, outlives_batch: bool, finalizer: Callable[..., object], *args: Any, **kwargs: Any
    ) -> None:
        __tracebackhide__ = True
        with self._step(outlives_batch):
            try:
                finalizer(*args, **kwargs)
            except BaseException:
                self.failed_teardowns += 1
                raise

    @contextlib.contextmanager
    def _step(self, outlives_batch: bool) -> Iterator[None]:
        """Time a shared fixture's set-up or teardown, which the `with` block runs.

        Tell the parent process to allow more time than for a case. If `outlives_batch`, the time
        counts for the session, and otherwise for the batch.
        """
        self._account()
        if not self._steps:
            self._tell(busy=True)
        self._steps.append(outlives_batch)
        try:
            yield
        finally:
            self._account()
            self._steps.pop()
            if not self._steps:
                self._tell(busy=False)

    def _tell(self, *, busy: bool) -> None:
        if not self._connection.closed:
            self._connection.send(Sharing(busy))

    def _account(self) -> None:
        """Add the time since the last call to the innermost running fixture set-up or teardown."""
        now = perf_counter()
        seconds = now - self._since
        self._since = now
        if not self._steps:
            return
        self.seconds += seconds
        if self._steps[-1]:
            self._times.session_seconds += seconds
        else:
            self._times.batch_seconds += seconds
