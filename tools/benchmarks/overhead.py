"""Measures the runner's own time on empty cases, and the effect of a slow worker."""

import importlib.util
import shutil
from pathlib import Path

from benchmarks.measure import ROOT, Options, ratios, show, timed
from benchmarks.speed import watched
from sycl_e2e.process import machine
from sycl_e2e.store import records

_PYTEST = """
import pytest

@pytest.mark.parametrize("n", range(10_000))
def test_it(n):
    pass
"""
_GOOGLETEST = """
#include <gtest/gtest.h>
struct Empty : testing::TestWithParam<int> {};
TEST_P(Empty, passes) {}
INSTANTIATE_TEST_SUITE_P(All, Empty, testing::Range(0, 100000));
"""
_SLOW_CASE_SECONDS = 2
_SLOW_WORKER = f"""
import contextlib, os, time
import numpy as np
from sycl_e2e import test

@test("set.cl", "set", axes={{"n": range(48)}})
def tiny(ctx, n):
    with contextlib.suppress(FileExistsError):  # the first worker to get here is the slow one
        os.symlink(str(os.getpid()), "slow")
    if os.environ.get("IS_ONE_SLOW") and os.readlink("slow") == str(os.getpid()):
        time.sleep({_SLOW_CASE_SECONDS})
    x = ctx.output(1, np.int32)
    ctx.launch(x, global_size=1, local_size=1)
    ctx.check(x, np.ones(1, np.int32))
"""


def empty_pytest(options: Options) -> None:
    """10,000 pytest cases that do nothing, on one worker, beside plain pytest."""
    Path("test_empty.py").write_text(_PYTEST)
    theirs, ours = [], []
    for _ in range(options.repeats):
        theirs.append(timed("pytest", "-q", "-pno:sycl_e2e", "test_empty.py").cpu)
        ours.append(timed("sycl-e2e", "run", "-q", "-j1", "test_empty.py").cpu)
    show("pytest's CPU time", theirs, "s")
    show("ours / pytest's", ratios(ours, theirs), at_most=1.3)


def _build_empty_googletest() -> None:
    cpp = (ROOT / ".toolchains/cpp").resolve()
    Path("empty.cpp").write_text(_GOOGLETEST)
    libraries = f"-L{cpp}/lib", f"-Wl,-rpath,{cpp}/lib", "-lgtest", "-lgtest_main"
    timed("g++", "empty.cpp", f"-I{cpp}/include", *libraries, "-o", "empty")


def empty_googletest(options: Options) -> None:
    """100,000 GoogleTest cases that do nothing, beside the bare program."""
    _build_empty_googletest()
    show("the bare program's CPU time", [timed("./empty").cpu], "s")
    ours = [timed("sycl-e2e", "run", "-q", "--gtest=empty").cpu for _ in range(options.repeats)]
    show("our CPU time", ours, "s", at_most=5)


def million(options: Options) -> None:
    """Each command on 200,000 empty GoogleTest cases, and on a million."""
    _build_empty_googletest()
    small, large = _each_command(programs=2), _each_command(programs=10)
    for name, (seconds, megabytes) in large.items():
        show(f"{name}, for a million", [seconds], "s")
        show("  time for each case / that among 200,000", [seconds / 5 / small[name][0]])
        show("  the memory of the command, without its workers", [megabytes], "MB", at_most=2000)


def _each_command(programs: int) -> dict[str, tuple[float, float]]:
    """Return the seconds and the megabytes of each command, for some programs of 100,000 cases."""
    flags = [f"--gtest={shutil.copy('empty', f'empty{n}')}" for n in range(programs)]
    commands = {
        "list": ["list", *flags],
        "run": ["run", "-q", "-j2", *flags, "--record=run.json"],
        "merge": ["merge", "run.json", "--record=merged.json"],
        "report": ["report", "merged.json", "--html=report.html"],
    }
    shutil.rmtree(records.HISTORY, ignore_errors=True)
    costs = {name: watched(*words)[:2] for name, words in commands.items()}
    earlier = Path("run.json").read_bytes().replace(b'"run":"', b'"run":"a copy of ', 1)
    Path("earlier.json").write_bytes(earlier)
    costs["report --against"] = watched(*commands["report"], "--against=earlier.json")[:2]
    return costs


def slow_worker(options: Options) -> None:
    """48 tiny kernel cases on 6 workers, of which one turns out to need 2 s for each case."""
    Path("set.cl").write_text("kernel void set(global int *x) { *x = 1; }")
    Path("test_tiny.py").write_text(_SLOW_WORKER)
    run = "sycl-e2e", "run", "-q", "-j6", "."
    found = []
    for _ in range(options.repeats):
        walls = []
        for variables in ((), ("IS_ONE_SLOW=1",)):
            shutil.rmtree(records.HISTORY, ignore_errors=True)
            Path("slow").unlink(missing_ok=True)
            walls.append(timed("env", *variables, *run).wall)
        found.append(walls[1] / (walls[0] + _SLOW_CASE_SECONDS))
    show("wall-clock / that with no slow worker, plus one slow case", found, at_most=1.5)


def numpy_suite(options: Options) -> None:
    """numpy's own tests on all cores, beside the best mode of pytest-xdist."""
    spec = importlib.util.find_spec("numpy")
    assert spec and spec.origin
    folder = Path(spec.origin).parent
    paths = [folder / name for name in ("_core", "lib", "linalg", "ma", "random", "polynomial")]
    flags = "-m", "not slow", "-pno:cacheprovider", f"--rootdir={folder}"
    codes, cores = (0, 1), machine.cores()  # a few of them need a compiler or a package
    timed("pytest", "--co", "-q", *paths, *flags)  # so that nobody has to compile the bytecode
    theirs = {}
    for mode in ("worksteal", "loadfile"):
        words = "pytest", "-q", "-pno:sycl_e2e", f"-n{cores}", f"--dist={mode}"
        theirs[mode] = timed(*words, *paths, *flags, codes=codes).wall
        show(f"pytest -n{cores} --dist {mode}", [theirs[mode]], "s")
    for name, goal in (("no history", 2), ("history", 3)):
        record = f"--record={(options.keep or Path()) / f'numpy-{goal}.json'}"
        ours = timed(
            "sycl-e2e", "run", "-q", f"-j{cores}", record, *paths, "--", *flags, codes=codes
        ).wall
        show(f"sycl-e2e with {name}", [ours], "s")
        show("  the best of xdist / that", [min(theirs.values()) / ours], at_least=goal)
