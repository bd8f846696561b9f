"""Runs toy suites under random faults, and checks what must hold whatever happens.

Never a false green, a lost finished result, a corrupt file or a stray process.
"""

import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil

from sycl_e2e.listing import config as config_file
from sycl_e2e.model.config import CONFIG_FILE
from sycl_e2e.store import cost_file, records

SUITES = Path(__file__).resolve().parents[2] / "tests/data"
FAULTS = (
    "kill worker",
    "kill runner",
    "stop runner",
    "full disk",
    "read-only",
    "closed pipe",
    "kill rebalance",
)
TESTS = 12


def make_suite(folder: Path, rng: random.Random) -> tuple[list[str], set[str]]:
    """The flags that run it, and the cases that must never be green."""
    if rng.random() < 0.3:
        shutil.copytree(SUITES / "faults", folder / "s")
        wrong = rng.sample(["wrong", "segfault", "uncompilable"], rng.randrange(3))
        chosen = "|".join(["first", "between", "last", *wrong])
        return [f"--filter=/({chosen})$"], {f"test_faults.py::group_sum/{name}" for name in wrong}
    (folder / "s").mkdir()
    (folder / "s/lit.cfg.py").write_text(
        "import lit.formats\nconfig.name = 's'\nconfig.suffixes = {'.test'}\n"
        "config.test_format = lit.formats.ShTest()\n"
    )
    failing = rng.sample(range(TESTS), rng.randrange(2))
    for number in range(TESTS):
        script = f'sleep 0.0{rng.randrange(9)}; echo >>"%s.ran"; exit {int(number in failing)}'
        (folder / f"s/{number}.test").write_text(f"RUN: sh -c '{script}'\n")
    return [], {f"s :: {number}.test" for number in failing}


def on_a_bad_disk(fault: str, rng: random.Random) -> list[str]:
    """A prefix that gives the command its own tiny or read-only file system for its output."""
    options = f"size={4 * rng.randrange(1, 5)}k" if fault == "full disk" else "ro"
    script = (
        f"mkdir -p .sycl-e2e && mount -t tmpfs -o {options} none .sycl-e2e || exit 99; "
        '"$@"; code=$?; mkdir kept; cp -r .sycl-e2e/. kept; exit $code'
    )
    return [
        "unshare",
        "--mount",
        *["--map-root-user"] * bool(os.geteuid()),
        "sh",
        "-c",
        script,
        "sh",
    ]


def play(folder: Path, fault: str, rng: random.Random) -> None:
    flags, doomed = make_suite(folder, rng)
    command = ["sycl-e2e", "run", "s", "-j3", "--record=r.json", "-o", "o.json", *flags]
    if fault in ("full disk", "read-only"):
        command[:0] = on_a_bad_disk(fault, rng)
    runner = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert runner.stdout
    output = "".join(runner.stdout.readline() for _ in range(rng.randrange(1, 8)))
    time.sleep(rng.random() / 20)
    with contextlib.suppress(psutil.NoSuchProcess, IndexError):
        if fault == "kill worker":
            ours = psutil.Process(runner.pid).children(recursive=True)
            rng.choice(
                [process for process in ours if process.name() not in ("sh", "sleep")]
            ).kill()
    if fault in ("kill runner", "stop runner"):
        runner.send_signal(signal.SIGKILL if fault == "kill runner" else rng.choice((2, 15)))
    if fault == "closed pipe":
        runner.stdout.close()
    else:
        output += runner.stdout.read()
    code = runner.wait(120)
    assert code != 99, f"this needs the right to mount a file system:\n{output}"
    assert "Traceback" not in output, output
    if fault == "kill rebalance":
        interrupt_rebalance(folder, rng)
    check(folder, code, output, doomed)
    if fault in ("full disk", "read-only", "closed pipe"):
        assert code == bool(doomed), f"the fault changed the exit code to {code}"


def interrupt_rebalance(folder: Path, rng: random.Random) -> None:
    process = subprocess.Popen(
        ["sycl-e2e", "rebalance"], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert process.stdout
    process.stdout.readline()  # it writes just after it prints
    time.sleep(rng.random() / 100)
    process.kill()
    process.communicate()
    cost_file.load(folder / "s" / cost_file.NAME)
    if (folder / "s" / CONFIG_FILE).exists():
        config_file.load(folder / "s" / CONFIG_FILE)


def check(folder: Path, code: int, output: str, doomed: set[str]) -> None:
    for path in (*folder.glob(".sycl-e2e/runs/*.json"), *folder.glob("kept/runs/*.json")):
        records.load(path)
    if (folder / "o.json").exists():
        json.loads((folder / "o.json").read_text())
    record = records.load(folder / "r.json")
    recorded = {case.id: case.verdict for case in record.cases}
    assert len(recorded) == len(record.cases), "a case has two results"
    for verdict, name in re.findall(r"(?m)^([A-Z]+): (.*) \(\d+ of \d+\)$", output):
        assert recorded.get(name) == verdict, f"the result of {name} was lost"
    green = {name for name, verdict in recorded.items() if verdict.green}
    assert not green & doomed, "a failing case is green"
    for name in green:
        if name.endswith(".test"):
            ran = folder / f"s/{name.removeprefix('s :: ')}.ran"
            assert ran.read_text() == "\n", f"{name} did not run exactly once"
    merged = subprocess.run(["sycl-e2e", "merge", "r.json"], cwd=folder, capture_output=True)
    complete = green == set(record.selected)
    assert complete or (code and merged.returncode), "a false green"
    deadline = time.monotonic() + 10
    while strays := [
        p for p in psutil.process_iter(["cwd"]) if (p.info["cwd"] or "").startswith(str(folder))
    ]:
        assert time.monotonic() < deadline, f"stray processes: {strays}"
        time.sleep(0.05)
