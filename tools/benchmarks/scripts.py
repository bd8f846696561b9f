"""Tests with RUN lines, beside plain lit."""

import random
import shutil
from pathlib import Path

from benchmarks.measure import ROOT, Options, contest, ratios, show, timed
from sycl_e2e.store import records

SHELL = (
    "import lit.formats\nconfig.suffixes = {'.test'}\nconfig.test_format = lit.formats.ShTest()\n"
)
SYCL = "from sycl_e2e.lit import configure_sycl\nconfigure_sycl(config, lit_config)\n"
RUN = ("sycl-e2e", "run", "-q", "s")


def _suite(config: str, tests: dict[str, str]) -> None:
    Path("s").mkdir()
    for name, text in {"lit.cfg.py": f"config.name = 's'\n{config}", **tests}.items():
        Path("s", name).write_text(text)


def _forget() -> None:
    shutil.rmtree(records.HISTORY, ignore_errors=True)
    Path("s/.lit_test_times.txt").unlink(missing_ok=True)


def trivial(options: Options) -> None:
    """1,000 tests of `RUN: true`."""
    _suite(SHELL, {f"{number}.test": "RUN: true\n" for number in range(1000)})
    walls = contest(3 * options.repeats, ours=[*RUN, "-j2"], lit=["lit", "-q", "-j2", "s"])
    show("sycl-e2e", walls["ours"], "s")
    show("lit", walls["lit"], "s")
    show("sycl-e2e / lit", ratios(walls["ours"], walls["lit"]), at_most=1)


def sleeping(options: Options) -> None:
    """300 tests that sleep, a few of them for long, at -j32."""
    rng = random.Random(0)
    seconds = [round(min(rng.lognormvariate(0.2, 1), 15), 2) for _ in range(300)]
    _suite(SHELL, {f"{number}.test": f"RUN: sleep {s}\n" for number, s in enumerate(seconds)})
    lit, first, second = [], [], []
    for _ in range(options.repeats):
        _forget()
        lit.append(timed("lit", "-q", "-j32", "s").wall)
        first.append(timed(*RUN, "-j32").wall)
        second.append(timed(*RUN, "-j32").wall / max(sum(seconds) / 32, *seconds))
    show("lit, without history", lit, "s")
    show("sycl-e2e / lit, without history", ratios(first, lit), at_most=1)
    show("sycl-e2e / lower bound, with history", second, at_most=1.05)


def split(options: Options) -> None:
    """A template-heavy SYCL test of five calls; needs tools/install-dpcpp."""
    _suite(SYCL, {"heavy.cpp": Path(__file__).with_name("heavy.cpp").read_text()})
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
