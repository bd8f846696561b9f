"""Runs a case under one compiler, driver or setting. Each such step has a process of its own."""

import pickle
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from sycl_e2e.listing.selection import Selection
from sycl_e2e.model.cases import Device
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.process.commands import run_tool
from sycl_e2e.process.own import users_environment
from sycl_e2e.results.record import CaseResult
from sycl_e2e.scheduling.repeats import Repeats
from sycl_e2e.text import headline

_CHILD = "sycl_e2e.bisecting.child"


@dataclass(frozen=True)
class Step:
    """One way to run the case."""

    name: str
    spec: RunSpec

    def with_variables(self, name: str, variables: dict[str, str]) -> "Step":
        """Return a step of another name, whose tests also get these environment variables."""
        return Step(name, replace(self.spec, variables={**self.spec.variables, **variables}))

    def with_toolchain(self, name: str, **changes: str) -> "Step":
        """Return a step of another name, with other values in some fields of the toolchain."""
        return Step(name, replace(self.spec, toolchain=replace(self.spec.toolchain, **changes)))


@dataclass(frozen=True)
class Request:
    """The task of a step's process: repeat the one selected case, or run a `sequence` once."""

    selection: Selection
    spec: RunSpec
    repeats: Repeats = field(default_factory=Repeats)
    sequence: tuple[str, ...] = ()  # ids; only the last case's result counts
    lists_devices: bool = False  # in place of running anything


@dataclass
class Observation:
    """The runs and failures that a step's process reports back."""

    runs: int = 0
    failures: list[CaseResult] = field(default_factory=list)
    obstacle: str = ""  # why the case could not run
    devices: tuple[Device, ...] = ()
    command: str = ""  # which repeats a sequence
    was_interrupted: bool = False


def visible_devices(spec: RunSpec) -> tuple[Device, ...]:
    """Return the devices that the spec's runtime can see, or none if there is no such runtime."""
    return observe(Request(Selection(), spec, lists_devices=True)).devices


def observe(request: Request) -> Observation:
    """Carry out a request in a new process. Raise InterruptedError if that was interrupted."""
    with tempfile.TemporaryDirectory(prefix="sycl-e2e-") as folder:
        reply = Path(folder, "reply")
        done = run_tool(
            [sys.executable, "-P", "-m", _CHILD, reply],
            environment=users_environment() | dict(request.spec.variables),
            given=pickle.dumps(request),
            errors_in_output=True,
        )
        if not reply.exists():
            return Observation(obstacle=headline(done.text) or done.ending.sentence("the step"))
        observation: Observation = pickle.loads(reply.read_bytes())
    if observation.was_interrupted:
        raise InterruptedError
    return observation
