"""Runs on a real Dask scheduler and real Dask workers. Each loopback address is a host."""

import json
import re
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from conftest import ROOT, Folder, eventually, tool
from suites.test_kinds import ENDINGS, MAKERS

LOCAL = ("--no-dashboard", "--dashboard-address=127.0.0.1:0")
# Each case notes where it began and ended. It is held up for as long as its file exists.
STEP = """\
name=$(basename "$1" .test)
echo "begin $name $HOST" >>"$TEST_FOLDER/log"
while [ -e "$TEST_FOLDER/hold-$HOST" ] || [ -e "$TEST_FOLDER/hold-$name" ]; do sleep 0.05; done
[ "$name" = killer ] && kill -9 "$(cat "$TEST_FOLDER/pid-$HOST")" && sleep 100
[ "$name" = flaky ] && mkdir "$TEST_FOLDER/once" && touch "$TEST_FOLDER/hold-$HOST" && exit 1
sleep "${2:-0}"
echo "end $name $HOST" >>"$TEST_FOLDER/log"
"""


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("scheduler"))
    flags = "--host=127.0.0.1", "--port=0", "--scheduler-file=s.json", *LOCAL
    process = folder.start("dask", "scheduler", *flags, stdout=subprocess.DEVNULL)
    eventually(lambda: (folder / "s.json").exists() and (folder / "s.json").stat().st_size)
    yield folder / "s.json"
    process.kill()
    process.wait()


class Hosts:
    def __init__(self, cli, scheduler):
        self.cli, self.file, self.workers = cli, scheduler, {}
        self.flag = f"--cluster={json.loads(scheduler.read_text())['address']}"

    def add(self, *hosts, threads=1, **how):
        """Returns when the scheduler knows them."""
        for host in hosts:
            flags = f"--host=127.0.0.{host}", f"--nthreads={threads}", "--no-nanny", *LOCAL
            with (self.cli / f"dask-{host}").open("w") as log:
                self.workers[host] = self.cli.start(
                    *("dask", "worker", "--scheduler-file", self.file, *flags),
                    cwd=how.get("cwd", "."),
                    env={"HOST": str(host)} | how.get("env", {}),
                    stdout=log,
                )
            self.cli.write(f"pid-{host}", str(self.workers[host].pid))
        for host in hosts:
            eventually(lambda h=host: "Registered to" in (self.cli / f"dask-{h}").read_text())

    def suite(self, *names, seconds=0):
        tests = {f"{name}.test": f"RUN: sh %S/step %s {seconds}" for name in names}
        config = "import os; config.environment['HOST'] = os.getenv('HOST', '')"
        self.cli.lit_suite(tests | {"step": STEP}, config)

    def start(self, *words):
        return self.cli.start("sycl-e2e", *words, self.flag)

    def log(self, word=None):
        lines = (self.cli / "log").read_text().splitlines() if (self.cli / "log").exists() else []
        steps = [(step, name, int(host)) for step, name, host in map(str.split, lines)]
        return [step[1:] for step in steps if step[0] == word] if word else steps

    def strays(self):
        dask = {worker.pid for worker in self.workers.values()}
        return [process for process in self.cli.processes() if process.pid not in dask]


@pytest.fixture
def hosts(cli, scheduler):
    hosts = Hosts(cli, scheduler)
    yield hosts
    for worker in hosts.workers.values():
        worker.kill()
        worker.wait()


def ended(process, code):
    output = process.communicate(timeout=120)[0]
    assert process.returncode == code and "Traceback" not in output, output
    return output


def verdicts(cli):
    cases = cli.json("r.json")["cases"]
    assert len({case["id"] for case in cases}) == len(cases)
    return {case["id"].split()[-1].removesuffix(".test"): case["verdict"] for case in cases}


def test_every_kind_of_test_ends_as_it_does_on_one_machine(cli, hosts):
    hosts.add(2, threads=2)
    for make in MAKERS:
        shutil.rmtree(cli / "s", ignore_errors=True)
        if make(cli):  # a test program, whose endings are set in the host's environment
            cli("run", "s", "--filter=a[12]$", hosts.flag, "--record=r.json")
            assert set(verdicts(cli).values()) == {"PASS"}
            continue
        cli("run", "s", "--filter-out=(::.*)?(hang|flood)", hosts.flag, "--record=r.json", code=1)
        cases = cli.json("r.json")["cases"]
        found = {e: (c["verdict"], c.get("reason")) for c in cases for e in ENDINGS if e in c["id"]}
        assert found == {e: end for e, end in ENDINGS.items() if e not in ("hang", "flood")}, make
        assert not hosts.strays()


