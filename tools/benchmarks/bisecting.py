"""Measures how right and how quick `bisect` is, on planted failures in real suites."""

import random
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.measure import Options, show
from sycl_e2e.process import machine

TRIALS, STEPS, CASES = 50, 32, 1000
_LIT_CONFIG = """\
import lit.formats
config.name, config.suffixes, config.test_format = "s", [".test"], lit.formats.ShTest()
"""
_RARE = "RUN: bash -c '(( STEP < {first_bad} || SRANDOM %% 50 ))'\n"
_POLLUTED = """\
import pytest
seen = set()
@pytest.mark.parametrize("n", range({count}))
def test_other(n):
    seen.add(n)
def test_it():
    assert {polluter} not in seen
"""


def _bisect(files: dict[str, str], *words: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        command = ["sycl-e2e", "bisect", "-j1", *words]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def rare_failure(options: Options) -> None:
    """A failure of one run in 50, which begins at a random one of 32 steps."""

    def is_placed_rightly(first_bad: int) -> bool:
        steps = map(str, range(STEPS))
        files = {"lit.cfg.py": _LIT_CONFIG, "a.test": _RARE.format(first_bad=first_bad)}
        done = _bisect(files, "a.test", "--env", "STEP", *steps)
        return done.stdout.endswith(f"The first bad step is STEP={first_bad}\n")

    planted = random.Random(0).choices(range(1, STEPS), k=TRIALS)
    with ThreadPoolExecutor(machine.cores()) as pool:
        wrong = list(pool.map(is_placed_rightly, planted)).count(False)
    show(f"wrong answers in {TRIALS} trials", [wrong], at_most=1)


def polluter(options: Options) -> None:
    """One case among 1,000 that makes a later case fail."""
    planted = random.Random(0).randrange(CASES)
    files = {"test_a.py": _POLLUTED.format(count=CASES, polluter=planted)}
    done = _bisect(files, "test_a.py::test_it", "--order")
    assert done.stdout.endswith(f"test_other[{planted}]\n"), done.stdout
    show("runs", [len(re.findall(r"(?m)^after ", done.stderr))], at_most=25)
