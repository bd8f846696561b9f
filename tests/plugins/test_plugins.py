"""Real lit, real pytest, real xdist and a real sshd."""

import getpass
import os
import re
import socket
import sys
from xml.etree import ElementTree

import pytest

from conftest import eventually, tool

SHARDED = "from sycl_e2e.lit import run_in_shards\nrun_in_shards(config, lit_config)"
NODE = "faults/test_faults.py::group_sum/"


def test_lit_runs_the_longest_first_whatever_its_own_timings_say(cli):
    cli.lit_suite({"a.test": "RUN: true", "sub/z.test": "RUN: sleep 0.3"}, SHARDED)
    cli("run", "s")
    cli.write("s/.lit_test_times.txt", "-100 a.test\n")
    assert re.findall(r"PASS: s :: (\S+)", cli.call("lit", "-j1", "s")) == ["sub/z.test", "a.test"]
    assert "1 of 1" in cli.call("lit", "s", "--filter=sub", "--xunit-xml-output=j.xml")
    assert "1 of 1" in cli.call("lit", "s/a.test")
    assert len(ElementTree.parse(cli / "j.xml").findall(".//testcase")) == 1
    assert [len(record["cases"]) for record in cli.history()] == [2, 2, 1, 1]
    assert "Shards:" in cli("report")


def test_a_local_config_with_its_own_format_runs_its_tests_once(cli):
    local = "import lit.formats\nconfig.test_format = lit.formats.ShTest()"
    cli.lit_suite({"sub/lit.local.cfg": local, "sub/a.test": "RUN: echo >> %S/runs"}, SHARDED)
    cli.call("lit", "s")
    assert (cli / "s/sub/runs").read_text() == "\n"


def test_lits_own_sharding_is_refused_and_partitions_merge(cli):
    cli.lit_suite({"a.test": "RUN: true", "b.test": "RUN: true"}, SHARDED)
    refusal = cli.call("lit", "s", "--num-shards=2", "--run-shard=1", code=2)
    assert "-D partition=1/2" in refusal
    cli.call("lit", "s", "-Dpartition=1/3", "-Drecord=1.json")
    cli.call("pytest", "s", "--sycl-partition=2/3", "--sycl-record=2.json")
    cli.call("lit", "s", "-Dpartition=3/3", "-Drecord=3.json")
    cli.call("pytest", "s", "--sycl-partition=3/3")
    cli("merge", "1.json", "2.json", "3.json")


def test_lits_flags_reach_the_engine(cli):
    flaky = "RUN: sh -c 'rm %t || { touch %t; false; }'"
    cli.lit_suite({"flaky.test": flaky, "slow.test": "RUN: sleep 100"}, SHARDED)
    cli.call("lit", "s", "--no-execute")
    assert not cli.history()
    assert "FLAKYPASS" in cli.call("lit", "s", "-Dfilter=flaky", "--max-retries-per-test=1")
    assert "did not run" in cli.call("lit", "s", "--filter=slow", "--max-time=1", code=1)
    eventually(lambda: not cli.processes())


def test_lit_shows_a_split_test_as_its_statements(cli):
    suite = cli.suite("split")
    cli.write("split/lit.cfg.py", (suite / "lit.cfg.py").read_text() + SHARDED)
    output = cli.call("lit", "split", "-j1", "-Dworkers=3", "-Dseed=5")
    assert output.count("PASS: split :: calls.cpp::") == 6
    assert "PASS: split :: calls.cpp (1 of 1)" in cli.call("lit", "split", "--filter=cpp$")
    assert (cli.history()[0]["seed"], len(cli.history()[0]["cases"])) == (5, 6)
    assert "PASS: split :: calls.cpp::Test<4>() (1 of 1)" in cli.call(
        "lit", "split", "--filter=<4>"
    )
    assert "6 passed" in cli.call("pytest", "split", "-n2")
    assert "1 passed" in cli.call("pytest", "split/calls.cpp::Test<4>()")


def test_no_front_end_loses_or_repeats_the_tests_of_an_odd_layout(cli):
    config = "config.suffixes.add('.py')\nconfig.excludes = {'lit.cfg.py'}\n" + SHARDED
    cli.lit_suite({"a.test": "RUN: true", "script.py": "# RUN: false"}, config)
    assert "1 failed, 1 passed" in cli.call("pytest", "s", code=1)
    cli.write("s/build/b.test", "RUN: false\n")
    assert "did not collect s :: build/b.test" in cli.call("pytest", "s", code=4)
    nested = (cli / "s/lit.cfg.py").read_text().replace("'s'", "'t'").replace(SHARDED, "")
    cli.write("s/build/lit.cfg.py", nested)
    assert "no other suite" in cli.call("lit", "s", code=2)
    assert cli("list", "s").splitlines() == ["s :: a.test", "s :: script.py", "t :: b.test"]


