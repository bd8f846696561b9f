"""Starts pytest processes. A worker may start its own before the tests are listed."""

from collections.abc import Mapping
from typing import IO

from sycl_e2e.model.spec import Conditions
from sycl_e2e.process.own import users_environment
from sycl_e2e.process.peers import Peer
from sycl_e2e.suites.pytest.messages import Invocation, Serve

_early: list[tuple[Invocation, Peer]] = []  # this worker's pytest, until a session takes it


def start_pytest(
    invocation: Invocation, variables: Mapping[str, str], log: IO[bytes] | None = None
) -> Peer:
    """Start pytest with our plugins in it, and with some more environment variables."""
    # Parameters that come from a set must have one order in every process.
    environment = {"PYTHONHASHSEED": "0", **users_environment(), **invocation.variables}
    environment |= variables
    peer = Peer(str(__package__), environment, log)
    peer.send(invocation)
    return peer


def task_of_worker(conditions: Conditions, *, under_pytest: bool) -> Serve:
    workers = max(conditions.spec.workers, conditions.worker + 1)
    is_partition = conditions.partitions > 1
    return Serve(conditions.worker, workers, conditions.run_id, is_partition, under_pytest)


def start_early(invocation: Invocation, conditions: Conditions) -> None:
    """Start the pytest that this worker's first session is expected to need."""
    invocation = invocation._replace(task=task_of_worker(conditions, under_pytest=False))
    _early.append((invocation, start_pytest(invocation, {})))


def pytest_for_a_session(invocation: Invocation, variables: Mapping[str, str]) -> Peer:
    """Return the early pytest if that was started in exactly this way, or else start a new one."""
    if _early:
        early_invocation, peer = _early.pop()
        if early_invocation == invocation and not variables:
            return peer
        peer.close(0)
    return start_pytest(invocation, variables)
