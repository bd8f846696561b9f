"""What the cases, fixtures and hooks of a generated pytest suite do."""

import atexit
import os
import signal
import sys
import time
from pathlib import Path

import pytest

STATE = Path(os.environ["PEERS_STATE"])
shared: set[str] = set()


class OutsideTheCases(Exception):
    """The comparison looks for this name in a failure's text."""


def append(file_name: str, line: str) -> None:
    with (STATE / file_name).open("a") as file:
        file.write(line + "\n")


def lines_of(file_name: str) -> list[str]:
    return (STATE / file_name).read_text().splitlines()


def act(what: str = "pass") -> None:
    """Log that the current case has run, and then do `what`."""
    name = os.environ["PYTEST_CURRENT_TEST"].rpartition(" (")[0]
    append("log", f"{os.getpid()}\t{what}\t{name}")
    if what == "flaky" and not {"all", name} & set(lines_of("spent")):
        append("spent", name)
        what = "fail"
    if what == "fail_at_exit":
        outside()
        atexit.register(os._exit, 1)
    if what == "set":
        shared.add("state")
    assert what != "needs_set" or shared
    assert what != "needs_clean" or not shared
    perform(what)


def outside(what: str = "pass") -> None:
    """Log that something fails outside the cases, and then do `what`."""
    append("log", f"{os.getpid()}\toutside\t{what}")
    if what == "throw":
        raise OutsideTheCases
    perform(what)


def perform(what: str) -> None:
    """Fail, skip, hang or end the process, as `what` says. Do nothing for any other word."""
    signals = {"abort": signal.SIGABRT, "segv": signal.SIGSEGV, "kill": signal.SIGKILL}
    assert what != "fail", "planted"
    if what == "throw":
        raise RuntimeError("planted")
    if what == "skip":
        pytest.skip("planted")
    if what == "xfail":
        pytest.xfail("planted")
    if what == "interrupt":
        raise KeyboardInterrupt
    if what in signals:
        signal.raise_signal(signals[what])
    if what in ("exit0", "exit1"):
        sys.exit(int(what[-1]))
    if what in ("quit0", "quit1", "quit3"):
        os._exit(int(what[-1]))
    if what in ("stop0", "stop1"):
        pytest.exit("planted", returncode=int(what[-1]))
    if what == "hang":
        # pytest has no timeout of its own. Act as the CI job that would kill it.
        if "PEERS_OBSERVED" in os.environ:
            signal.raise_signal(signal.SIGKILL)
        time.sleep(100)
