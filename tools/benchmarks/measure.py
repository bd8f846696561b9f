"""Timing commands, and printing figures with their spread."""

import resource
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]


class Options(NamedTuple):
    repeats: int
    timings: Path | None
    keep: Path | None
    device: str
    suite: Path | None
    slow: Sequence[str]
    cxx_flags: str


class Cost(NamedTuple):
    wall: float
    cpu: float


def timing_series(options: Options) -> dict[str, list[Path]]:
    """The files of --timings, by series, oldest first."""
    series: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(options.timings.glob("*.????-??-??.json")) if options.timings else ():
        series[path.name.split(".")[0]].append(path)
    if not series:
        print("  skipped: give --timings FOLDER")
    return series


def timed(*command: object, codes: Sequence[int] = (0,)) -> Cost:
    return timed_output(*command, codes=codes)[0]


def timed_output(*command: object, codes: Sequence[int] = (0,)) -> tuple[Cost, str]:
    """Any other exit code ends the benchmark: a wrong run has no speed."""

    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    began, spent = time.perf_counter(), cpu()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode not in codes:
        sys.exit(f"{command} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return Cost(time.perf_counter() - began, cpu() - spent), done.stdout


def contest(repeats: int, **commands: Sequence[object]) -> dict[str, list[float]]:
    """Wall-clock of each, taking turns so that a drift of the machine hits all alike."""
    rounds = [[timed(*command).wall for command in commands.values()] for _ in range(repeats)]
    return dict(zip(commands, map(list, zip(*rounds, strict=True)), strict=True))


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(above, below, strict=True)]


def show(
    name: str,
    values: Sequence[float],
    unit: str = "",
    *,
    at_most: float | None = None,
    at_least: float | None = None,
) -> None:
    middle = median(values)
    line = f"  {name:58}{middle:8.3f} {unit:3}"
    line += f"({min(values):.3f} to {max(values):.3f})" if len(values) > 1 else ""
    if at_most is not None:
        line += f"  goal <= {at_most:g}: {'met' if middle <= at_most else 'MISSED'}"
    if at_least is not None:
        line += f"  goal >= {at_least:g}: {'met' if middle >= at_least else 'MISSED'}"
    print(line, flush=True)