def test_limits_hold_for_each_host_and_each_has_its_lanes(cli, hosts):
    hosts.suite("solo", *(f"gpu{n}" for n in range(6)), "a", "b", seconds=0.4)
    cli.write("s/shard_config.yaml", "tests: [{match: '*solo*', alone: true}]")
    group = "lit_config.parallelism_groups['g'] = 1\n"
    group += "config.parallelism_group = lambda test: 'g' if 'gpu' in test.getFullName() else None"
    cli.write("s/lit.cfg.py", (cli / "s/lit.cfg.py").read_text() + "\n" + group)
    hosts.add(2, 3, threads=3)
    output = cli("run", "s", "-j2", f"--cluster={hosts.file}", "--record=r.json")
    assert "4 workers" in output and len(hosts.log("end")) == len(verdicts(cli)) == 9
    running, together = set(), set()
    for _, name, host in hosts.log():
        running ^= {(name, host)}
        for one in (2, 3):
            names = [name for name, host in running if host == one]
            assert sum("gpu" in name for name in names) <= 1 and (
                "solo" not in names or not names[1:]
            )
        together.add(sum("gpu" in name for name, _ in running))
    assert 2 in together
    lanes = {
        (shard["host"].split()[-1], shard["worker"] // 2) for shard in cli.json("r.json")["shards"]
    }
    assert lanes == {("(127.0.0.2)", 0), ("(127.0.0.3)", 1)}


def test_a_lost_hosts_cases_run_on_one_that_joins_late(cli, hosts):
    hosts.suite(*"abcd")
    cli.write("hold-2", "")
    hosts.add(2, threads=2)
    run = hosts.start("run", "s", "--record=r.json")
    eventually(lambda: len(hosts.log("begin")) == 2)
    hosts.workers[2].kill()
    hosts.add(3)
    assert "has joined" in ended(run, 0)
    assert verdicts(cli) == dict.fromkeys("abcd", "PASS")
    assert sorted(hosts.log("end")) == [(name, 3) for name in "abcd"]
    notes = "\n".join(cli.json("r.json")["notes"])
    for name, _ in hosts.log("begin")[:2]:
        assert f"an attempt at s :: {name}.test" in notes and "127.0.0.2" in notes
    assert not hosts.strays()


def test_a_failure_names_its_host(cli, hosts):
    cli.lit_suite({"bad.test": "RUN: false"})
    hosts.add(2)
    assert re.search(r"\nhost: +\S+ \(127.0.0.2\)\n", cli("run", "s", hosts.flag, code=1))


def test_a_failed_attempt_is_not_forgotten_with_its_host(cli, hosts):
    hosts.suite("flaky")
    hosts.add(2)
    run = hosts.start("run", "s", "--record=r.json", "--max-retries-per-test=1")
    eventually(lambda: len(hosts.log("begin")) == 2)
    hosts.workers[2].kill()
    hosts.add(3)
    ended(run, 0)
    assert verdicts(cli) == {"flaky": "FLAKYPASS"}


@pytest.mark.parametrize("command", [("run", "--record=r.json"), ("stress", "--count=3")])
def test_a_case_that_kills_two_hosts_is_blamed_and_the_run_goes_on(cli, hosts, command):
    hosts.suite("killer", *"abc", seconds=0.1)
    hosts.add(2, 3, 4) if command[0] == "run" else hosts.add(2)
    run = hosts.start(*command, "s")
    for dead, host in ((2, 3), (3, 4)) if command[0] == "stress" else ():
        hosts.workers[dead].wait(60)
        hosts.add(host)
    assert "its host was lost twice while it ran" in (output := ended(run, 1))
    assert [name for name, _ in hosts.log("begin")].count("killer") == 2
    if command[0] == "run":
        assert verdicts(cli) == {"killer": "FAIL"} | dict.fromkeys("abc", "PASS")
    else:
        assert output.count("no failure in 3 runs") == 3


def test_with_no_worker_a_run_waits_and_fails(cli, hosts):
    hosts.suite(*"ab")
    assert "no worker came" in cli("run", "s", hosts.flag, "--cluster-wait=0.2", code=2)
    cli.write("hold-2", "")
    hosts.add(2)
    run = hosts.start("run", "s", "--record=r.json", "--cluster-wait=1")
    eventually(hosts.log)
    hosts.workers[2].kill()
    assert "waiting 1 s" in (output := ended(run, 1)) and "no worker was left" in output
    assert verdicts(cli) == dict.fromkeys("ab", "SKIPPED")


def test_no_test_outlives_its_client(cli, hosts):
    hosts.suite(*"ab")
    cli.write("hold-2", "")
    hosts.add(2, threads=2)
    for begun, number in ((2, signal.SIGINT), (4, signal.SIGKILL)):
        run = hosts.start("run", "s")
        eventually(lambda: len(hosts.log("begin")) == begun)  # noqa: B023
        run.send_signal(number)
        ended(run, 1 if number == signal.SIGINT else -number)
        eventually(lambda: not hosts.strays(), 0 if number == signal.SIGINT else 20)
    assert hosts.workers[2].poll() is None


def test_a_dask_worker_whose_agent_is_killed_takes_part_again(cli, hosts):
    hosts.suite("a")
    cli.write("hold-2", "")
    hosts.add(2)
    run = hosts.start("run", "s")
    eventually(hosts.log)
    psutil.Process(hosts.workers[2].pid).children()[0].kill()
    eventually(lambda: len(hosts.log("begin")) == 2)
    (cli / "hold-2").unlink()
    ended(run, 0)
    assert hosts.log("end") == [("a", 2)]


def test_a_host_that_differs_is_refused_by_name(cli, hosts):
    hosts.suite(*"ab")
    shutil.copytree(cli / "s", cli / "edited/s")
    cli.write("edited/s/b.test", "RUN: true\n")
    shutil.copytree(ROOT / "runner/sycl_e2e", cli / "patched/sycl_e2e")
    cli.write("patched/sycl_e2e/more.py", "patch = 1")
    hosts.add(2, cwd="edited")
    assert "every worker of the cluster was refused" in cli("run", "s", hosts.flag, code=2)
    hosts.add(3, env={"PYTHONPATH": str(cli / "patched")})
    hosts.add(4, cwd="patched/sycl_e2e/reports")  # it has no copy, so it shares the client's
    cli("run", "s", hosts.flag, "--record=r.json")
    edited, patched = sorted(cli.json("r.json")["notes"])
    assert "127.0.0.2" in edited and "edited differs from the client's" in edited
    assert "127.0.0.3" in patched and "it has sycl-e2e" in patched
    assert {host for _, host in hosts.log("end")} == {4}


def test_a_host_that_lists_more_cases_than_the_client_is_refused(cli, hosts):
    test = "@pytest.mark.parametrize('gpu', range(int(os.getenv('HOST', 1))))\ndef test_a(gpu): ..."
    cli.write("s/test_a.py", f"import os, pytest\n{test}")
    hosts.add(2)
    assert "only the host lists s/test_a.py::test_a[1]" in cli("run", "s", hosts.flag, code=2)


@pytest.mark.slow
def test_evidence_comes_back_and_another_driver_is_refused(cli, hosts):
    pocl = tool("PoCL", "pocl/lib/libpocl.so")
    shutil.copytree(ROOT / "examples/first_test", cli / "s")
    (kernel,) = (cli / "s").glob("*.cpp")
    kernel.write_text(kernel.read_text().replace("plus", "maximum"))
    shutil.copytree(cli / "s", cli / "copy/s")
    hosts.add(2, cwd="copy")
    hosts.add(3, cwd="copy", env={"OCL_ICD_FILENAMES": pocl})
    words = "run", "s", "--filter=int32", "--pool=cpu", hosts.flag
    assert "Neither side is the larger" in cli(*words, code=2)
    hosts.add(4, cwd="copy")
    output = cli(*words, code=1)
    assert "127.0.0.3" in output and "is refused: it has the toolchain" in output
    (evidence,) = cli.path.glob(".sycl-e2e/evidence/*.npz")
    assert f"replay .sycl-e2e/evidence/{evidence.name}" in output
    assert "2 of 2 runs failed" in cli("replay", "--count=2", code=1)


def test_bad_addresses_are_usage_errors(cli):
    cli.lit_suite({"a.test": "RUN: true"})
    cli.write("empty.json", "{}")
    for address, said in (
        ("absent.json", "has no 'address'"),
        ("empty.json", "has no 'address'"),
        ("", "is empty"),
        ("nonsense://127.0.0.1:1", "no Dask scheduler answers"),
    ):
        assert said in cli("run", "s", f"--cluster={address}", code=2)


def test_one_machine_needs_no_dask(cli):
    cli.lit_suite({"a.test": "RUN: true"})
    main = "import sys; sys.modules['distributed'] = sys.modules['dask'] = None\n"
    main += "from sycl_e2e.cli.main import main; sys.exit(main())"
    cli.call(sys.executable, "-c", main, "run", "s")
    output = cli.call(sys.executable, "-c", main, "run", "s", "--cluster=s.json", code=2)
    assert "pip install distributed" in output
