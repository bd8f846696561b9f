"""Runs a round's commands. Python's are forked from this process, which has done their imports."""

import atexit
import contextlib
import gc
import os
import resource
import signal
import sys
import tempfile
import threading
import traceback
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from faults.peers.programs import CTEST, SUPPORT
from faults.peers.suite import Suite

PLUGINS = {  # pytest's name for each plugin that a feature may ask for, and its module
    "pytest_cov": "pytest_cov",
    "dependency": "pytest_dependency",
    "randomly": "pytest_randomly",
    "rerunfailures": "pytest_rerunfailures",
    "timeout": "pytest_timeout",
}
_UNWANTED_PLUGINS = ["hypothesispytest", "pytest-split"]
_ENTRY_POINTS = {
    "sycl-e2e": ("sycl_e2e.cli.main", "main"),
    "pytest": ("pytest", "console_main"),
    "lit": ("lit.main", "main"),
}
_PATIENCE_SECONDS = 300
_FIRST_ENVIRONMENT = dict(os.environ)  # before an import of the product can change it


@dataclass
class Ended:
    code: int
    output: str


@dataclass(frozen=True)
class Act:
    """One line of a suite's log. `what` is `outside` for a failure outside the cases."""

    process: str
    what: str
    name: str


def read_log(root: Path) -> list[Act]:
    return [Act(*line.split("\t", 2)) for line in (root / ".state/log").read_text().splitlines()]


def warm_up() -> None:
    """Import once what thousands of forked commands would import."""
    for module, _ in _ENTRY_POINTS.values():
        import_module(module)
    ours = ["cli.run", "cli.merge", "lit", "store.config_file"]
    for module in [*(f"sycl_e2e.{name}" for name in ours), "execnet", "pdb", "unittest", "doctest"]:
        with contextlib.suppress(ImportError):  # Another release may have other modules.
            import_module(module)
    gc.freeze()


def environment(suite: Suite, root: Path) -> dict[str, str]:
    """Return the variables that both runners get."""
    hidden = ("PYTEST_", "LIT_", "GTEST_", "CTEST_", "COV", "ASAN_", "LSAN_", "GITHUB_")
    env = {name: value for name, value in _FIRST_ENVIRONMENT.items() if not name.startswith(hidden)}
    env["PATH"] = os.pathsep.join(
        [str(Path(sys.executable).parent), env["PATH"], str(CTEST.parent)]
    )
    env["PEERS_STATE"] = str(root / ".state")
    env["TMPDIR"] = str(root.parent)
    if suite.kind == "pytest":
        unused = [name for name in [*PLUGINS, *_UNWANTED_PLUGINS] if name not in suite.plugins]
        env["PYTEST_ADDOPTS"] = " ".join(f"-pno:{name}" for name in unused)
        env["PYTHONPATH"] = os.pathsep.join([str(SUPPORT), *env["PYTHONPATH"].split(os.pathsep)])
    for name, value in suite.env.items():
        env[name] = value.replace("@ROOT@", str(root))
    return env


def call(command: list[str], root: Path, env: dict[str, str]) -> Ended:
    """Run a command in `root`, and add it and its output to the round's transcript."""
    with tempfile.TemporaryFile() as capture:
        sys.stdout.flush()
        child = os.fork()
        if not child:
            _become(command, root, env, capture.fileno())
        signal.signal(signal.SIGALRM, lambda *_: os.killpg(child, signal.SIGKILL))
        signal.alarm(_PATIENCE_SECONDS)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        signal.alarm(0)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
        capture.seek(0)
        output = capture.read().decode(errors="replace")
    with (root.parent / "transcript.txt").open("a") as transcript:
        transcript.write(f"$ {' '.join(command)}\n{output[-20_000:]}[exit code {code}]\n\n")
    return Ended(code, output)


def _become(command: list[str], root: Path, env: dict[str, str], output: int) -> None:
    """Turn this forked process into the command. Never return."""
    code = 99
    try:
        os.setsid()
        os.chdir(root)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        if command[0] not in _ENTRY_POINTS:
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            os.execve(command[0], command, env)
        os.environ.clear()
        os.environ.update(env)
        code = _run_python(command)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(code)


def _run_python(command: list[str]) -> int:
    """Run a console script as a new interpreter would, up to its exit code."""
    module, function = _ENTRY_POINTS[command[0]]
    sys.argv = [str(Path(sys.executable).parent / command[0]), *command[1:]]
    sys.path.insert(0, str(SUPPORT))
    tempfile.tempdir = None
    atexit._clear()
    try:
        code = getattr(import_module(module), function)()
    except SystemExit as ending:
        code = ending.code
    except BaseException:
        traceback.print_exc()
        code = 1
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join(timeout=1)  # A pool's idle threads end only with the interpreter.
    atexit._run_exitfuncs()
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
    if isinstance(code, str):
        print(code, file=sys.stderr, flush=True)
        return 1
    return int(code or 0)
