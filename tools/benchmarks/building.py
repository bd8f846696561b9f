"""`--build` and `--changed-since`, on a CMake project.

--suite is a git checkout with a folder `build`, configured for Ninja, and a shard_config.yaml
that names that folder. The benchmarks clean the folder, and put back each file that they edit.
"""

import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

from benchmarks.measure import ROOT, Options, show, timed, timed_output
from sycl_e2e.store import build_file, records

_PARTITIONS = 4
_FAULTS = 30
_FAILS_TO_RUN = b"\n#include <cstdlib>\nstatic const int planted_fault = (std::abort(), 0);\n"
_FAILS_TO_BUILD = b"#include <planted_fault>\n"


def _enter(options: Options) -> list[str]:
    """Go to the project, and return the targets that its tests need."""
    if not options.suite:
        sys.exit("name a prepared checkout with --suite")
    os.chdir(options.suite)
    os.environ["PATH"] = f"{ROOT}/.toolchains/cpp/bin:{os.environ['PATH']}"
    scripts = "".join(path.read_text() for path in Path("build").rglob("CTestTestfile.cmake"))
    listing = timed_output("ninja", "-C", "build", "-t", "targets", "all")[1]
    programs = re.findall(r"(?m)^(.*): C(?:XX)?_EXECUTABLE_LINKER", listing)
    return [path for path in programs if f'{os.path.basename(path)}"' in scripts]


def _clean() -> None:
    timed("ninja", "-C", "build", "-t", "clean")


def with_the_tests(options: Options) -> None:
    """Builds and tests the project of --suite from clean, on one machine and in 4 partitions."""
    targets = _enter(options)
    ctest = ["ctest", "--test-dir", "build", "-j2"]
    _clean()
    building = timed("ninja", "-C", "build", "-j2", *targets).wall
    everything = building + timed(*ctest).wall
    strides = [timed(*ctest, "-I", f"{n + 1},,{_PARTITIONS}").wall for n in range(_PARTITIONS)]
    show(f"ninja for {len(targets)} programs, then ctest", [everything], "s")
    show("the longest of 4 with ctest -I / that", [(building + max(strides)) / everything])

    _clean()
    shutil.rmtree(".sycl-e2e", ignore_errors=True)
    Path(build_file.NAME).unlink(missing_ok=True)
    first_result, wall = _first_result_and_end("sycl-e2e", "run", "--build", "-j2")
    show("run --build with no history / that", [wall / everything], at_most=1)
    show("its first result / the end of ninja", [first_result / building])

    timed("sycl-e2e", "rebalance")
    walls = []
    with tempfile.TemporaryDirectory() as folder:
        for number in range(1, _PARTITIONS + 1):
            _clean()
            flags = [f"--partition={number}/{_PARTITIONS}", f"--record={folder}/{number}.json"]
            walls.append(timed("sycl-e2e", "run", "--build", "-j2", *flags).wall)
        timed("sycl-e2e", "merge", *Path(folder).iterdir())
    show("each of our partitions / that", [wall / everything for wall in walls])
    show("the longest of them", [max(walls) / everything], at_most=0.3)


def _first_result_and_end(*command: str) -> tuple[float, float]:
    """Run a command that must be green. Return the seconds until its first verdict, and its end."""
    began = time.perf_counter()
    verdicts = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout
        for line in run.stdout:
            if re.match("[A-Z]+: ", line):
                verdicts.append(time.perf_counter() - began)
    if run.returncode:
        sys.exit(f"{command} failed")
    return verdicts[0], time.perf_counter() - began


def planted_faults(options: Options) -> None:
    """Plants a fault in each of 30 files that the tests of --suite read, one at a time.

    The selection comes from stored inputs alone, as in CI. Ninja and ctest say which tests fail.
    """
    targets = _enter(options)
    timed("sycl-e2e", "run", "--build", "-j2")
    tests = len(next(records.history()).cases)
    timed("sycl-e2e", "rebalance")
    files = build_file.load(Path(build_file.NAME)).inputs.files
    missed = []
    left_out = []
    caught = 0
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cp", "-a", "build", folder], check=True)
        for name in random.Random(0).sample(files, min(_FAULTS, len(files))):
            selected, failed = _with_a_fault(Path(name), targets)
            shutil.rmtree("build")
            subprocess.run(["cp", "-a", f"{folder}/build", "."], check=True)
            print(f"  {name}: {len(failed)} fail, {len(selected)} are selected", flush=True)
            missed += sorted(failed - selected)
            left_out.append(1 - len(selected) / tests)
            caught += bool(failed)
    show(f"of {len(left_out)} faults, those that failed a test", [caught])
    show(f"failing tests that were not selected {missed}", [len(missed)], at_most=0)
    show(f"share of the {tests} tests that was left out", left_out)
    show("its mean", [mean(left_out)])


def _with_a_fault(file: Path, targets: list[str]) -> tuple[set[str], set[str]]:
    """Return the tests that are selected, and those that fail, while a file has a fault."""
    sound = file.read_bytes()
    times = file.stat()
    spoiled = _FAILS_TO_BUILD + sound  # a header may have many users, and this stops each early
    if file.suffix == ".cpp":
        spoiled = sound + _FAILS_TO_RUN
    try:
        file.write_bytes(spoiled)
        flags = ["--changed-since=HEAD", "--partition=1/1"]
        selected = timed_output("sycl-e2e", "list", *flags)[1].splitlines()
        timed("ninja", "-C", "build", "-j2", "-k0", *targets, codes=(0, 1))
        Path("build/plain.ninja").write_text("include build.ninja\n")  # which checks no globs
        unbuilt = timed_output("ninja", "-C", "build", "-f", "plain.ninja", "-n", *targets)[1]
        for target in re.findall(r"Linking \w+ executable (.*)", unbuilt):
            Path("build", target).unlink()  # or ctest would run the older program
        timed("ctest", "--test-dir", "build", "-j2", codes=(0, 8))
    finally:
        file.write_bytes(sound)
        os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    failures = Path("build/Testing/Temporary/LastTestsFailed.log")
    failed = set()
    if failures.exists():
        failed = {line.partition(":")[2] for line in failures.read_text().splitlines()}
    return {line.partition(" :: ")[2] for line in selected}, failed
