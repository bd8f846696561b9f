"""An xdist worker's side of a run: it keeps child processes for the controller, and reports."""

import os
import pickle
import queue
from pathlib import Path
from typing import Any

from sycl_e2e.engine.remote import Children
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import Project
from sycl_e2e.process.stopping import StoppedError, StopReason
from sycl_e2e.pytest_plugin.items import Finished, Reporter
from sycl_e2e.scheduling.partitions import Share


def announce(channel: Any, catalog: Catalog, share: Share) -> None:
    """Send the project, the spec and this partition's cases from an xdist node to the controller.

    The controller collects nothing itself. It may have the suite elsewhere, so paths are relative.
    """
    project = catalog.project
    folder, *paths = (Path(os.path.relpath(path)) for path in (project.folder, *project.paths))
    channel.send(pickle.dumps((Project(folder, project.config, paths), catalog.spec, share)))


class NodeServer(Children):
    """Does what the controller sends, which is one of these methods and its arguments."""

    def __init__(self, catalog: Catalog, reporter: Reporter) -> None:
        super().__init__(catalog)
        self._reporter = reporter

    def serve(self, channel: Any) -> None:
        """Answer the requests that xdist's controller sends to this node over the channel.

        Return when the controller sends None, or is gone.
        """
        inbox: queue.SimpleQueue[tuple[Any, Any] | None] = queue.SimpleQueue()

        def receive(message: bytes | None) -> None:
            if message is None:
                inbox.put(None)
                self.stop(StopReason.INTERRUPTED)
                return
            method, arguments = pickle.loads(message)
            if method is Children.interrupt:  # it cannot wait for its turn, and has no answer
                self.interrupt(*arguments)
            else:
                inbox.put((method, arguments))

        channel.setcallback(receive, endmarker=None)
        try:
            for method, arguments in iter(inbox.get, None):
                channel.send(pickle.dumps(method(self, *arguments)))
        except StoppedError:
            pass
        finally:
            self.close_all()

    def report(self, finished: Finished) -> None:
        self._reporter.report(finished)