@pytest.mark.slow
def test_pytest_selects_as_usual_and_compiles_only_what_it_selected(cli):
    cli.suite("faults")
    assert NODE + "hang" in cli.call("pytest", "faults", "--collect-only", "-q")
    assert not cli.history()
    assert "1 passed" in cli.call("pytest", NODE + "last", "--durations=1")
    assert "1 failed, 1 passed" in cli.call("pytest", "faults", "-x", code=1)
    assert "1 failed" in cli.call("pytest", "faults", "--lf", code=1)
    assert "2 passed" in cli.call("pytest", "faults", "-k", "first or between")
    built = [
        [b["cases"] for s in record["shards"] for b in s["builds"]] for record in cli.history()
    ]
    assert (built[0], built[2], built[3]) == ([["last"]], [["wrong"]], [["first", "between"]])


def test_tags_are_pytest_marks_and_opt_in_tiers_wait_to_be_asked_for(cli):
    cli.lit_suite({"a.test": "RUN: true", "b.test": "RUN: false"}, SHARDED)
    cli.write("s/shard_config.yaml", "opt_in: [slow]\ntests: [{match: b.test, tags: [slow]}]")
    assert "1 passed, 1 deselected" in cli.call("pytest", "s", "--strict-markers")
    assert "1 failed, 1 deselected" in cli.call("pytest", "s", "-m", "slow", code=1)
    assert cli("list", "s/a.test", "s/b.test").count("\n") == 2
    assert [cli("list", "s", *flags).count("\n") for flags in ([], ["--tag=slow"])] == [1, 2]


def test_the_two_slowest_never_queue_behind_each_other(cli):
    def meets(me, other):
        return f"RUN: sh -c 'touch %S/{me}; until [ -e %S/{other} ]; do sleep 0.1; done'"

    tests = {"a.test": meets("a", "b"), "b.test": meets("b", "a")}
    cli.lit_suite(tests | {f"quick{n}.test": "RUN: true" for n in range(6)}, SHARDED)
    cli.write("times.txt", "9 a.test\n8 b.test\n" + "".join(f"1 quick{n}.test\n" for n in range(6)))
    cli("rebalance", "times.txt", "--suite=s")
    cli.call("pytest", "s", "-n2", "--sycl-timeout=30")
    first = sorted(cli.history()[0]["shards"], key=lambda shard: shard["start"])
    assert {next(s["name"] for s in first if s["worker"] == n) for n in (0, 1)} == {
        "s :: a.test",
        "s :: b.test",
    }


def test_the_plugin_is_inert_outside_our_suites(cli):
    cli.write(
        "test_plain.py",
        """
        import sys
        def test_modules():
            assert not {"numpy", "msgspec", "lit", "sycl_e2e.model"} & sys.modules.keys()
        """,
    )
    assert "sycl-e2e shards" not in cli.call("pytest", "-n1") + cli.call("pytest")
    assert not (cli / ".sycl-e2e").exists()


@pytest.fixture
def ssh(cli):
    """An execnet spec for a throwaway sshd on loopback."""
    sshd = tool("/usr/sbin/sshd")
    for key in ("host", "client"):
        cli.call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    settings = (
        f"ListenAddress 127.0.0.1:{port}\nHostKey {cli / 'host'}\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {cli / 'client.pub'}\nPasswordAuthentication no\nUsePAM yes\n"
    )
    cli.write(
        "ssh_config",
        f"Host remote\nHostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nBatchMode yes\n"
        f"IdentityFile {cli / 'client'}\nUserKnownHostsFile {cli / 'known'}\nStrictHostKeyChecking no\n",
    )
    server = cli.start(sshd, "-D", "-e", "-f", cli.write("sshd_config", settings))
    assert "listening" in server.stdout.readline()
    yield f"ssh=-F {cli / 'ssh_config'} remote//python={sys.executable}//chdir={cli / 'remote'}"
    server.kill()
    server.wait()


def test_remote_workers_send_their_records_home_even_if_one_is_killed(cli, ssh):
    source = cli.suite("faults")
    test = (source / "test_faults.py").read_text()
    # The case's process has a keeper above it, and above that the xdist worker.
    kill = "import psutil; psutil.Process().parent().parent().kill(); __import__('time').sleep(60)"
    (source / "test_faults.py").write_text(test.replace("os.abort()", kill))
    cli.write("faults/shard_config.yaml", "tests: [{match: '*', shards: 1}]")
    # PYTEST_ADDOPTS does not pass through ssh, and pytest-randomly must be off at both ends.
    cli.write("pytest.ini", "[pytest]\ntestpaths = faults\naddopts = -p no:randomly\n")
    cli.call("sh", "-c", "mkdir remote && cp -r faults pytest.ini remote")
    selection = ("-k", "first or between or abort or last")
    output = cli.call("pytest", "--dist=load", f"--tx=2*{ssh}", *selection, code=1)
    assert "1 failed, 3 passed" in output and "crashed while running" in output
    (record,) = cli.history()
    verdicts = [(case["id"].rpartition("/")[2], case["verdict"]) for case in record["cases"]]
    assert verdicts == [("first", "PASS"), ("between", "PASS"), ("abort", "FAIL"), ("last", "PASS")]
    assert record["shards"] and record["devices"]
