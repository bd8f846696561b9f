"""Tests with RUN lines, beside plain lit."""

import random
import shutil
from pathlib import Path

from benchmarks.measure import ROOT, Options, contest, ratios, show, timed
from benchmarks.simulation import bound_of, tenth_wrong
from sycl_e2e.store import records

SHELL = (
    "import lit.formats\nconfig.suffixes = {'.test'}\nconfig.test_format = lit.formats.ShTest()\n"
)
SYCL = "from sycl_e2e.lit import configure_sycl\nconfigure_sycl(config, lit_config)\n"
FORMAT = """
import lit.formats, lit.Test
class Nothing(lit.formats.FileBasedTest):
    def execute(self, test, lit_config):
        return lit.Test.Result(lit.Test.PASS)
"""
NOTHING = """
import os, sys
sys.path.insert(0, os.path.dirname(__file__))
from nothing import Nothing
config.suffixes, config.test_format = {".test"}, Nothing()
if "group" in lit_config.params:
    config.parallelism_group, lit_config.parallelism_groups["gpu"] = "gpu", 1
"""
RUN = ("sycl-e2e", "run", "-q", "s")


def lit_suite(config: str, tests: dict[str, str]) -> None:
    Path("s").mkdir()
    for name, text in {"lit.cfg.py": f"config.name = 's'\n{config}", **tests}.items():
        Path("s", name).write_text(text)


def forget() -> None:
    shutil.rmtree(records.HISTORY, ignore_errors=True)
    Path("s/.lit_test_times.txt").unlink(missing_ok=True)


def trivial(options: Options) -> None:
    """1,000 tests of `RUN: true`."""
    lit_suite(SHELL, {f"{number}.test": "RUN: true\n" for number in range(1000)})
    walls = contest(3 * options.repeats, ours=[*RUN, "-j2"], lit=["lit", "-q", "-j2", "s"])
    show("sycl-e2e", walls["ours"], "s")
    show("lit", walls["lit"], "s")
    show("sycl-e2e / lit", ratios(walls["ours"], walls["lit"]), at_most=1)


def empty(options: Options) -> None:
    """Tests whose format does nothing, so that only the runner's own time counts."""
    lit_suite(NOTHING, {f"{number}.test": "" for number in range(20_000)} | {"nothing.py": FORMAT})
    grouped = ["-j64", "-Dgroup=1", r"--filter=:: [0-3]?\d{1,3}\.test"]
    for title, flags in {
        "20,000 at -j2": ["-j2"],
        "4,000 in a group of one at -j64": grouped,
    }.items():
        walls = contest(options.repeats, ours=[*RUN, *flags], lit=["lit", "-q", "s", *flags])
        show(f"{title}: sycl-e2e", walls["ours"], "s")
        show("  / lit", ratios(walls["ours"], walls["lit"]), at_most=1)


def misled(options: Options) -> None:
    """The sleeping tests at -j32, with a tenth of their costs ten times too high or too low."""
    seconds = _sleepers()
    ours, lit = [], []
    for seed in range(options.repeats):
        times = "".join(f"{s} {name}\n" for name, s in tenth_wrong(seconds, seed).items())
        forget()
        Path("s/shard_costs.json").unlink(missing_ok=True)
        Path("s/.lit_test_times.txt").write_text(times)
        timed("sycl-e2e", "rebalance", "s/.lit_test_times.txt", "--suite=s")
        ours.append(timed(*RUN, "-j32").wall)
        lit.append(timed("lit", "-q", "-j32", "s").wall)
    bound = bound_of(seconds, 32)
    show("sycl-e2e / lower bound", [wall / bound for wall in ours], at_most=1.15)
    show("lit, with the same costs / lower bound", [wall / bound for wall in lit])


def _sleepers() -> dict[str, float]:
    rng = random.Random(0)
    seconds = {f"{n}.test": round(min(rng.lognormvariate(0.2, 1), 15), 2) for n in range(300)}
    lit_suite(SHELL, {name: f"RUN: sleep {s}\n" for name, s in seconds.items()})
    return seconds


def sleeping(options: Options) -> None:
    """300 tests that sleep, a few of them for long, at -j32."""
    bound = bound_of(_sleepers(), 32)
    lit, first, second, both = [], [], [], []
    for _ in range(options.repeats):
        forget()
        lit.append(timed("lit", "-q", "-j32", "s").wall)
        first.append(timed(*RUN, "-j32").wall)
        second.append(timed(*RUN, "-j32").wall / bound)
        both.append(timed("lit", "-q", "-j32", "s").wall / bound)
    show("lit, without history", lit, "s")
    show("sycl-e2e / lit, without history", ratios(first, lit), at_most=1)
    show("sycl-e2e / lower bound, with history", second, at_most=1.05)
    show("lit / lower bound, with its history", both)


def split(options: Options) -> None:
    """A template-heavy SYCL test of five calls; needs tools/install-dpcpp."""
    lit_suite(SYCL, {"heavy.cpp": Path(__file__).with_name("heavy.cpp").read_text()})
    shutil.copy(ROOT / "e2e/cpp/check.hpp", "s")
    whole, two, longest, together = [], [], [], []
    for _ in range(options.repeats):
        whole.append(timed("lit", "-q", "-j2", "s"))
        timed(*RUN, "-j5", "--record=pieces.json")
        pieces = [shard.cpu_seconds for shard in records.load(Path("pieces.json")).shards]
        longest.append(max(pieces))
        together.append(sum(pieces))
        two.append(timed(*RUN, "-j2").wall)
    cpu = [cost.cpu for cost in whole]
    show("lit -j2, whole", [cost.wall for cost in whole], "s")
    show("sycl-e2e -j2, split", two, "s")
    show("whole's CPU time / longest piece's, planned for 5", ratios(cpu, longest), at_least=3.2)
    show("all pieces' CPU time / whole's", ratios(together, cpu), at_most=1.25)
    show("lit / sycl-e2e at -j2", ratios([cost.wall for cost in whole], two), at_least=1.5)
