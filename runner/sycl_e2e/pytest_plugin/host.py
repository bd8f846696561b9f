"""An xdist worker's side of a run: it keeps child processes for the controller, and reports."""

import functools
import os
import pickle
import queue
from pathlib import Path
from typing import Any

from sycl_e2e.engine import server
from sycl_e2e.engine.process import Child, ChildLostError, Usage
from sycl_e2e.engine.stopping import Stop, StoppedError, StopReason
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import Project
from sycl_e2e.pytest_plugin.items import Finished, Reporter
from sycl_e2e.scheduling.partitions import Share


def announce(channel: Any, catalog: Catalog, share: Share) -> None:
    """The controller collects nothing. It may have the suite elsewhere, so paths are relative."""
    project = catalog.project
    folder, *paths = (Path(os.path.relpath(path)) for path in (project.folder, *project.paths))
    channel.send(
        pickle.dumps((Project(folder, project.config, paths), catalog.options.params, share))
    )


class Host:
    """Does what the controller sends, which is one of these methods and its arguments."""

    def __init__(self, catalog: Catalog, reporter: Reporter) -> None:
        self._serve, self._reporter = functools.partial(server.serve, catalog), reporter
        self._children: dict[int, Child] = {}
        self._stop = Stop()

    def serve(self, channel: Any) -> None:
        """Returns when the controller sends None, or is gone."""
        inbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

        def receive(message: bytes | None) -> None:
            inbox.put(message)
            if message is None:
                self._stop(StopReason.INTERRUPTED)

        channel.setcallback(receive, endmarker=None)
        try:
            for method, arguments in map(pickle.loads, iter(inbox.get, None)):
                channel.send(pickle.dumps(method(self, *arguments)))
        except StoppedError:
            pass
        finally:
            for child in self._children.values():
                child.close()

    def call(self, child: int, request: object, timeout: float | None) -> Any:
        if child not in self._children:
            self._children[child] = Child(self._serve, self._stop)
        try:
            return self._children[child].call(request, timeout)
        except ChildLostError as error:
            return error

    def close(self, child: int) -> Usage:
        return self._children.pop(child).close() if child in self._children else Usage()

    def report(self, finished: Finished) -> None:
        self._reporter.report(finished)
