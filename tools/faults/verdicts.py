"""Runs a random suite in random partitions, and holds the exit codes to the model."""

import json
import os
import random
import sys
import traceback
from importlib import import_module
from pathlib import Path

import lit.main
import pytest

from faults import model, suites
from sycl_e2e.cli.main import main

_HANG_SECONDS = 8
# Loaded once here, and not in each of the thousands of forked commands.
for module in ("cli.run", "cli.merge", "lit", "lit_plugin.run", "store.config_file"):
    import_module(f"sycl_e2e.{module}")


def play(folder: Path, rng: random.Random) -> bool:
    """Whether the suite was green."""
    kinds = ["whole"] * rng.randint(1, 4)
    kinds += ["split"] * rng.choice([0, 0, 2, 4]) + ["kernel"] * rng.choice([0] * 12 + [1, 3])
    cases = [model.plant(rng, f"case{chr(97 + n)}", kind) for n, kind in enumerate(kinds)]
    suites.write(folder, cases, rng.randrange(4))
    retries, count = rng.choice([0, 0, 1, 2]), rng.choice([1, 1, 2, 3])
    timeout = _HANG_SECONDS if any(case.behaviour == "hang" for case in cases) else 100
    records = [f"{part}.json" for part in range(1, count + 1)]
    for part, record in enumerate(records, 1):
        command = _command(rng, f"{part}/{count}", record, retries, timeout)
        code = _call(folder, command)
        ids = [case["id"] for case in json.loads((folder / record).read_text())["cases"]]
        mine = [case for case in cases if any(case.name in name for name in ids)]
        green = all(model.is_green(case, retries) for case in mine)
        refused = command[0] == "sycl-e2e" and count == 1 and _all_skip(cases)
        _expect(
            folder, code == (2 if refused else 0 if green else 1), f"{command} gave {code}", mine
        )
    for case in cases:
        log = folder / case.name
        ran = log.stat().st_size if log.exists() else 0
        _expect(folder, ran == model.attempts(case, retries), f"it ran {ran} times", [case])
    green = all(model.is_green(case, retries) for case in cases)
    code = _call(folder, ["sycl-e2e", "merge", *records])
    _expect(
        folder, code == (2 if _all_skip(cases) else 0 if green else 1), f"merge gave {code}", cases
    )
    if count > 1 and len(cases) >= count:
        code = _call(folder, ["sycl-e2e", "merge", *rng.sample(records, count - 1)])
        _expect(folder, code == 1, f"merge gave {code} with a partition missing", cases)
    return green


def _all_skip(cases: list[model.Planted]) -> bool:
    return all(case.behaviour == "skip" for case in cases)


def _command(rng: random.Random, part: str, record: str, retries: int, timeout: int) -> list[str]:
    common = f"s -j{rng.randint(1, 3)} --timeout={timeout}"
    common += f" --max-retries-per-test={retries}" * bool(retries)
    ours = f"--sycl-partition={part} --sycl-record={record}"
    ours += f" --sycl-retries={retries} --sycl-timeout={timeout} -pno:hypothesispytest"
    commands = {
        f"sycl-e2e run {common} --partition={part} --record={record}": 10,
        f"lit {common} -Dpartition={part} -Drecord={record}": 6,
        f"pytest s {ours}": 4,
        f"pytest s {ours} -n2": 0.6,
    }
    return rng.choices(list(commands), list(commands.values()))[0].split()


def _call(folder: Path, command: list[str]) -> int:
    """The real command, in a fork of this process."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    code = 99
    try:
        os.chdir(folder)
        log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(log, 1)
        os.dup2(log, 2)
        sys.argv = command
        code = int(
            {"sycl-e2e": main, "lit": lit.main.main, "pytest": pytest.main}[command[0]]() or 0
        )
    except SystemExit as ending:
        code = int(ending.code or 0)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(code)


def _expect(folder: Path, holds: bool, otherwise: str, cases: list[model.Planted]) -> None:
    assert holds, f"{otherwise}\n{cases}\n{(folder / 'log').read_text()[-2500:]}"
