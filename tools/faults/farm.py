"""Runs a toy suite on a Dask cluster of network namespaces, while hosts and devices fail.

Never a false green, a case with two results, a red victim or a stray process.
"""

import contextlib
import functools
import multiprocessing.util
import os
import random
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from faults.network import Host, Network
from sycl_e2e.results.record import Record
from sycl_e2e.store import records

FAULTS = ("delay", "short partition", "long partition", "killed host", "hung device", "dead device")
TESTS = 10
_SILENCE = 3  # seconds after which a host is lost
_PATIENCE = 120
# A host's device is hung while a file exists in that host's checkout.
_STEP = """\
cd "$(dirname "$0")"
echo "$1 $(hostname)" >>"$LOG"
sleep "$2"
[ "$3" = hang ] && touch hung && sleep 100
[ -e hung ] && exit 1
echo "$1" >>"$LOG.ended"
[ "$3" != fail ]
"""
_LIT_CONFIG = """\
import lit.formats
config.name = 's'
config.suffixes = {{'.test'}}
config.test_format = lit.formats.ShTest()
config.environment['LOG'] = '{log}'
"""


class Farm:
    """A scheduler and two Dask workers. Each host has its checkout at another path."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="farm-")).resolve()
        self.network = Network(3)
        self.client, *self.hosts = self.network.hosts
        self.address = f"tcp://{self.client.address}:8786"
        self._daemons: dict[Host, subprocess.Popen[bytes]] = {}
        for host in self.network.hosts:
            self.checkout(host).mkdir(parents=True)
        self._start(self.client, "scheduler")

    def checkout(self, host: Host) -> Path:
        return self.folder / host.name / f"checkout of {host.name}"

    def revive(self) -> None:
        """Heal the network, and start each Dask worker that is not running."""
        self.network.heal()
        for host in self.hosts:
            if host not in self._daemons or self._daemons[host].poll() is not None:
                self._start(host, "worker", self.address, "--nthreads=2", "--no-nanny")

    def kill(self, host: Host) -> None:
        self._daemons[host].kill()
        self._daemons[host].wait()

    def strays(self) -> list[psutil.Process]:
        daemons = {daemon.pid for daemon in self._daemons.values()}
        return [
            process
            for process in psutil.process_iter(["cwd"])
            if (process.info["cwd"] or "").startswith(str(self.folder))
            and process.pid not in daemons
        ]

    def close(self) -> None:
        for host in self._daemons:
            self.kill(host)
        self.network.close()
        shutil.rmtree(self.folder)

    def _start(self, host: Host, *words: str) -> None:
        log = self.folder / f"{host.name}.log"
        command = host.command("dask", *words, f"--host={host.address}", "--no-dashboard")
        with log.open("wb") as file:
            self._daemons[host] = subprocess.Popen(
                command, cwd=self.checkout(host), stdout=file, stderr=file
            )
        wait_until(lambda: any(word in log.read_text() for word in ("Scheduler at", "Registered")))


@functools.cache
def _farm_of_this_process() -> Farm:
    farm = Farm()
    multiprocessing.util.Finalize(None, farm.close, exitpriority=0)
    return farm


def wait_until(condition: Callable[[], object], seconds: float = _PATIENCE) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s in vain")
        time.sleep(0.05)


def play(folder: Path, fault: str, rng: random.Random) -> None:
    """Run one round with this fault. `folder` is empty, and gets the logs."""
    farm = _farm_of_this_process()
    farm.revive()
    acts = ["pass"] * TESTS
    if rng.random() < 0.4:
        acts[rng.randrange(TESTS)] = "fail"
    if fault.endswith("device"):
        acts[rng.randrange(TESTS)] = "hang"
    log = folder / "log"
    _write_checkouts(farm, acts, log, rng)
    for host in farm.hosts:
        host.delay = rng.uniform(0.01, 0.1) if fault == "delay" else 0.001
    flags = [f"--cluster={farm.address}", "--cluster-wait=10", f"--record={folder}/r.json"]
    flags += ["--timeout=3", "--device-check=! test -e s/hung"]
    if fault == "hung device":
        flags.append("--device-reset=rm s/hung")
    run = subprocess.Popen(
        farm.client.command("sycl-e2e", "run", "s", *flags),
        cwd=farm.checkout(farm.client),
        env=os.environ | {"DASK_SYCL_E2E__SILENCE": f"{_SILENCE}s"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    try:
        wait_until(lambda: log.exists() or run.poll() is not None)
        time.sleep(rng.random() / 2)
        _strike(farm, fault, rng)
        output = run.communicate(timeout=_PATIENCE)[0]
    finally:
        run.kill()
    try:
        assert "Traceback" not in output and run.returncode in (0, 1), "the runner broke"
        _check(records.load(folder / "r.json"), run.returncode, acts, log, fault)
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: not farm.strays(), 60)
        assert not farm.strays(), f"stray processes: {farm.strays()}"
    except AssertionError as error:
        raise AssertionError(f"{error}\n{output}") from None


def _write_checkouts(farm: Farm, acts: list[str], log: Path, rng: random.Random) -> None:
    files = {"lit.cfg.py": _LIT_CONFIG.format(log=log), "step": _STEP}
    for number, act in enumerate(acts):
        files[f"{number}.test"] = f'RUN: sh "%S/step" {number} 0.{rng.randrange(1, 5)} {act}\n'
    for host in farm.network.hosts:
        for name in ("s", ".sycl-e2e"):
            shutil.rmtree(farm.checkout(host) / name, ignore_errors=True)
        (farm.checkout(host) / "s").mkdir()
        for name, text in files.items():
            (farm.checkout(host) / "s" / name).write_text(text)


def _strike(farm: Farm, fault: str, rng: random.Random) -> None:
    if fault == "killed host":
        farm.kill(rng.choice(farm.hosts))
    if fault.endswith("partition"):
        for host in rng.sample(farm.hosts, rng.choice((1, 1, 2))):
            host.is_cut_off = True
        seconds = rng.uniform(0.2, 1)
        if fault == "long partition":
            seconds += _SILENCE
        time.sleep(seconds)
        farm.network.heal()


def _check(record: Record, code: int, acts: list[str], log: Path, fault: str) -> None:
    results = {int(case.id.in_suite.removesuffix(".test")): case for case in record.cases}
    assert len(results) == len(record.cases) == TESTS, "a case has two results, or none"
    began = [int(line.split()[0]) for line in log.read_text().splitlines()]
    ended = list(map(int, log.with_suffix(".ended").read_text().split()))
    red = {number for number, case in results.items() if not case.verdict.green}
    doomed = {number for number, act in enumerate(acts) if act != "pass"}
    assert red >= doomed and (code or not red), "a false green"
    for number in results.keys() - red:
        assert number in ended, f"{number} is green, and never ran to its end"
        is_noted = any(results[number].id in note for note in record.notes)
        is_explained = is_noted or results[number].lost
        assert began.count(number) == 1 or is_explained, f"{number} ran twice in silence"
    if fault != "dead device":
        assert red == doomed and code == bool(doomed), f"victims are red: {red - doomed}"
    if fault == "hung device":
        assert results[acts.index("hang")].message.startswith("it hung"), "no culprit was named"
