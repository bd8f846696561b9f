"""Under xdist the coordinator runs in the controller, and each of its workers is on a node.

xdist's own scheduling is left alone. Nodes come to its items only once the run has ended.
"""

import contextlib
import functools
import pickle
import queue
import threading
import time
from collections.abc import Callable
from typing import Any

import pytest

from sycl_e2e.engine.remote import RemoteChild
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.process.forked import ChildLostError
from sycl_e2e.process.stopping import Stop, StoppedError, StopReason
from sycl_e2e.pytest_plugin.host import NodeServer
from sycl_e2e.pytest_plugin.items import Finished
from sycl_e2e.pytest_plugin.session import CoordinatedRun

_CONTROLLER = pytest.StashKey["Controller"]()
_POLL, _WAIT_FOR_A_NODE = 0.05, 120.0
_enlisting = threading.Lock()


def enlist(config: pytest.Config, channel: Any, announcement: bytes) -> None:
    """Make an xdist node available to the run, through its `channel`.

    Each node's call has a thread of its own. The first call also runs all the cases. Those are in
    the `announcement`, a pickle that is the same from every node.
    """
    with _enlisting:
        if first := _CONTROLLER not in config.stash:
            config.stash[_CONTROLLER] = Controller(config)
        config.stash[_CONTROLLER].add(channel)
    if first:
        config.stash[_CONTROLLER].run(*pickle.loads(announcement))


class Controller:
    """Gives each of the coordinator's threads a node, and another if that is lost."""

    def __init__(self, config: pytest.Config) -> None:
        self._config, self._xdist = config, config.pluginmanager.getplugin("dsession")
        self._channels: list[Any] = []
        self._free: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._lent: dict[threading.Thread, Any] = {}  # the channel that each thread has
        self._ended = threading.Event()

    def add(self, channel: Any) -> None:
        self._channels.append(channel)
        self._free.put(channel)
        if self._ended.is_set():
            channel.send(None)

    def run(self, project: Any, spec: Any, share: Any) -> None:
        xdist: Any = self._xdist
        try:
            while not (xdist.shuttingdown or (xdist.sched and xdist.sched.collection_is_completed)):
                time.sleep(_POLL)
            catalog, workers = Catalog(project, spec), xdist.sched.numnodes
            run = CoordinatedRun(self._config, catalog, workers, self._report, self._connect)
            self._stop = run.coordinator.stop
            self._config.pluginmanager.register(self)
            run.run(share)
        finally:
            with _enlisting:
                self._ended.set()
                for channel in self._channels:
                    with contextlib.suppress(OSError):
                        channel.send(None)

    def _connect(self, stop: Stop) -> RemoteChild:
        channel = self._node()
        return RemoteChild(
            functools.partial(_ask, channel, stop), functools.partial(_tell, channel)
        )

    def _report(self, finished: Finished) -> None:
        # After a stop this may not be heard. The record has it, and decides the exit code.
        while not self._stop.reason:
            with contextlib.suppress(ChildLostError):
                _ask(self._node(), self._stop, NodeServer.report, finished)
                return

    def _node(self) -> Any:
        """Return the channel to the calling thread's node. Wait for a free node if it has none."""
        thread = threading.current_thread()
        deadline = time.monotonic() + _WAIT_FOR_A_NODE
        while thread not in self._lent or self._lent[thread].isclosed():
            if self._stop.reason:
                raise StoppedError
            if time.monotonic() > deadline:
                raise UsageError("an xdist worker was lost, and not replaced")
            with _enlisting:
                for ended in [other for other in list(self._lent) if not other.is_alive()]:
                    self._free.put(self._lent.pop(ended))
            with contextlib.suppress(queue.Empty):
                self._lent[thread] = self._free.get(timeout=_POLL)
        return self._lent[thread]

    def pytest_handlecrashitem(self, crashitem: str, report: Any, sched: Any) -> None:
        """Have xdist requeue the item that it blames for a node's crash, and not fail that item.

        The node had not reached that item. The case that was really running is failed separately.
        """
        if not self._ended.is_set():
            with contextlib.suppress(NotImplementedError):
                sched.mark_test_pending(crashitem)
                report.outcome = "rerun"

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._stop(StopReason.INTERRUPTED)
        self._ended.wait()


def _tell(channel: Any, method: Callable[..., object], *arguments: object) -> None:
    with contextlib.suppress(OSError):
        channel.send(pickle.dumps((method, arguments)))


def _ask(channel: Any, stop: Stop, method: Callable[..., object], *arguments: object) -> Any:
    try:
        if not stop.reason:
            channel.send(pickle.dumps((method, arguments)))
        while not stop.reason:
            with contextlib.suppress(channel.TimeoutError):
                return pickle.loads(channel.receive(_POLL))
    except (EOFError, OSError):
        channel.close()
        raise ChildLostError("", "its xdist worker crashed while running it", False, None) from None
    raise StoppedError
