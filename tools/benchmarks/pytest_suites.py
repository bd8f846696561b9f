"""Ordinary pytest suites, beside pytest-xdist and pytest-split."""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata, util
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.measure import Options, ratios, show, timed
from sycl_e2e.text import one_line

_MODULE = """
import time, pytest

@pytest.fixture(scope="module")
def costly():
    time.sleep({seconds})

@pytest.mark.parametrize("n", range({cases}))
def test_it(costly, n):
    time.sleep(0.02)
"""
# Some ids hold line breaks, so pytest's own listing cannot be read.
_NOTING = """
import json, pathlib

def pytest_collection_finish(session):
    pathlib.Path("ids.json").write_text(json.dumps([item.nodeid for item in session.items]))
"""
_MODULES = [(5, 40), (0, 100), (5, 160), (5, 80), (0, 100), (5, 120)]  # a fixture's seconds, cases
_STAGGER = 2  # seconds between partitions' starts; after that they only sleep
_REDUCTIONS = ("test_sum.py", "test_amin_amax.py", "test_search.py", "test_product.py")
_IN_JUNIT = {
    "failure": "FAIL",
    "error": "FAIL",
    "pytest.skip": "UNSUPPORTED",
    "pytest.xfail": "XFAIL",
}


def fixtures(options: Options) -> None:
    """The longest partition of six modules, four with a 5 s fixture. Each side has its timings."""
    Path("t").mkdir()
    for number, (seconds, cases) in enumerate(_MODULES):
        Path(f"t/test_{number}.py").write_text(_MODULE.format(seconds=seconds, cases=cases))
    _longest([["pytest", "t", "--store-durations"], ["sycl-e2e", "run", "t", "-j1"]])
    timed("sycl-e2e", "rebalance", "-j1")
    for count in (2, 3, 4):
        commands = {
            "sycl-e2e": f"sycl-e2e run t -q -j1 --partition={{}}/{count}",
            "duration_based_chunks": f"pytest t -q --splits={count} --group={{}}",
        }
        least = " --splitting-algorithm=least_duration"
        commands["least_duration"] = commands["duration_based_chunks"] + least
        walls: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(options.repeats):
            for name, command in commands.items():
                parts = [command.format(k + 1).split() for k in range(count)]
                walls[name].append(_longest(parts))
        ours = walls.pop("sycl-e2e")
        show(f"{count} partitions of sycl-e2e", ours, "s")
        for name, theirs in walls.items():
            show(f"  pytest-split's {name}", theirs, "s")
            show("    pytest-split / sycl-e2e", ratios(theirs, ours), at_least=1.3)


def _longest(commands: Sequence[Sequence[str]]) -> float:
    def wall(place: int) -> float:
        time.sleep(place * _STAGGER)
        return timed(*commands[place]).wall

    with ThreadPoolExecutor(len(commands)) as pool:
        return max(pool.map(wall, range(len(commands))))


def dpnp(options: Options) -> None:
    """dpnp's reduction tests, beside `pytest -n2`; needs dpnp in this environment."""
    if not (folder := _dpnp_tests()):
        return
    files = [str(folder / name) for name in _REDUCTIONS]
    theirs, ours = [], []
    codes = (0, 1)  # on some CPUs a few cases miss their own tolerance
    for _ in range(options.repeats):
        theirs.append(timed("pytest", "-q", "-n2", *files, "--junitxml=j.xml", codes=codes))
        ours.append(timed("sycl-e2e", "run", "-q", "-j2", *files, "--record=r.json", codes=codes))
        verdicts = _recorded("r.json")
        if differing := verdicts.items() ^ _junit("j.xml").items():
            sys.exit(f"the verdicts differ: {sorted(differing)[:10]}")
    print(f"  the same verdict for each case: {dict(Counter(verdicts.values()))}")
    for name, costs in (("pytest -n2", theirs), ("sycl-e2e run -j2", ours)):
        show(name, [cost.wall for cost in costs], "s")
        show("  its CPU time", [cost.cpu for cost in costs], "s")
    walls = ([cost.wall for cost in costs] for costs in (ours, theirs))
    show("sycl-e2e / pytest", ratios(*walls), at_most=1)
    show("load average of the last 5 minutes", [os.getloadavg()[1]])


def dpnp_ids(options: Options) -> None:
    """All of dpnp's ids in three partitions, each listed by a process of its own."""
    if not (folder := _dpnp_tests()):
        return
    Path("noting.py").write_text(_NOTING)
    _lines("python", "-mpytest", folder, "--co", "-qq", "-pnoting")
    theirs = Counter(map(one_line, json.loads(Path("ids.json").read_text())))
    parts = [_lines("sycl-e2e", "list", folder, f"--partition={k}/3") for k in (1, 2, 3)]
    ours = Counter(name for part in parts for name in part if "::" in name)
    if ours != theirs or max(ours.values()) > 1:
        sys.exit(f"the ids differ: {[*(ours - theirs), *(theirs - ours)][:10]}")
    print(f"  each of pytest's {len(theirs):,} ids is in one of {list(map(len, parts))}")


def _dpnp_tests() -> Path | None:
    if not ((spec := util.find_spec("dpnp")) and spec.origin):
        print("  left out: pip install dpnp==0.20.0")
        return None
    # Alone, dpnp does not find the driver of the wheel.
    (driver,) = (f for f in metadata.files("intel-opencl-rt") or () if f.name == "libintelocl.so")
    os.environ.setdefault("OCL_ICD_FILENAMES", str(Path(str(driver.locate())).resolve()))
    os.environ["PYTEST_ADDOPTS"] += f" --rootdir={Path(spec.origin).parent} -pno:cacheprovider"
    return Path(spec.origin).with_name("tests")


def _lines(*command: object) -> list[str]:
    began = time.perf_counter()
    output = subprocess.check_output(list(map(str, command)), text=True)
    show(
        " ".join(word for word in command if isinstance(word, str)),
        [time.perf_counter() - began],
        "s",
    )
    return output.splitlines()


def _recorded(file: str) -> dict[str, str]:
    """By the name in pytest's JUnit."""
    verdicts = {}
    for case in json.loads(Path(file).read_text())["cases"]:
        head, bracket, parameters = case["id"].partition("[")
        dotted = head.replace(".py::", ".").replace("::", ".").replace("/", ".")
        verdicts[dotted + bracket + parameters] = case["verdict"]
    return verdicts


def _junit(file: str) -> dict[str, str]:
    return {
        f"{case.get('classname')}.{case.get('name')}": next(
            filter(None, (_IN_JUNIT.get(inner.get("type", inner.tag)) for inner in case)), "PASS"
        )
        for case in ElementTree.parse(file).iter("testcase")
    }
