"""Suites that their own runners cannot divide: OpenCL-CTS, and whole programs under CTest."""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from benchmarks.measure import ROOT, Options, contest, ratios, show, timed
from sycl_e2e.programs.described.opencl_cts import Row, read_list
from sycl_e2e.reports.analysis import analyse
from sycl_e2e.store import records

_LIBRARY = Path(__file__).with_name("gemm_library")
Results = dict[tuple[str, str], str]  # by program and case, the harness's word


def opencl_cts(options: Options) -> None:
    """The programs in the CSV list that --suite names, beside their own harness. Uses 2 workers."""
    if not options.suite:
        sys.exit("name a CSV list of built programs with --suite")
    rows = read_list(options.suite, os.environ)
    flag = f"--opencl-cts={options.suite}"
    serial, expected = _by_harness(rows)
    first = ["--record=first.json", "--opencl-cts-results=ours"]
    timed("sycl-e2e", "run", "-j2", flag, *first, codes=(0, 1))
    found = _read_results(Path("ours"))
    differing = sorted(expected.items() ^ found.items())
    show(f"results of {len(expected)} that differ {differing}", [len(differing)], at_most=0)
    print("  ours:", dict(Counter(found.values())))
    timed("sycl-e2e", "baseline", "first.json", "-o", "baseline.txt")
    timed("sycl-e2e", "rebalance", "-j2", flag)
    threads, ours, over_bound = [], [], []
    for _ in range(options.repeats):
        threads.append(_by_harness(rows, "--num-worker-threads", "2")[0])
        ours.append(timed("sycl-e2e", "run", "-j2", flag, "--baseline=baseline.txt").wall)
        analysis = analyse(next(records.history()), [], lambda _: None)
        over_bound.append(analysis.wall / analysis.lower_bound)
    show("the harness, with no threads", [serial], "s")
    show("the harness, with --num-worker-threads 2", threads, "s")
    show("sycl-e2e run -j2 --baseline", ours, "s")
    show("ours / lower bound", over_bound, at_most=1.1)
    show("ours / the harness with threads", ratios(ours, threads), at_most=1)


def _by_harness(rows: list[Row], *flags: str) -> tuple[float, Results]:
    """Run the programs one after another. Return the seconds, and the results that they wrote."""
    folder = Path(f"theirs{len(flags)}").absolute()
    folder.mkdir(exist_ok=True)
    seconds = 0.0
    for number, (program, arguments) in enumerate(rows):
        file = f"CL_CONFORMANCE_RESULTS_FILENAME={folder}/{number}.json"
        command = ["env", f"--chdir={program.parent}", file, program, *flags, *arguments]
        try:
            seconds += timed(*command, codes=(0, 1)).wall
        except SystemExit:
            sys.exit(f"{program.name} {' '.join(flags)} crashed, so its time cannot be compared")
    return seconds, _read_results(folder)


def _read_results(folder: Path) -> Results:
    results: Results = {}
    for path in folder.glob("*.json"):
        content = json.loads(path.read_text())
        program = f"{os.path.basename(content['cmd'])} {content['args']}".strip()
        results |= {(program, case): word for case, word in content["results"].items()}
    return results


def by_case(options: Options) -> None:
    """A library laid out like Composable Kernel, one of whose programs holds most of the time."""
    tools = (ROOT / ".toolchains/cpp").resolve()
    settings = [f"-DCMAKE_PREFIX_PATH={tools}", "-DCMAKE_BUILD_TYPE=Release"]
    # GoogleTest needs the libstdc++ that is beside it.
    settings.append(f"-DCMAKE_EXE_LINKER_FLAGS=-L{tools}/lib -Wl,-rpath,{tools}/lib")
    timed(tools / "bin/cmake", "-S", _LIBRARY, "-B", "build", *settings)
    timed(tools / "bin/cmake", "--build", "build", "-j2")
    commands: dict[str, list[object]] = {
        "ctest": [tools / "bin/ctest", "-j2", "--test-dir", "build"],
        "ours": ["sycl-e2e", "run", "-j2", "--by-case", "build"],
    }
    for name, command in commands.items():  # so that both have a history
        print(f"  {name}, the first time: {timed(*command).wall:.1f} s")
    subprocess.run(["sycl-e2e", "rebalance", "-j2"], check=True, capture_output=True)
    walls = contest(options.repeats, **commands)
    show("ctest -j2", walls["ctest"], "s")
    show("sycl-e2e run -j2 --by-case", walls["ours"], "s")
    show("ctest / sycl-e2e", ratios(walls["ctest"], walls["ours"]), at_least=1.7)
